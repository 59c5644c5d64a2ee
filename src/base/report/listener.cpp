#include "base/report/listener.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <random>
#include <string>
#include <string_view>
#include <vector>
#include "base/os/fd.h"
#include "base/os/socket.h"
#include "base/report/coverage.h"
#include "base/report/kind.h"

namespace bulkhead::report {
namespace {

constexpr std::size_t kLongestMessage = 8192;

os::AbstractAddress socket_of(std::string_view address) {
  return os::AbstractAddress(address.substr(0, address.find('/')));
}

std::string random_address() {
  std::random_device random;
  return fmt::format("bulkhead-{:08x}{:08x}/{:08x}{:08x}", random(), random(), random(), random());
}

bool send_to(const std::string& address, Kind kind, const std::string& details) {
  const os::Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const timeval timeout{.tv_sec = 1};  // A stopped listener must not stop the program.
  setsockopt(sender.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  const os::AbstractAddress name = socket_of(address);
  const std::string message = (address + static_cast<char>(kind) + details).substr(0, kLongestMessage);
  while (sendto(sender.get(), message.data(), message.size(), MSG_NOSIGNAL, name.get(), name.size()) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

}  // namespace

Listener::Listener()
    : address_(random_address()),
      socket_(os::Fd::checked(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "cannot listen for reports")) {
  const os::AbstractAddress name = socket_of(address_);
  if (bind(socket_.get(), name.get(), name.size()) != 0) os::throw_errno("cannot listen for reports");
}

std::vector<Heard> Listener::take() {
  std::vector<Heard> all;
  std::array<char, kLongestMessage> buffer{};
  for (ssize_t size = 0; (size = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) >= 0;) {
    std::string_view message(buffer.data(), size);
    if (message.size() <= address_.size() || !message.starts_with(address_)) continue;
    const auto kind = static_cast<Kind>(message[address_.size()]);
    message.remove_prefix(address_.size() + 1);
    if (kind != Kind::kUnchecked) {
      all.push_back({kind, !message.empty()});
    } else if (const std::size_t name_end = message.find('\0', 2); name_end != std::string_view::npos) {
      coverage_.add({std::string(message.substr(2, name_end - 2)), static_cast<Extent>(message[1]),
                     std::string(message.substr(name_end + 1))},
                    message[0] == '-');
    }
  }
  return all;
}

// Released listeners ignore a longer message.
void tell_listener(const std::string& address, Heard heard) {
  send_to(address, heard.kind, heard.is_suppressed ? "-" : "");
}

bool tell_listener(const std::string& address, const KernelCoverage& launch, bool is_suppressed) {
  const std::string head{is_suppressed ? '-' : '+', static_cast<char>(launch.extent)};
  return send_to(address, Kind::kUnchecked,
                 head + launch.kernel.substr(0, kLongestMessage / 2) + '\0' + launch.because);
}

}  // namespace bulkhead::report
