#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/fd.h"

namespace bulkhead::os {

// Descriptors on their way to another process, with a byte that says what they are.
struct FdMessage {
  char label = 0;
  std::vector<Fd> descriptors;  // Empty if this process had no room for all of them.
};

std::pair<Fd, Fd> socket_pair(const std::string& doing = "making a socket");
// The end to read, which never blocks, and the end to write.
std::pair<Fd, Fd> make_pipe(const std::string& doing = "making a pipe");

// Who connected this socket's other end, or began to listen there.
std::optional<ucred> peer_of(const Fd& socket);

// False, with errno set, if the other end has gone or has not read its messages for long, or if this user has
// more descriptors on their way than RLIMIT_NOFILE allows.
bool send_fds(const Fd& socket, char label, const std::vector<int>& descriptors);

// Waits for the next message; nothing once the other end has closed.
std::optional<FdMessage> receive_fds(const Fd& socket);

// The address of a Unix socket that has a name but no file.
class AbstractAddress {
 public:
  explicit AbstractAddress(std::string_view name)
      : length_(name.copy(&address_.sun_path[1], sizeof address_.sun_path - 1)) {}

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  socklen_t size() const { return static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length_); }

 private:
  sockaddr_un address_{.sun_family = AF_UNIX};
  std::size_t length_;
};

// A socket that another process can reach by a name, for when no descriptor can be passed to it.
class Rendezvous {
 public:
  Rendezvous();
  // Takes over the listener() of one that another process made. It has no address().
  explicit Rendezvous(Fd listener) : listener_(std::move(listener)) {}

  const Fd& listener() const { return listener_; }
  const std::string& address() const { return address_; }
  // The first waiting connection from a process of this user. Empty if there is none.
  Fd accept() const;

 private:
  Fd listener_;
  std::string address_;
};

Fd connect_to(const std::string& rendezvous);

}  // namespace bulkhead::os
