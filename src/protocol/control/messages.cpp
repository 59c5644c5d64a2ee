#include "protocol/control/messages.h"

#include <chrono>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "base/report/totals.h"

// Writes a duration to JSON, and reads it, as a number of nanoseconds.
template <>
struct nlohmann::adl_serializer<std::chrono::nanoseconds> {
  static void to_json(json& value, std::chrono::nanoseconds time) { value = time.count(); }
  static void from_json(const json& value, std::chrono::nanoseconds& time) {
    time = std::chrono::nanoseconds(value.get<std::int64_t>());
  }
};

namespace bulkhead::report {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Totals::Kernel, launches, time)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Totals, kernels, bytes_to_device, bytes_to_host, with_context,
                                                unprotected)

}  // namespace bulkhead::report

namespace bulkhead::control {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(DeviceName, id, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ContextStatus, number, devices, state, bytes, commands,
                                                kernels, seconds, unprotected_because)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Status, state, holds, contexts, more_contexts, devices)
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

}  // namespace bulkhead::control
