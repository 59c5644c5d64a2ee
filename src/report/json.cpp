#include <fmt/chrono.h>
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <array>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "report/frame.h"
#include "report/report.h"

namespace bulkhead::report {
namespace {

using Json = nlohmann::ordered_json;

// Changes only when a key changes its meaning; new keys may appear at any time.
constexpr int kFormatVersion = 1;

void set_unless_empty(Json& object, const char* key, const std::string& value) {
  if (!value.empty()) object[key] = value;
}

void set_stack(Json& object, const Frames& stack) {
  for (const Frame& frame : stack) {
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
              {"pid", getpid()}};
  set_unless_empty(object, "device", report.device);
  set_unless_empty(object, "what", report.what);
  set_unless_empty(object, "kernel", report.kernel);
  if (!report.candidates.empty()) object["candidates"] = report.candidates;
  set_unless_empty(object, "call", report.call);
  set_unless_empty(object, "signal", report.signal);
  if (report.code) object["code"] = *report.code;
  for (const LeakGroup& group : report.leaks) {
    Json leak{{"type", group.type},
              {"count", group.count},
              {"bytes", group.bytes},
              {"contexts_kept", group.contexts_kept}};
    set_unless_empty(leak, "site", group.site);
    set_stack(leak, group.stack);
    object["leaks"].push_back(std::move(leak));
  }
  set_unless_empty(object, "argument", report.argument);
  if (report.bytes_before != 0) object["bytes_before"] = report.bytes_before;
  if (report.bytes_after != 0) object["bytes_after"] = report.bytes_after;
  set_stack(object, report.stack);
  set_unless_empty(object, "capsule", report.capsule);
  set_unless_empty(object, "outcome", report.outcome);
  set_unless_empty(object, "advice", report.advice);
  return object.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace bulkhead::report
