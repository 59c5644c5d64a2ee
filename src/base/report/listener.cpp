#include "base/report/listener.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <random>
#include <string>
#include <string_view>
#include <vector>
#include "base/os/fd.h"
#include "base/os/socket.h"
#include "base/report/kind.h"

namespace bulkhead::report {
namespace {

os::AbstractAddress socket_of(std::string_view address) {
  return os::AbstractAddress(address.substr(0, address.find('/')));
}

std::string random_address() {
  std::random_device random;
  return fmt::format("bulkhead-{:08x}{:08x}/{:08x}{:08x}", random(), random(), random(), random());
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
  std::array<char, 128> buffer{};
  for (ssize_t size = 0; (size = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) >= 0;) {
    const std::string_view message(buffer.data(), size);
    if (message.size() > address_.size() && message.starts_with(address_))
      all.push_back({static_cast<Kind>(message[address_.size()]), message.size() > address_.size() + 1});
  }
  return all;
}

void tell_listener(const std::string& address, Heard heard) {
  const os::Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const timeval timeout{.tv_sec = 1};  // A stopped listener must not stop the program.
  setsockopt(sender.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  const os::AbstractAddress name = socket_of(address);
  // Released listeners ignore a longer message.
  const std::string message = address + static_cast<char>(heard.kind) + (heard.is_suppressed ? "-" : "");
  while (sendto(sender.get(), message.data(), message.size(), MSG_NOSIGNAL, name.get(), name.size()) < 0 &&
         errno == EINTR) {
  }
}

}  // namespace bulkhead::report
