#include "protocol/control/endpoint.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "base/os/fd.h"
#include "base/os/processes.h"
#include "base/os/read.h"
#include "base/os/text.h"
#include "base/os/thread.h"
#include "lease/lease.h"
#include "protocol/control/channel.h"

namespace bulkhead::control {
namespace {

// An address goes on with ROLE/JOB/RANDOM. So it says what it can of a process that is stopped, and nobody
// can take it first.
constexpr std::string_view kAddressPrefix = "bulkhead-control/";
constexpr std::chrono::milliseconds kLookAtListenerEvery{1000};
constexpr std::chrono::seconds kTimeToAsk{2};

void answer_one(const Channel& channel, const Message& request, const Handler& handler) try {
  handler(channel, request);
} catch (const std::exception& error) {
  channel.send(answer::kRefused, error.what());
}

// False if a connection is waiting that cannot be taken now.
bool accept_one(const os::Fd& listener, const Handler& handler) try {
  // Not a blocking accept(), which would reserve a descriptor's number that the program may want.
  pollfd waiting{listener.get(), POLLIN, 0};
  if (poll(&waiting, 1, kLookAtListenerEvery.count()) <= 0 || !listener) return true;
  os::Fd socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket) return false;
  const auto channel = std::make_shared<Channel>(std::move(socket));
  const bool is_trusted = channel->peer_uid() == 0 || channel->peer_uid() == geteuid();
  if (!is_trusted && !os::is_under(channel->peer_pid(), getpid())) return true;
  const std::optional<Message> asked = channel->receive(kTimeToAsk);
  if (!asked || (!is_trusted && asked->kind != request::kTotals)) return true;
  if (asked->kind == request::kSuspend || asked->kind == request::kResume ||
      asked->kind == request::kSetChecks || asked->kind == request::kCancel) {
    os::start_thread("bulkhead-answer",
                     [channel, asked, &handler] { answer_one(*channel, *asked, handler); });
  } else {
    answer_one(*channel, *asked, handler);
  }
  return true;
} catch (const std::exception&) {
  return false;
}

}  // namespace

std::string serve(Role role, std::uint64_t job, Handler handler) {
  std::string address = fmt::format("{}{}/{:x}/{:x}", kAddressPrefix,
                                    role == Role::kWrapper ? "wrapper" : "program", job, lease::new_owner());
  os::start_thread("bulkhead-listen", [address, answer = std::move(handler),
                                       listener = std::make_shared<os::Fd>(listen_at(address))] {
    for (;;) {
      if (!accept_one(*listener, answer)) std::this_thread::sleep_for(kLookAtListenerEvery);
      if (!*listener) *listener = listen_at(address);  // The program may have closed it.
    }
  });
  return address;
}

std::vector<Endpoint> endpoints() {
  std::set<std::string> addresses;
  for (const std::string& line : os::split(os::read_file("/proc/net/unix"), '\n')) {
    if (const std::size_t at = line.find(" @" + std::string(kAddressPrefix)); at != std::string::npos)
      addresses.insert(line.substr(at + 2));
  }
  const bool is_root = geteuid() == 0;
  std::vector<Endpoint> all;
  for (const std::string& address : addresses) {
    const std::vector<std::string> fields = os::split(address, '/');
    if (fields.size() < 4) continue;
    const std::optional<Channel> channel = Channel::connect(address);
    if (!channel || channel->peer_pid() <= 0 || channel->peer_pid() == getpid() ||
        (!is_root && channel->peer_uid() != geteuid()))
      continue;
    Endpoint endpoint{address, fields[1] == "wrapper" ? Role::kWrapper : Role::kProgram, 0,
                      channel->peer_pid(), channel->peer_uid()};
    std::from_chars(fields[2].data(), fields[2].data() + fields[2].size(), endpoint.job, 16);
    all.push_back(std::move(endpoint));
  }
  std::ranges::sort(all, {}, &Endpoint::pid);
  return all;
}

}  // namespace bulkhead::control
