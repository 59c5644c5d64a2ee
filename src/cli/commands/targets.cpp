#include "cli/commands/targets.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/os/processes.h"
#include "base/settings/values.h"
#include "cli/commands/command.h"
#include "lease/holder.h"
#include "protocol/control/endpoint.h"
#include "protocol/control/messages.h"
#include "protocol/control/peers.h"

namespace bulkhead::cli {
namespace {

using control::Endpoint;
using control::Role;

std::vector<Endpoint> those_under(pid_t pid, std::span<const Endpoint> all) {
  std::vector<Endpoint> under;
  std::ranges::copy_if(all, std::back_inserter(under),
                       [&](const Endpoint& each) { return os::is_under(each.pid, pid); });
  return under;
}

const Endpoint* wrapper_around(pid_t pid, std::span<const Endpoint> all) {
  while ((pid = os::parent_of(pid)) > 0) {
    const auto found = std::ranges::find_if(
        all, [&](const Endpoint& each) { return each.pid == pid && each.role == Role::kWrapper; });
    if (found != all.end()) return &*found;
  }
  return nullptr;
}

}  // namespace

Option pid_option() {
  return {"pid", "PID", "The process id of the program, or of its `bulkhead run`. Its children are included.",
          true};
}

pid_t parse_pid(const std::string& text) {
  pid_t pid = 0;
  try {
    pid = static_cast<pid_t>(settings::parse_count(text, 1, INT_MAX));
  } catch (const std::invalid_argument&) {
    throw settings::bad_value(
        "PID", text, std::invalid_argument("give a process's number, as `bulkhead status` lists them"));
  }
  const std::string uids = os::process_status(pid, "Uid");
  if (uids.empty())
    throw std::runtime_error(fmt::format("there is no process {}; `bulkhead status` lists yours", pid));
  const auto owner = static_cast<std::uint32_t>(std::strtoul(uids.c_str(), nullptr, 10));
  if (geteuid() != 0 && owner != getuid())
    throw std::runtime_error(
        fmt::format("process {} is {}'s; only that user or root may ask", pid, lease::user_name(owner)));
  return pid;
}

std::vector<Endpoint> endpoints_for(pid_t pid) {
  const std::vector<Endpoint> all = control::endpoints();
  std::vector<Endpoint> own = those_under(pid, all);
  const Endpoint* wrapper = wrapper_around(pid, all);
  const bool is_wrapper = std::ranges::any_of(
      own, [&](const Endpoint& each) { return each.pid == pid && each.role == Role::kWrapper; });
  if (wrapper == nullptr || is_wrapper) return own;
  std::vector<Endpoint> whole = those_under(wrapper->pid, all);
  const bool is_all = whole.size() == own.size() + 1 && (!own.empty() || os::parent_of(pid) == wrapper->pid);
  const std::optional<control::Status> job = is_all ? std::nullopt : control::status_of(*wrapper);
  return is_all || (job && !job->holds.empty()) ? whole : own;
}

std::vector<Endpoint> require_endpoints_for(pid_t pid) {
  std::vector<Endpoint> found = endpoints_for(pid);
  if (found.empty()) {
    throw std::runtime_error(
        fmt::format("neither process {} nor any child of it uses OpenCL through Bulkhead; `bulkhead status` "
                    "lists those that do",
                    pid));
  }
  return found;
}

std::vector<Endpoint> outermost_of(std::span<const Endpoint> endpoints) {
  std::vector<Endpoint> outermost;
  std::ranges::copy_if(endpoints, std::back_inserter(outermost),
                       [&](const Endpoint& each) { return wrapper_around(each.pid, endpoints) == nullptr; });
  return outermost;
}

}  // namespace bulkhead::cli
