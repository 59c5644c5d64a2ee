#include "protocol/checks/excerpt.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/finding.h"
#include "base/settings/values.h"

namespace bulkhead::checks {
namespace {

using report::Place;

constexpr std::size_t kStatementsEachWay = 2;
constexpr std::size_t kLinesEachWay = 400;
constexpr std::size_t kLongestJoinedStatement = 400;
constexpr std::size_t kLongestNeighbour = 120;

std::string_view code_in(std::string_view line) {
  line = settings::trimmed(line.substr(0, line.find("//")));
  return line.ends_with("*/") ? settings::trimmed(line.substr(0, line.rfind("/*"))) : line;
}

// The head of a loop or a branch counts as a statement of its own.
bool is_whole(std::string_view code) {
  if (code.empty()) return false;
  const auto open = std::ranges::count(code, '(') - std::ranges::count(code, ')');
  if (open > 0) return false;
  const std::string_view word = code.substr(0, code.find_first_of(" ("));
  const bool is_head = word == "if" || word == "for" || word == "while" || word == "else" || word == "}";
  return code.starts_with('#') || code == "else" || (is_head && code.ends_with(')')) ||
         std::string_view(";{}").find(code.back()) != std::string_view::npos;
}

}  // namespace

report::Excerpt excerpt_around(const Place& place, std::span<const Place> lines) {
  const auto found = std::ranges::find_if(lines, [&](const Place& line) {
    return line.line == place.line && line.file == place.file && line.source == place.source;
  });
  if (found == lines.end()) return {};
  const auto position = static_cast<std::size_t>(found - lines.begin());
  report::Excerpt excerpt;
  std::vector<Place>& statements = excerpt.statements;
  bool is_open = false;
  for (std::size_t index = position - std::min(position, kLinesEachWay);
       index < std::min(lines.size(), position + kLinesEachWay); ++index) {
    const Place& line = lines[index];
    if (line.file != place.file) continue;
    if (is_open && statements.back().source.size() + line.source.size() < kLongestJoinedStatement) {
      std::string& joined = statements.back().source;
      if (const std::size_t comment = joined.find("//"); comment != std::string::npos) joined.resize(comment);
      joined.erase(joined.find_last_not_of(" \t") + 1);
      joined += ' ' + std::string(settings::trimmed(line.source));
    } else {
      statements.push_back({.line = line.line, .source = line.source});
    }
    is_open = !is_whole(code_in(statements.back().source));
    if (index == position) excerpt.marked = statements.size() - 1;
  }
  statements.resize(std::min(statements.size(), excerpt.marked + kStatementsEachWay + 1));
  for (; excerpt.marked > kStatementsEachWay; --excerpt.marked) statements.erase(statements.begin());
  for (Place& statement : statements) {
    std::ranges::replace(statement.source, '\t', ' ');
    if (&statement != &statements[excerpt.marked] && statement.source.size() > kLongestNeighbour)
      statement.source.replace(kLongestNeighbour, std::string::npos, "...");
  }
  return excerpt;
}

}  // namespace bulkhead::checks
