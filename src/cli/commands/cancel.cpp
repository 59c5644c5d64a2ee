#include <fmt/format.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "base/os/processes.h"
#include "base/report/report.h"
#include "cli/commands/command.h"
#include "cli/commands/targets.h"
#include "protocol/control/channel.h"
#include "protocol/control/endpoint.h"
#include "protocol/control/peers.h"

namespace bulkhead::cli {
namespace {

int cancel_kernels(const Arguments& arguments) {
  constexpr int kExitNothingToCancel = 1;
  const pid_t pid = parse_pid(arguments.options.at("pid"));
  std::vector<control::Endpoint> programs = require_endpoints_for(pid);
  std::erase_if(programs, [pid](const control::Endpoint& each) {
    return each.role != control::Role::kProgram || !os::is_under(each.pid, pid);
  });
  const std::vector<std::string> cancelled = control::request_all(programs, control::request::kCancel);
  if (cancelled.empty()) throw Failure(kExitNothingToCancel, fmt::format("{} has no kernel in flight", pid));
  for (const std::string& kernels : cancelled) print("cancelled " + report::escaped(kernels) + '\n');
  return 0;
}

}  // namespace

Command cancel_command() {
  return {.name = "cancel",
          .summary = "Stop a program's running kernels, as a time-out would. The program itself goes on.",
          .options = {pid_option()},
          .run = cancel_kernels};
}

}  // namespace bulkhead::cli
