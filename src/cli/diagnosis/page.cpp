// An explanation as a page of HTML.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/difference.h"
#include "base/report/finding.h"
#include "base/report/report.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "capsule/capsule.h"
#include "cli/diagnosis/arguments.h"
#include "cli/diagnosis/explain.h"
#include "cli/diagnosis/inspection.h"
#include "cli/diagnosis/outputs.h"
#include "cli/diagnosis/render.h"
#include "cli/diagnosis/text.h"
#include "cli/diagnosis/verdict.h"

namespace bulkhead::diagnosis {
namespace {

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin-top: 2rem } h3 { font-size: 1rem }
pre, td { font: 13px/1.5 ui-monospace, monospace }
pre { background: #8881; padding: .5rem 0; overflow-x: auto }
pre > * { display: inline-block; min-width: 100%; color: inherit; scroll-margin-top: 30vh }
pre > *::before { content: attr(data-line); display: inline-block; width: 6ch; margin-right: 2ch; text-align: right; opacity: .6 }
mark { background: #fc05 }
table { border-collapse: collapse } th, td { padding: .2rem 1.2rem .2rem 0; text-align: left; vertical-align: top }
figure { margin: 1rem 0 } svg { display: block; background: #8883; shape-rendering: crispEdges; margin-bottom: .5rem; max-width: 100% }
.rounding { fill: #59d } .different { fill: #d22 }
</style>
)";

// The user's text stays text, and what a terminal would not show is spelled out here too.
std::string text_of(std::string_view raw) {
  std::string plain;
  for (const char letter : raw) plain += letter == '\t' ? "    " : std::string(1, letter);
  std::string html;
  for (const char letter : report::escaped(plain))
    html += std::string_view("<>&\"'").find(letter) != std::string_view::npos
                ? fmt::format("&#{};", int{letter})
                : std::string(1, letter);
  return html;
}

std::string element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>\n", tag, text_of(text));
}

std::string sentence(std::string clause) {
  if (!clause.empty())
    clause.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(clause.front())));
  return clause + '.';
}

std::string list_of(const char* title, const std::vector<std::string>& items) {
  std::string html;
  for (const std::string& item : items) html += element("li", item);
  return items.empty() ? "" : element("h2", title) + "<ul>\n" + html + "</ul>\n";
}

// The page's link leads to the line `target`.
std::string listing(const std::string& file, const std::vector<std::string_view>& lines,
                    const std::set<std::size_t>& marked, std::size_t target, std::size_t first_line = 1) {
  std::string html = element("h3", file) + "<pre>";
  for (std::size_t number = first_line; const std::string_view line : lines) {
    html += fmt::format("<{0} data-line=\"{1}\"{2}>{3}</{0}>\n", marked.contains(number) ? "mark" : "span",
                        number, number == target ? " id=\"line\"" : "", text_of(line));
    ++number;
  }
  return html + "</pre>\n";
}

// Each unit that has source, and each header with a marked line.
std::string sources(const capsule::Program& program, const Explanation& explanation,
                    const std::vector<ShownPlace>& places) {
  std::string html;
  const auto add = [&](const std::string& file, std::string_view text, bool is_unit) {
    std::set<std::size_t> marked;
    std::size_t target = 0;
    for (const ShownPlace& place : places) {
      if (place.lines.empty() || place.lines.front().data() != text.data()) continue;
      marked.insert(place.position);
      if (&place == &places.front()) target = place.position;
    }
    if (is_unit || !marked.empty())
      html += listing(explanation.own_name_of(file), lines_of(text), marked, target);
  };
  // After a #line directive, a check on a device knows only its own line.
  for (const ShownPlace& place : places) {
    if (place.lines.empty())
      html += listing(place.file, {place.source}, {place.line}, &place == &places.front() ? place.line : 0,
                      place.line);
  }
  for (const state::Header& header : program.headers) add(header.name, header.source, false);
  for (std::size_t index = 0; const state::Recipe& unit : program.units()) {
    if (unit.origin == state::Recipe::Origin::kSource) add(program.file_name_of_unit(index), unit.text, true);
    ++index;
  }
  return element("h2", "Source") + (html.empty() ? element("p", "The capsule has no source.") : html);
}

std::string first_values(const TypedArgument& argument) {
  constexpr std::uint64_t kMostValues = 8;
  if (!argument.before) return "(omitted)";
  const std::uint64_t count = argument.before->size() / argument.scalar.size;
  std::vector<std::string> values;
  for (std::uint64_t index = 0; index < std::min(count, kMostValues); ++index)
    values.push_back(argument.scalar.text_of(argument.scalar.at(*argument.before, index)));
  return fmt::format("{}{}", fmt::join(values, ", "), count > kMostValues ? ", ..." : "");
}

std::string arguments_table(const capsule::Capsule& capsule, const Explanation& explanation) {
  const state::Launch& launch = capsule.launch.value();
  const std::vector<TypedArgument> typed = typed_arguments(capsule, explanation.kernel);
  std::string html =
      element("h2", "Arguments") +
      element("p", describe(report::LaunchFacts{launch.range(launch.global), launch.range(launch.local),
                                                launch.range(launch.offset)})) +
      "<table>\n<tr><th>Index<th>Name<th>Type<th>Shape<th>Before the launch\n";
  for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
    const auto& parameters = explanation.kernel.parameters;
    const auto argument = std::ranges::find(typed, index, &TypedArgument::index);
    const state::Argument& raw = launch.arguments[index];
    const std::string other = raw.form == state::Argument::Form::kSampler ? "a sampler"
                              : raw.form == state::Argument::Form::kNoValue
                                  ? report::counted(raw.number, "byte") + " of local memory"
                                  : "null";
    html += "<tr>" + element("td", fmt::to_string(index)) +
            element("td", index < parameters.size() ? parameters[index].name : "") +
            element("td", index < parameters.size() ? parameters[index].type : "") +
            element("td", argument != typed.end() ? fmt::to_string(fmt::join(argument->shape, " x ")) : "") +
            element("td", argument != typed.end() ? first_values(*argument) : other);
  }
  return html + "</table>\n";
}

