#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/report.h"
#include "base/settings/drivers.h"
#include "cli/commands/command.h"
#include "cli/commands/json.h"
#include "cli/commands/node.h"
#include "lease/device.h"
#include "lease/holder.h"
#include "lease/record.h"

namespace bulkhead::cli {
namespace {

std::string since_text(const lease::Record& record) {
  // Any user can write a record, so its time is clamped to what the clock can hold.
  constexpr std::int64_t kLatest = 9'000'000'000'000;
  return report::timestamp(std::chrono::system_clock::time_point(
      std::chrono::milliseconds(std::clamp<std::int64_t>(record.since, 0, kLatest))));
}

const char* lease_name(lease::Purpose purpose) {
  return purpose == lease::Purpose::kJob ? "job" : purpose == lease::Purpose::kTurn ? "turn" : "context";
}

Json records_json(const std::vector<lease::Record>& records) {
  Json list = Json::array();
  for (const lease::Record& record : records) {
    list.push_back({{"user", lease::user_name(record.uid)},
                    {"pid", record.pid},
                    {"command", record.command.get()},
                    {"since", since_text(record)},
                    {"lease", lease_name(record.purpose)}});
  }
  return list;
}

Json status_json(const DeviceStatus& status) {
  Json holders = records_json(status.holders);
  if (status.outsider > 0) holders.push_back({{"pid", *status.outsider}, {"lease", "none"}});
  const lease::Device& device = status.device;
  Json json{{"id", device.id},
            {"name", device.name},
            {"type", device.type},
            {"platform", device.platform},
            {"driver", status.driver},
            {"state", status.state},
            {"from_inventory", status.from_inventory},
            {"holders", holders},
            {"queue", records_json(status.queue)}};
  if (!status.failure.empty()) json["failure"] = status.failure;
  return json;
}

std::string record_line(std::string_view role, const lease::Record& record) {
  return fmt::format("  {:<8} {:<10} pid {:<7} since {}Z  {}\n", role,
                     report::escaped(lease::user_name(record.uid)), record.pid,
                     since_text(record).substr(0, std::string_view("2000-01-01T00:00:00").size()),
                     report::escaped(record.command.get()));
}

std::string table_text(const std::vector<DeviceStatus>& statuses) {
  std::size_t id_width = 0;
  for (const DeviceStatus& status : statuses) id_width = std::max(id_width, status.device.id.size());
  const auto row = [&](std::string_view id, std::string_view type, std::string_view state,
                       std::string_view name) {
    return report::escaped(fmt::format("{:<{}}  {:<11}  {:<9}  {}", id, id_width, type, state, name)) + "\n";
  };
  std::string text = row("ID", "TYPE", "STATE", "NAME");
  for (const DeviceStatus& status : statuses) {
    text += row(status.device.id, status.device.type, status.state,
                status.device.name + (status.from_inventory ? " (from the last inventory)" : ""));
    if (!status.failure.empty()) text += "  " + report::escaped(status.failure) + "\n";
    for (const lease::Record& holder : status.holders) text += record_line("held by", holder);
    if (status.outsider > 0) text += fmt::format("  held by  pid {}, which has no lease\n", *status.outsider);
    if (status.outsider == -1) text += "  its compute mode is prohibited\n";
    for (const lease::Record& waiter : status.queue) text += record_line("waiting", waiter);
  }
  return text;
}

int show_devices(const Arguments& arguments) {
  const std::vector<DeviceStatus> statuses = device_statuses(arguments.settings);
  if (arguments.has("--json")) {
    Json devices = Json::array();
    for (const DeviceStatus& status : statuses) devices.push_back(status_json(status));
    print_json({{"format", 1}, {"devices", devices}});
  } else if (statuses.empty()) {
    throw Failure(
        1, fmt::format("found no device through {}; check --select, or name a driver's library with --driver",
                       settings::real_drivers_origin(arguments.settings)));
  } else {
    print(table_text(statuses));
  }
  return 0;
}

}  // namespace

Command devices_command() {
  return {.name = "devices",
          .summary = "Show this node's devices, and the jobs that hold them or wait for them.",
          .options = {{"--json", "", "Print JSON."}},
          .settings = {"driver", "probe-timeout", "select", "driver-lock", "lease-dir"},
          .run = show_devices};
}

}  // namespace bulkhead::cli
