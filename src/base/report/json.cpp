#include <fmt/chrono.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <ctime>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>

#include "base/report/difference.h"
#include "base/report/finding.h"
#include "base/report/frame.h"
#include "base/report/kind.h"
#include "base/report/report.h"

namespace bulkhead::report {
namespace {

using Json = nlohmann::ordered_json;

// Changes only when a key changes its meaning; new keys may appear at any time.
constexpr int kFormatVersion = 1;

void set_unless_empty(Json& object, const char* key, const std::string& value) {
  if (!value.empty()) object[key] = value;
}

void set_place(Json& object, const Place& place) {
  if (place.line == 0) return;
  object.update(
      Json{{"file", place.file}, {"line", place.line}, {"column", place.column}, {"source", place.source}});
}

void set_side(Json& object, const Finding::Side& side) {
  set_unless_empty(object, "call", side.call);
  set_unless_empty(object, "kernel", side.kernel);
  set_unless_empty(object, "argument", side.argument);
  set_unless_empty(object, "access", side.access);
  set_place(object, side.place);
  if (!side.work_item.empty())
    object.update(Json{{"work_item", side.work_item}, {"work_group", side.work_group}});
}

void set_conflict(Json& object, const Finding& conflict) {
  set_side(object, conflict.one);
  set_unless_empty(object, "memory", conflict.memory);
  if (conflict.index) object["index"] = *conflict.index;
  if (conflict.other) set_side(object["other"], *conflict.other);
}

void set_bad_access(Json& object, const Finding& access) {
  set_side(object, access.one);
  set_unless_empty(object, "origin", access.origin);
  set_unless_empty(object, "memory", access.memory);
  object["count"] = access.count;
  if (!access.pixel.empty()) object["pixel"] = access.pixel;
  if (access.one.argument.empty() || !access.index) return;
  object.update(
      Json{{"index", *access.index}, {"length", access.length()}, {"element_size", access.element_size}});
}

void set_excerpt(Json& object, const Excerpt& excerpt) {
  for (std::size_t index = 0; index < excerpt.statements.size(); ++index) {
    const Place& statement = excerpt.statements[index];
    object["excerpt"].push_back(
        {{"line", statement.line}, {"source", statement.source}, {"marked", index == excerpt.marked}});
  }
}

void set_launch(Json& object, const LaunchFacts& launch) {
  object["global_size"] = launch.global;
  if (!launch.local.empty()) object["local_size"] = launch.local;
  if (!launch.offset.empty()) object["global_offset"] = launch.offset;
  Json& arguments = object["arguments"] = Json::array();
  for (const LaunchFacts::Argument& argument : launch.arguments) {
    Json& entry = arguments.emplace_back(Json::object());
    set_unless_empty(entry, "name", argument.name);
    set_unless_empty(entry, "type", argument.type);
    set_unless_empty(entry, "value", argument.value);
    if (argument.size) entry["size"] = *argument.size;
  }
}

void set_mismatch(Json& object, const Mismatch& mismatch) {
  object.update(
      Json{{"launch", mismatch.launch}, {"verdict", mismatch.verdict}, {"repaired", mismatch.is_repaired}});
  set_unless_empty(object, "reference", mismatch.reference);
  if (mismatch.difference) to_json(object["difference"], *mismatch.difference);
}

void set_stack(Json& object, const Frames& stack) {
  for (const Frame& frame : without_frameworks(stack)) {
    Json& entry = object["stack"].emplace_back(Json::object());
    set_unless_empty(entry, "function", frame.function);
    set_unless_empty(entry, "file", frame.file);
    if (frame.line != 0) entry["line"] = frame.line;
    set_unless_empty(entry, "module", frame.module);
    if (frame.offset != 0) entry["offset"] = frame.offset;
  }
}

}  // namespace

std::string timestamp(std::chrono::system_clock::time_point time) {
  const auto milliseconds = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
  const std::tm utc = fmt::gmtime(static_cast<std::time_t>(milliseconds / 1000));
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", utc, milliseconds % 1000);
}

std::string to_json(const Report& report) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  Json object{{"format", kFormatVersion},
              {"kind", name(report.kind)},
              {"time", timestamp(std::chrono::system_clock::now())},
              {"host", host.data()},
              {"pid", report.pid != 0 ? report.pid : getpid()}};
  set_unless_empty(object, "device", report.device);
  set_unless_empty(object, "what", report.what);
  set_unless_empty(object, "kernel", report.kernel);
  set_unless_empty(object, "coverage", report.coverage);
  if (!report.candidates.empty()) object["candidates"] = report.candidates;
  set_unless_empty(object, "call", report.call);
  set_unless_empty(object, "signal", report.signal);
  if (report.code) object["code"] = *report.code;
  for (const LeakGroup& group : report.leaks) {
    Json leak{{"type", group.type},
              {"count", group.count},
              {"bytes", group.bytes},
              {"contexts_kept", group.contexts_kept}};
    if (group.state != LeakGroup::State::kUnknown)
      leak["state"] = group.state == LeakGroup::State::kHeld ? "held" : "lost";
    set_unless_empty(leak, "site", group.site);
    set_stack(leak, group.stack);
    object["leaks"].push_back(std::move(leak));
  }
  set_unless_empty(object, "argument", report.argument);
  if (report.bytes_before != 0) object["bytes_before"] = report.bytes_before;
  if (report.bytes_after != 0) object["bytes_after"] = report.bytes_after;
  if (const std::optional<Finding>& finding = report.finding) {
    object["defect"] = name(finding->defect);
    (finding->is_conflict() ? set_conflict : set_bad_access)(object, *finding);
    set_excerpt(object, finding->excerpt);
  }
  if (report.mismatch) set_mismatch(object, *report.mismatch);
  set_unless_empty(object, "hint", report.hint);
  if (report.launch) set_launch(object, *report.launch);
  set_unless_empty(object, "site", site_of(report.stack));
  set_stack(object, report.stack);
  if (!report.other_stack.empty()) {
    object["other"]["site"] = site_of(report.other_stack);
    set_stack(object["other"], report.other_stack);
  }
  set_unless_empty(object, "capsule", report.capsule);
  set_unless_empty(object, "outcome", report.outcome);
  set_unless_empty(object, "advice", report.advice);
  return object.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace bulkhead::report
