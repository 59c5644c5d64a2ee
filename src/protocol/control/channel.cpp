#include "protocol/control/channel.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/os/socket.h"

namespace bulkhead::control {
namespace {

os::Fd new_socket() { return os::Fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)); }

}  // namespace

Channel::Channel(os::Fd socket) : socket_(std::move(socket)) {
  const std::optional<ucred> peer = os::peer_of(socket_);
  if (!peer) return;
  peer_pid_ = peer->pid;
  peer_uid_ = peer->uid;
}

std::optional<Channel> Channel::connect(const std::string& address) {
  const os::AbstractAddress name(address);
  os::Fd socket = new_socket();
  if (::connect(socket.get(), name.get(), name.size()) != 0) return std::nullopt;
  return Channel(std::move(socket));
}

bool Channel::send(std::string_view kind, std::string_view text) const {
  const std::string packet = std::string(kind) + '\n' + std::string(text);
  return ::send(socket_.get(), packet.data(), packet.size(), MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

void Channel::send_progress(std::string_view text) const {
  int unread = 0;
  if (ioctl(socket_.get(), SIOCOUTQ, &unread) == 0 && unread == 0) send(answer::kProgress, text);
}

std::optional<Message> Channel::receive(os::Timeout timeout) const {
  pollfd readable{socket_.get(), POLLIN, 0};
  if (readable.fd < 0) return std::nullopt;
  const int milliseconds =
      timeout ? static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(*timeout).count()) : -1;
  TEMP_FAILURE_RETRY(poll(&readable, 1, milliseconds));
  const ssize_t size = recv(socket_.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
  if (size <= 0) return std::nullopt;
  std::string packet(size, '\0');
  recv(socket_.get(), packet.data(), packet.size(), MSG_DONTWAIT);
  const std::size_t end_of_kind = packet.find('\n');
  return Message{packet.substr(0, end_of_kind), packet.substr(end_of_kind + 1)};
}

bool Channel::is_closed() const {
  pollfd state{socket_.get(), 0, 0};
  return state.fd < 0 || poll(&state, 1, 0) > 0;
}

void tell(const std::string& address, std::string_view kind, std::string_view text, os::Timeout patience) {
  const std::optional<Channel> channel = Channel::connect(address);
  if (channel && channel->send(kind, text)) channel->receive(patience);
}

os::Fd listen_at(const std::string& address) {
  const os::AbstractAddress name(address);
  os::Fd socket = new_socket();
  if (bind(socket.get(), name.get(), name.size()) != 0 || listen(socket.get(), SOMAXCONN) != 0) return {};
  return socket;
}

}  // namespace bulkhead::control
