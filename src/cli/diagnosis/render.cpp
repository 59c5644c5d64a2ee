#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tuple>
#include "base/report/difference.h"
#include "base/report/finding.h"
#include "base/report/report.h"
#include "capsule/capsule.h"
#include "capsule/omission.h"
#include "cli/diagnosis/adapt.h"
#include "cli/diagnosis/explain.h"
#include "cli/diagnosis/inspection.h"
#include "cli/diagnosis/interpret.h"
#include "cli/diagnosis/outputs.h"
#include "cli/diagnosis/render.h"
#include "cli/diagnosis/trial.h"
#include "cli/diagnosis/verdict.h"

namespace bulkhead::diagnosis {
namespace {

using OrderedJson = nlohmann::ordered_json;

// Changes only when a key changes its meaning.
constexpr int kExplanationFormat = 1;

// Generated code can have lines of megabytes; those are cut around the column.
std::string shown(std::string_view line, std::size_t column) {
  constexpr std::size_t kWidth = 140;
  const std::size_t start = column > kWidth && column <= line.size() ? column - kWidth / 2 : 0;
  std::string text = fmt::format("{}{}{}", start > 0 ? "..." : "", line.substr(start, kWidth),
                                 line.size() > start + kWidth ? "..." : "");
  std::ranges::replace(text, '\t', ' ');
  return text;
}

void add_excerpt(std::vector<std::string>& out, const ShownPlace& place) {
  if (place.line == 0) return;
  out.insert(out.end(), {"", fmt::format("  {}:{}:{}", place.file, place.line, place.column)});
  constexpr std::size_t kContext = 2;
  for (std::size_t back = std::min({kContext + 1, place.position, place.line}); back > 1; --back)
    out.push_back(
        fmt::format("    {:>4} | {}", place.line - back + 1, shown(place.lines[place.position - back], 0)));
  out.push_back(fmt::format("  > {:>4} | {}", place.line, shown(place.source, place.column)));
  for (std::size_t ahead = 0; ahead < kContext && place.position + ahead < place.lines.size(); ++ahead)
    out.push_back(
        fmt::format("    {:>4} | {}", place.line + ahead + 1, shown(place.lines[place.position + ahead], 0)));
}

std::string outcome_of(const DeviceTrials& device) {
  const std::vector<Trial>& trials = device.trials;
  const auto unlike_last =
      std::ranges::find_if(trials, [&](const Trial& t) { return t.result != trials.back().result; });
  if (trials.size() == 1) return describe(trials.back());
  if (unlike_last == trials.end())
    return fmt::format("{} (alike in {} runs)", describe(trials.back()), trials.size());
  return fmt::format("{}; in another run, {}", describe(*unlike_last), describe(trials.back()));
}

void add_list(std::vector<std::string>& out, const char* title, const std::vector<std::string>& items) {
  if (items.empty()) return;
  out.insert(out.end(), {"", title});
  for (const std::string& item : items) out.push_back("  - " + item);
}

void add_side(OrderedJson& out, const capsule::Program& program, const Explanation& explanation,
              const report::Finding::Side& side) {
  if (side.place.line != 0) {
    const ShownPlace place(side.place, program, explanation);
    out["file"] = place.file;
    out["line"] = place.line;
    out["column"] = place.column;
    out["source"] = place.source;
  }
  if (!side.work_item.empty()) out["work_item"] = side.work_item;
  if (!side.work_group.empty()) out["work_group"] = side.work_group;
}

void add_finding(OrderedJson& out, const capsule::Program& program, const Explanation& explanation,
                 const report::Finding& finding) {
  out["defect"] = name(finding.defect);
  add_side(out, program, explanation, finding.one);
  if (finding.other) add_side(out["other"] = OrderedJson::object(), program, explanation, *finding.other);
  for (const auto& [key, value] : {std::pair{"access", &finding.one.access},
                                   {"memory", &finding.memory},
                                   {"argument", &finding.one.argument},
                                   {"hint", &explanation.evidence.inspection.hint}}) {
    if (!value->empty()) out[key] = *value;
  }
  if (finding.index) {
    out["index"] = *finding.index;
    out["length"] = finding.length();
    if (finding.element_size != 0) out["element_size"] = finding.element_size;
  }
}

void add_runs(OrderedJson& runs, const DeviceTrials& device, bool is_original) {
  constexpr std::array kResults{"passed", "fault", "overflow", "unfinished", "error"};
  for (const Trial& trial : device.trials) {
    runs.push_back({{"device", device.device.name},
                    {"platform", device.device.platform},
                    {"driver_version", device.device.driver_version},
                    {"original", is_original},
                    {"result", kResults.at(static_cast<std::size_t>(trial.result))},
                    {"what", describe(trial)}});
  }
}

OrderedJson differences_in(const std::vector<Comparison>& comparisons) {
  OrderedJson all = OrderedJson::array();
  for (const Comparison& comparison : comparisons) {
    for (const report::Difference& difference : comparison.differences) {
      to_json(all.emplace_back(OrderedJson{{"reference", comparison.reference},
                                           {"device", comparison.device},
                                           {"repeat", comparison.is_repeat}}),
              difference);
    }
  }
  return all;
}

}  // namespace

ShownPlace::ShownPlace(const report::Place& place, const capsule::Program& program,
                       const Explanation& explanation)
    : Place(place) {
  const bool is_from_device = explanation.evidence.inspection.is_from_device();
  if (!is_from_device) source = source_line(program, place);
  if (source == source_line(program, place)) {
    lines = source_lines(program, file);
    position = line;
  }
  if (!is_from_device) std::tie(file, line) = after_line_directives(lines, file, line);
  file = explanation.own_name_of(file);
}

std::string memory_hint(const Explanation& explanation) {
  const bool may_matter =
      !explanation.evidence.inspection.finding && explanation.judgement.verdict != Verdict::kNotReproducible;
  return may_matter ? explanation.evidence.memory.doubt : "";
}

std::vector<std::string> evidence_lines(const Evidence& evidence) {
  std::vector<std::string> lines;
  const Inspection& inspection = evidence.inspection;
  if (!evidence.checked_on.empty())
    lines.push_back(fmt::format(
        "{}, with {} checks: {}", evidence.checked_on,
        inspection.is_from_device() && inspection.finding.value().other ? "race" : "bounds",
        inspection.is_from_device() ? inspection.summary : "no access is out of bounds or misaligned"));
  if (!inspection.oclgrind_said.empty()) lines.push_back("Oclgrind: " + inspection.oclgrind_said);
  if (!inspection.proves_a_bug()) {
    for (const std::string& check : inspection.clean) lines.push_back("Oclgrind: found nothing for " + check);
  }
  if (evidence.original) {
    lines.push_back(fmt::format("{}, the original device: {}", evidence.original->device.name,
                                outcome_of(*evidence.original)));
  }
  for (const DeviceTrials& other : evidence.others)
    lines.push_back(label(other.device) + ": " + outcome_of(other));
  for (const Comparison& comparison : evidence.comparisons) {
    if (comparison.differences.empty())
      lines.push_back(runs_compared(comparison) + ", the outputs are the same");
    for (const report::Difference& difference : comparison.differences)
      lines.push_back(runs_compared(comparison) + ", " + describe(difference));
  }
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  return lines;
}

std::string to_text(const capsule::Capsule& capsule, const Explanation& explanation) {
  const auto& [verdict, summary] = explanation.judgement;
  const std::string subject = capsule.launch ? fmt::format("in kernel '{}', ", capsule.kernel) : "";
  std::vector<std::string> lines{fmt::format("{}: {}{}.", name(verdict), subject, summary)};
  const Inspection& inspection = explanation.evidence.inspection;
  if (const std::optional<report::Finding>& finding = inspection.finding) {
    if (!inspection.proves_a_bug()) lines.insert(lines.end(), {"", "Suspect: " + inspection.summary + "."});
    add_excerpt(lines, {finding->one.place, capsule.program, explanation});
    if (finding->other && finding->other->place.line != finding->one.place.line)
      add_excerpt(lines, {finding->other->place, capsule.program, explanation});
    if (!inspection.hint.empty()) lines.insert(lines.end(), {"", "Hint: " + inspection.hint});
  }
  if (const std::string hint = memory_hint(explanation); !hint.empty())
    lines.insert(lines.end(), {"", "Hint: " + hint});
  add_list(lines, "Evidence:", evidence_lines(explanation.evidence));
  add_list(lines, "Not checked:", explanation.not_checked);
  std::string text;
  for (const std::string& line : lines) text += report::escaped(line) + '\n';
  return text;
}

std::string to_json(const capsule::Capsule& capsule, const Explanation& explanation) {
  const Evidence& evidence = explanation.evidence;
  OrderedJson out{{"format", kExplanationFormat},
                  {"verdict", name(explanation.judgement.verdict)},
                  {"summary", explanation.judgement.summary}};
  if (capsule.launch) out["kernel"] = capsule.kernel;
  const std::optional<capsule::Omission> omission = capsule::omission_in(capsule);
  if (omission)
    out["omitted"] = {
        {"arguments", omission->arguments}, {"bytes", omission->bytes}, {"cause", omission->cause}};
  if (const std::optional<report::Finding>& finding = evidence.inspection.finding) {
    add_finding(evidence.inspection.proves_a_bug() && !omission ? out : out["suspect"], capsule.program,
                explanation, *finding);
  }
  if (const std::string hint = memory_hint(explanation); !hint.empty()) out["hint"] = hint;
  out["runs"] = OrderedJson::array();
  if (evidence.original) add_runs(out["runs"], *evidence.original, true);
  for (const DeviceTrials& other : evidence.others) add_runs(out["runs"], other, false);
  if (!evidence.comparisons.empty()) out["differences"] = differences_in(evidence.comparisons);
  out["checked"] = evidence.inspection.clean;
  if (!evidence.checked_on.empty())
    out["checked"].push_back("bounds and alignment in all work-items, on " + evidence.checked_on);
  out["not_checked"] = explanation.not_checked;
  return out.dump(-1, ' ', /*ensure_ascii=*/true, OrderedJson::error_handler_t::replace);
}

}  // namespace bulkhead::diagnosis
