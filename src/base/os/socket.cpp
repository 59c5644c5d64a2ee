#include "base/os/socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>
#include "base/os/fd.h"

namespace bulkhead::os {
namespace {

constexpr std::size_t kMostDescriptors = 253;  // The kernel's SCM_MAX_FD.

// The msghdr and buffers for sending or receiving one FdMessage.
struct Envelope {
  explicit Envelope(char& label) : text{&label, 1} {
    header.msg_iov = &text;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec text;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptors * sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

std::pair<Fd, Fd> socket_pair(const std::string& doing) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno(doing);
  return {Fd(ends[0]), Fd(ends[1])};
}

std::optional<ucred> peer_of(const Fd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer;
}

bool send_fds(const Fd& socket, char label, const std::vector<int>& descriptors) {
  if (descriptors.empty() || descriptors.size() > kMostDescriptors) return false;
  Envelope envelope(label);
  const std::size_t bytes = descriptors.size() * sizeof(int);
  envelope.header.msg_controllen = CMSG_SPACE(bytes);
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(bytes);
  std::memcpy(CMSG_DATA(rights), descriptors.data(), bytes);
  return sendmsg(socket.get(), &envelope.header, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

std::optional<FdMessage> receive_fds(const Fd& socket) {
  FdMessage message;
  Envelope envelope(message.label);
  if (TEMP_FAILURE_RETRY(recvmsg(socket.get(), &envelope.header, MSG_CMSG_CLOEXEC)) <= 0) return std::nullopt;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header)) {
    std::vector<int> received((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(received.data(), CMSG_DATA(rights), received.size() * sizeof(int));
    for (const int fd : received) message.descriptors.emplace_back(fd);
  }
  if ((envelope.header.msg_flags & MSG_CTRUNC) != 0) message.descriptors.clear();
  return message;
}

Rendezvous::Rendezvous()
    : listener_(
          Fd::checked(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "making a socket")) {
  sockaddr_un name{.sun_family = AF_UNIX};
  auto* const generic = reinterpret_cast<sockaddr*>(&name);
  socklen_t size = sizeof name;
  // Given no name, the kernel chooses an abstract one.
  if (bind(listener_.get(), generic, sizeof name.sun_family) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0 || getsockname(listener_.get(), generic, &size) != 0) {
    throw_errno("naming a socket");
  }
  address_.assign(&name.sun_path[1], size - offsetof(sockaddr_un, sun_path) - 1);
}

Fd Rendezvous::accept() const {
  while (Fd connection{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    const std::optional<ucred> peer = peer_of(connection);
    if (peer && peer->uid == geteuid()) return connection;
  }
  return {};
}

Fd connect_to(const std::string& rendezvous) {
  const AbstractAddress name(rendezvous);
  Fd connection = Fd::checked(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "making a socket");
  if (connect(connection.get(), name.get(), name.size()) != 0) throw_errno("connecting a socket");
  return connection;
}

std::pair<Fd, Fd> make_pipe(const std::string& doing) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno(doing);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return {Fd(ends[0]), Fd(ends[1])};
}

}  // namespace bulkhead::os
