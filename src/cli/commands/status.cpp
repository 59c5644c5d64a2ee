#include <fmt/format.h>
#include <sys/types.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/os/processes.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "cli/commands/command.h"
#include "cli/commands/json.h"
#include "cli/commands/targets.h"
#include "lease/holder.h"
#include "protocol/control/endpoint.h"
#include "protocol/control/messages.h"
#include "protocol/control/peers.h"

namespace bulkhead::cli {
namespace {

constexpr std::chrono::seconds kWatchInterval{1};

// What one running program or wrapper said about itself.
struct ProcessStatus {
  control::Endpoint endpoint;
  std::string command;
  control::Status status;

  bool is_job() const { return endpoint.role == control::Role::kWrapper; }
};

std::vector<ProcessStatus> ask_each(const std::vector<control::Endpoint>& endpoints) {
  std::vector<ProcessStatus> all;
  for (const control::Endpoint& endpoint : endpoints) {
    if (std::optional<control::Status> status = control::status_of(endpoint))
      all.push_back({endpoint, lease::command_of(endpoint.pid), std::move(*status)});
  }
  return all;
}

// A context that is busy has told nothing but its devices.
bool is_described(const control::ContextStatus& context) { return context.state != "busy"; }

Json names_json(const std::vector<control::DeviceName>& devices) {
  Json list = Json::array();
  for (const control::DeviceName& device : devices)
    list.push_back({{"id", device.id}, {"name", device.name}});
  return list;
}

Json context_json(const control::ContextStatus& context) {
  Json json{{"number", context.number}, {"devices", names_json(context.devices)}, {"state", context.state}};
  if (!is_described(context)) return json;
  json["bytes"] = context.bytes;
  json["device_bytes"] = context.state == "live" ? context.bytes : 0;
  json["commands"] = context.commands;
  json["kernels"] = context.kernels;
  if (!context.kernels.empty()) json["kernel_seconds"] = std::round(context.seconds * 1000) / 1000;
  if (context.stuck_seconds > 0) json["stuck_seconds"] = std::round(context.stuck_seconds * 1000) / 1000;
  if (!context.stuck_event_site.empty()) json["stuck_event_site"] = context.stuck_event_site;
  json["protected"] = context.unprotected_because.empty();
  if (!context.unprotected_because.empty()) json["unprotected_because"] = context.unprotected_because;
  return json;
}

Json objects_json(const std::vector<control::ObjectCount>& objects) {
  Json list = Json::array();
  for (const control::ObjectCount& each : objects) {
    list.push_back({{"type", each.type}, {"count", each.count}, {"bytes", each.bytes}});
    if (!each.site.empty()) list.back()["site"] = each.site;
  }
  return list;
}

Json processes_json(const std::vector<ProcessStatus>& all) {
  Json json{{"format", 1}, {"jobs", Json::array()}, {"programs", Json::array()}};
  for (const ProcessStatus& each : all) {
    Json process{{"pid", each.endpoint.pid},
                 {"user", lease::user_name(each.endpoint.uid)},
                 {"command", each.command},
                 {"state", each.status.state},
                 {"holds", each.status.holds}};
    if (each.is_job()) {
      process["devices"] = names_json(each.status.devices);
    } else {
      process["contexts"] = Json::array();
      for (const control::ContextStatus& context : each.status.contexts)
        process["contexts"].push_back(context_json(context));
      process["more_contexts"] = each.status.more_contexts;
      process["objects"] = objects_json(each.status.objects);
    }
    json[each.is_job() ? "jobs" : "programs"].push_back(std::move(process));
  }
  return json;
}

std::string names_text(const std::vector<control::DeviceName>& devices) {
  std::string text;
  for (const control::DeviceName& device : devices)
    text += fmt::format("{}{} ({})", text.empty() ? "" : " and ", device.name, device.id);
  return text;
}

std::string line_of(const std::string& text) { return report::escaped(text) + '\n'; }

std::string context_text(const control::ContextStatus& context) {
  std::string text = line_of(
      fmt::format("  context {} on {}: {}", context.number, names_text(context.devices), context.state));
  if (!is_described(context)) return text;
  text += line_of(fmt::format(
      "    {} {}; {}", settings::size_text(context.bytes),
      context.state == "live" ? "on the device" : "off the device",
      context.unprotected_because.empty() ? "protected" : "not protected: " + context.unprotected_because));
  if (!context.kernels.empty())
    text += line_of(
        fmt::format("    in flight for {:.1f}s: {}", context.seconds, fmt::join(context.kernels, ", ")));
  if (context.commands != 0)
    text += line_of("    " + report::counted(context.commands, "unfinished command"));
  if (context.stuck_seconds > 0)
    text += line_of(fmt::format(
        "    a wait has been stuck for {:.1f}s behind a user event that is not set{}", context.stuck_seconds,
        context.stuck_event_site.empty() ? "" : ", made at " + context.stuck_event_site));
  return text;
}

// The totals by type share a line, and each place in the program gets one below it.
std::string objects_text(const std::vector<control::ObjectCount>& objects) {
  std::vector<report::LeakGroup> types;
  std::string sites;
  for (const control::ObjectCount& each : objects) {
    auto total = std::ranges::find(types, each.type, &report::LeakGroup::type);
    if (total == types.end()) total = types.insert(total, {each.type});
    total->count += each.count;
    total->bytes += each.bytes;
    if (!each.site.empty())
      sites +=
          line_of("    " + report::describe(report::LeakGroup{each.type, each.site, each.count, each.bytes}));
  }
  std::string totals;
  for (const report::LeakGroup& type : types)
    totals += (totals.empty() ? "  live objects: " : ", ") + report::describe(type);
  return totals.empty() ? "" : line_of(totals) + sites;
}

std::string processes_text(const std::vector<ProcessStatus>& all) {
  if (all.empty()) return "nothing is running under Bulkhead\n";
  std::string text;
  for (const ProcessStatus& each : all) {
    const control::Status& status = each.status;
    text +=
        line_of(fmt::format("{} {} ({}: {}): {}{}{}", each.is_job() ? "job" : "program", each.endpoint.pid,
                            lease::user_name(each.endpoint.uid), each.command, status.state,
                            status.holds.empty() ? "" : " ", fmt::join(status.holds, " and ")));
    if (!status.devices.empty()) text += line_of("  holds " + names_text(status.devices));
    for (const control::ContextStatus& context : status.contexts) text += context_text(context);
    if (status.more_contexts != 0)
      text += fmt::format("  and {} that were used longer ago\n", status.more_contexts);
    text += objects_text(status.objects);
  }
  return text;
}

void watch_status(std::optional<pid_t> pid, bool as_json) {
  const bool is_terminal = isatty(STDOUT_FILENO) == 1;
  for (; !pid || !os::has_ended(*pid); std::this_thread::sleep_for(kWatchInterval)) {
    const std::vector<ProcessStatus> all = ask_each(pid ? endpoints_for(*pid) : control::endpoints());
    if (as_json) {
      print_json(processes_json(all), /*indent=*/-1);
    } else {
      print(is_terminal ? "\x1b[H\x1b[J" + processes_text(all) : processes_text(all) + '\n');
    }
  }
}

int show_status(const Arguments& arguments) {
  const std::optional<pid_t> pid =
      arguments.has("pid") ? std::optional(parse_pid(arguments.options.at("pid"))) : std::nullopt;
  if (arguments.has("--watch")) {
    watch_status(pid, arguments.has("--json"));
    return 0;
  }
  const std::vector<ProcessStatus> all = ask_each(pid ? require_endpoints_for(*pid) : control::endpoints());
  arguments.has("--json") ? print_json(processes_json(all)) : print(processes_text(all));
  return 0;
}

}  // namespace

Command status_command() {
  return {
      .name = "status",
      .summary = "Show the running programs, their contexts, live objects and running kernels.",
      .options = {{"pid", "PID", "Show only this process and its children."},
                  {"--json", "", "Print JSON. With --watch, each update is one line."},
                  {"--watch", "", "Print the status every second. With a PID, stop when that process ends."}},
      .run = show_status};
}

}  // namespace bulkhead::cli
