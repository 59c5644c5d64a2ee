#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/os/clock.h"
#include "base/os/fd.h"

namespace bulkhead::control {

// One request or answer on a control socket. Commands and programs of different releases exchange these, so a
// kind must keep its meaning.
struct Message {
  std::string kind;
  std::string text;
};

// A connection carries one request, and the answers to it.
namespace request {
constexpr std::string_view kStatus = "status";
constexpr std::string_view kCheck = "check";  // Whether it could be suspended.
constexpr std::string_view kSuspend =
    "suspend";  // The text names the hold. It is undone unless kCommit follows.
constexpr std::string_view kCommit = "commit";
constexpr std::string_view kResume = "resume";
constexpr std::string_view kTotals = "totals";
constexpr std::string_view kSummary = "summary";  // The answer has a program's totals.
constexpr std::string_view kLiveObjects = "live-objects";
constexpr std::string_view kCancel = "cancel";  // The answer names the kernels.
constexpr std::string_view kSetChecks = "set-checks";
constexpr std::string_view kStartAfresh = "start-afresh";
}  // namespace request

namespace answer {
constexpr std::string_view kProgress = "progress";
constexpr std::string_view kDone = "done";
constexpr std::string_view kUnchanged = "unchanged";  // It was in that state already.
constexpr std::string_view kRefused = "refused";
}  // namespace answer

// One end of a connection to a control socket, which carries Messages. Sending never blocks.
class Channel {
 public:
  explicit Channel(os::Fd socket);
  // Nothing if nobody listens there, or the listener's queue is full.
  static std::optional<Channel> connect(const std::string& address);

  // As the kernel vouches for them. The pid is 0 in a namespace that cannot be seen from here.
  pid_t peer_pid() const { return peer_pid_; }
  uid_t peer_uid() const { return peer_uid_; }

  bool send(std::string_view kind, std::string_view text = {}) const;
  // Does nothing while earlier messages are unread, so that the final answer finds room.
  void send_progress(std::string_view text) const;
  // Nothing at the timeout, or once all has been read and the peer has gone.
  std::optional<Message> receive(os::Timeout timeout) const;
  bool is_closed() const;

 private:
  os::Fd socket_;
  pid_t peer_pid_ = 0;
  uid_t peer_uid_ = -1;
};

// Sends a request to whoever listens at that address, and gives them that long to take it in.
void tell(const std::string& address, std::string_view kind, std::string_view text, os::Timeout patience);

// A socket that listens at that abstract address. Empty if that fails.
os::Fd listen_at(const std::string& address);

}  // namespace bulkhead::control
