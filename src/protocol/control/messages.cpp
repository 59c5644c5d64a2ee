#include "protocol/control/messages.h"

#include <chrono>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "base/report/frame.h"
#include "base/report/report.h"
#include "base/report/totals.h"
#include "base/settings/settings.h"

// Writes a duration to JSON, and reads it, as a number of nanoseconds.
template <>
struct nlohmann::adl_serializer<std::chrono::nanoseconds> {
  static void to_json(json& value, std::chrono::nanoseconds time) { value = time.count(); }
  static void from_json(const json& value, std::chrono::nanoseconds& time) {
    time = std::chrono::nanoseconds(value.get<std::int64_t>());
  }
};

namespace bulkhead::report {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Tally, count, time, bytes, site)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LaunchKind, kernel, program, global, local)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Totals::Launches, runs, lone_waits, preferred_multiple)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Totals::Builds, all, repeats, order)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Totals, launches, builds, to_device, to_host, on_device,
                                                repeated_uploads, with_context, unprotected, busy, reports)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Frame, line, function, file, module, offset, is_wrapper,
                                                is_framework)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LeakGroup, type, site, count, bytes, contexts_kept, stack)

}  // namespace bulkhead::report

namespace bulkhead::settings {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Checks, guard_zones, bounds, sync, init, race, nan)

}  // namespace bulkhead::settings

namespace bulkhead::control {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(DeviceName, id, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ContextStatus, number, devices, state, bytes, commands,
                                                kernels, seconds, unprotected_because, stuck_seconds,
                                                stuck_event_site)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ObjectCount, type, site, count, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Status, state, holds, contexts, more_contexts, devices,
                                                objects)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LiveObjects, groups)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TotalsOfProcess, process, totals)

namespace {

std::string dumped(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

template <typename Value>
std::optional<Value> parsed(const std::string& text) try {
  return nlohmann::json::parse(text).get<Value>();
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

}  // namespace

std::string to_text(const Status& status) { return dumped(status); }
std::optional<Status> parse_status(const std::string& text) { return parsed<Status>(text); }

std::string to_text(const TotalsOfProcess& totals) { return dumped(totals); }
std::optional<TotalsOfProcess> parse_totals(const std::string& text) { return parsed<TotalsOfProcess>(text); }

std::string to_text(const LiveObjects& objects) { return dumped(objects); }
std::optional<LiveObjects> parse_live_objects(const std::string& text) { return parsed<LiveObjects>(text); }

std::string to_text(const settings::Checks& checks) { return dumped(checks); }
std::optional<settings::Checks> parse_checks(const std::string& text) {
  return parsed<settings::Checks>(text);
}

}  // namespace bulkhead::control
