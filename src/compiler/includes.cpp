#include "compiler/includes.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::compiler {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::string_view kBlanks{" \t\f\v\0", 5};

// A backslash joins lines, even in the middle of a word.
std::string with_lines_joined(std::string_view text) {
  std::string joined;
  joined.reserve(text.size());
  for (std::size_t slash = 0; (slash = text.find('\\')) != kNone;) {
    const std::size_t next = text.find_first_not_of(kBlanks, slash + 1);
    if (next != kNone && (text[next] == '\n' || text[next] == '\r')) {
      const std::string_view ending = text.substr(next, 2);
      joined += text.substr(0, slash);
      text.remove_prefix(next + (ending == "\r\n" || ending == "\n\r" ? 2 : 1));
    } else {
      joined += text.substr(0, slash + 1);
      text.remove_prefix(slash + 1);
    }
  }
  return joined += text;
}

std::string_view after_blanks_and_comments(std::string_view text) {
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
    if (!text.starts_with("/*")) return text;
    const std::size_t end = text.find("*/", 2);
    if (end == kNone) return {};
    text.remove_prefix(end + 2);
  }
}

// `text` follows a # or its digraph. Returns false if the directive reads a file that cannot be identified.
bool scan_directive(std::string_view text, std::vector<Include>& includes) {
  text = after_blanks_and_comments(text);
  if (text.starts_with("import") || text.starts_with("embed") || text.starts_with("__include")) return false;
  // Compilers treat some non-ASCII characters as white space, so an include may follow one.
  if (!text.empty() && static_cast<unsigned char>(text.front()) >= 0x80) {
    return text.substr(0, text.find('\n')).find("include") == kNone;
  }
  if (!text.starts_with("include")) return true;
  text = after_blanks_and_comments(text.substr(std::string_view("include").size()));
  const bool quoted = text.starts_with('"');
  if (!quoted && !text.starts_with('<')) return false;
  const std::size_t end = text.find_first_of(quoted ? "\"\n\\" : ">\n\\", 1);
  if (end == kNone || text[end] == '\n' || text[end] == '\\') return false;
  includes.push_back({std::string(text.substr(1, end - 1)), quoted});
  return true;
}

}  // namespace

bool has_hidden_input(std::string_view text) {
  // The last two are the trigraphs for # and \.
  constexpr std::array<std::string_view, 7> kWords{"__DATE__", "__TIME", "__has_include", "__has_embed",
                                                   "incbin",   "?\?=",   "?\?/"};
  return std::ranges::any_of(kWords, [&](std::string_view word) { return text.find(word) != kNone; });
}

Includes includes_in(std::string_view text) {
  const std::string storage = with_lines_joined(text);
  const std::string_view joined = storage;
  Includes includes{.complete = !has_hidden_input(joined)};
  for (const std::string_view mark : {"#", "%:"}) {
    for (std::size_t at = joined.find(mark); at != kNone; at = joined.find(mark, at + 1)) {
      includes.complete &= scan_directive(joined.substr(at + mark.size()), includes.listed);
    }
  }
  return includes;
}

}  // namespace bulkhead::compiler
