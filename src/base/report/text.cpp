#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/report/finding.h"
#include "base/report/frame.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/settings/values.h"

namespace bulkhead::report {
namespace {

struct CodePoint {
  char32_t value = 0;
  std::size_t length = 0;  // Zero for invalid UTF-8.
};

CodePoint first_code_point(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return {lead, 1};
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || text.size() < length) return {};
  char32_t value = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return {};
    value = value << 6U | (byte & 0x3F);
  }
  constexpr std::array<char32_t, 5> kLeastOfLength{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = value >= 0xD800 && value <= 0xDFFF;
  if (value < kLeastOfLength.at(length) || value > 0x10FFFF || surrogate) return {};
  return {value, length};
}

bool is_terminal_control(char32_t value) {
  const bool control = value < 0x20 || (value >= 0x7F && value <= 0x9F);
  const bool line_or_direction = (value >= 0x2028 && value <= 0x202E) || (value >= 0x2066 && value <= 0x2069);
  return control || line_or_direction;
}

std::string leak_line(const LeakGroup& group) {
  const bool one = group.count == 1;
  std::string line = describe(group);
  line += group.contexts_kept == 0 ? fmt::format(" {} not released", one ? "was" : "were")
                                   : fmt::format(" {} {} alive", one ? "keeps" : "keep",
                                                 counted(group.contexts_kept, "released context"));
  if (group.state == LeakGroup::State::kUnknown) return line;
  return line + (group.state == LeakGroup::State::kHeld ? " (still held)" : " (lost)");
}

// Empty if it is not known.
std::string place_line(const Place& place) {
  if (place.line == 0) return "";
  return fmt::format("{}:{}:{}: {}", place.file, place.line, place.column, settings::trimmed(place.source));
}

std::string excerpt_text(const Excerpt& excerpt) {
  if (excerpt.statements.size() < 2) return "";
  std::string text;
  for (std::size_t index = 0; index < excerpt.statements.size(); ++index) {
    const Place& statement = excerpt.statements[index];
    text += fmt::format("    {} {:>4} | {}\n", index == excerpt.marked ? '>' : ' ', statement.line,
                        escaped(statement.source));
  }
  return text;
}

}  // namespace

std::string describe(const LeakGroup& group) {
  std::string text = counted(group.count, group.type);
  if (group.bytes != 0) text += fmt::format(" ({})", settings::size_text(group.bytes));
  return group.site.empty() ? text : text + " made at " + group.site;
}

std::string counted(std::uint64_t count, const std::string& noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string escaped(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const CodePoint point = first_code_point(text);
    const std::string_view bytes = text.substr(0, std::max<std::size_t>(point.length, 1));
    if (point.length != 0 && !is_terminal_control(point.value)) {
      result += bytes;
    } else if (bytes == "\n") {
      result += "\\n";
    } else {
      for (const char byte : bytes) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
    text.remove_prefix(bytes.size());
  }
  return result;
}

std::string shell_quoted(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/._-:,+").find(static_cast<char>(letter)) != std::string::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

std::string to_text(const Report& report) {
  std::string headline(name(report.kind));
  if (!report.device.empty()) headline += " on " + report.device;
  if (!report.what.empty()) headline += ": " + report.what;
  std::string text = "bulkhead: " + escaped(headline) + "\n";
  const auto add = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) text += fmt::format("  {}{}\n", label, escaped(value));
  };
  // Skips a value that `report.what` already mentions, as it usually does.
  const auto add_if_new = [&](std::string_view label, const std::string& value) {
    if (report.what.find(value) == std::string::npos) add(label, value);
  };
  add_if_new("call: ", report.call);
  add_if_new("signal: ", report.signal);
  if (report.code) add_if_new("code: ", std::to_string(*report.code));
  add("kernel: ", report.kernel);
  if (const std::optional<Finding>& finding = report.finding) {
    if (!finding->is_conflict() || report.mismatch) add_if_new("cause: ", describe(*finding));
    Place place = finding->one.place;
    if (const Excerpt& excerpt = finding->excerpt; excerpt.marked < excerpt.statements.size())
      place.source = excerpt.statements[excerpt.marked].source;
    add("at: ", place_line(place));
    text += excerpt_text(finding->excerpt);
    if (finding->other) add("other: ", place_line(finding->other->place));
    if (finding->count > 1) add("count: ", std::to_string(finding->count));
  }
  add("hint: ", report.hint);
  if (report.launch) add("launch: ", describe(*report.launch));
  add("candidates: ", fmt::format("{}", fmt::join(report.candidates, ", ")));
  for (const LeakGroup& group : report.leaks) {
    add("", leak_line(group));
    text += stack_text(group.stack);
  }
  if (!report.stack.empty()) {
    const bool is_command = report.call.empty() || report.call.starts_with("clEnqueue");
    text += (is_command ? "  enqueued:\n" : "  called:\n") + stack_text(report.stack);
  }
  if (!report.other_stack.empty()) text += "  the other was enqueued:\n" + stack_text(report.other_stack);
  add("outcome: ", report.outcome);
  add("advice: ", report.advice);
  if (!report.capsule.empty()) add("next: bulkhead explain ", shell_quoted(report.capsule));
  return text;
}

}  // namespace bulkhead::report