std::string path_of(const Picture& picture, Picture::Cell colour) {
  std::string path;
  for (std::size_t cell = 0, run = 1; cell < picture.cells.size(); cell += run) {
    for (run = 1; (cell + run) % picture.columns != 0 && picture.cells[cell + run] == picture.cells[cell];)
      ++run;
    if (picture.cells[cell] == colour)
      path += fmt::format("M{0} {1}h{2}v1h-{2}z", cell % picture.columns, cell / picture.columns, run);
  }
  return path;
}

std::string figure_of(const Comparison& comparison, const Comparison::Argument& argument) {
  constexpr std::uint64_t kPixels = 512;
  const Picture& picture = argument.picture;
  const std::uint64_t rows = picture.cells.size() / picture.columns;
  const std::uint64_t scale = std::min<std::uint64_t>(kPixels / std::max(rows, picture.columns), 32);
  const std::string caption = fmt::format(
      "{}, {}. A row has {}{}. Red differs by more than rounding, blue by rounding alone, and grey is the "
      "same",
      runs_compared(comparison), describe(argument), report::counted(picture.row_length, "element"),
      picture.cell_width * picture.cell_height == 1
          ? ""
          : fmt::format(", and a cell covers {} by {}", picture.cell_width, picture.cell_height));
  return fmt::format(
      R"(<figure><svg role="img" aria-label="Where it differs" viewBox="0 0 {} {}" width="{}" height="{}">)"
      R"(<path class="rounding" d="{}"/><path class="different" d="{}"/></svg>{}</figure>)"
      "\n",
      picture.columns, rows, picture.columns * scale, rows * scale,
      path_of(picture, Picture::Cell::kRounding), path_of(picture, Picture::Cell::kDifferent),
      element("figcaption", sentence(caption)));
}

}  // namespace

std::string to_html(const capsule::Capsule& capsule, const Explanation& explanation) {
  const auto& [verdict, summary] = explanation.judgement;
  const Inspection& inspection = explanation.evidence.inspection;
  const std::string title =
      fmt::format("{}{}", name(verdict), capsule.launch ? " in kernel '" + capsule.kernel + '\'' : "");
  std::string html = kHead + element("title", title) + element("h1", title) + element("p", sentence(summary));
  std::vector<ShownPlace> places;
  if (const std::optional<report::Finding>& finding = inspection.finding) {
    if (!inspection.proves_a_bug()) html += element("p", "Suspect: " + inspection.summary + '.');
    for (const report::Place& place :
         {finding->one.place, finding->other.value_or(report::Finding::Side()).place}) {
      if (place.line != 0) places.emplace_back(place, capsule.program, explanation);
    }
  }
  if (!places.empty())
    html += fmt::format("<p>At <a href=\"#line\">{}:{}:{}</a></p>\n", text_of(places[0].file), places[0].line,
                        places[0].column);
  for (const std::string& hint : {inspection.hint, memory_hint(explanation)})
    html += hint.empty() ? "" : element("p", "Hint: " + hint);
  html += element("p", fmt::format("Saved on {}: {}.", label(capsule.device), capsule.what));

  std::string figures;
  for (const Comparison& comparison : explanation.evidence.comparisons) {
    for (const Comparison::Argument& argument : comparison.differences)
      figures += figure_of(comparison, argument);
  }
  if (!figures.empty()) html += element("h2", "Where the outputs differ") + figures;
  if (capsule.launch) html += arguments_table(capsule, explanation);
  return html + list_of("Evidence", evidence_lines(explanation.evidence)) +
         list_of("Not checked", explanation.not_checked) + sources(capsule.program, explanation, places) +
         "</html>\n";
}

}  // namespace bulkhead::diagnosis
