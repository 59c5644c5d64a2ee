#include "protocol/control/peers.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/clock.h"
#include "base/os/processes.h"
#include "protocol/control/channel.h"
#include "protocol/control/endpoint.h"
#include "protocol/control/messages.h"
#include "protocol/control/progress.h"

namespace bulkhead::control {
namespace {

constexpr std::chrono::milliseconds kPollInterval{20};
constexpr int kMostPollsWhileStopped = 50;
constexpr std::chrono::seconds kTimeForStatus{3};

// Sends one request to one process, and follows its answers.
class Exchange {
 public:
  Exchange(const Endpoint& peer, std::string_view kind, const std::string& text)
      : channel_(Channel::connect(peer.address)), pid_(peer.pid) {
    // Once a process has ended, anyone can take its address.
    if (channel_ && (channel_->peer_pid() != pid_ || !channel_->send(kind, text))) channel_.reset();
  }

  bool is_pending() const { return channel_ && outcome_.empty(); }
  bool has_changed() const { return outcome_ == answer::kDone; }
  const std::string& answer() const { return answer_; }
  void commit() const {
    if (has_changed()) channel_->send(request::kCommit);
  }

  // Nothing unless a message comes in that time.
  std::optional<Message> receive(os::Clock::duration timeout) {
    const bool was_closed = !channel_ || channel_->is_closed();
    std::optional<Message> message = channel_ ? channel_->receive(timeout) : std::nullopt;
    if (!message && was_closed) channel_.reset();
    return message;
  }

  void poll(const Progress& progress, bool names_pid) {
    std::optional<Message> message = receive(kPollInterval);
    polls_while_stopped_ = !message && os::is_stopped(pid_) ? polls_while_stopped_ + 1 : 0;
    if (polls_while_stopped_ > kMostPollsWhileStopped)
      throw std::runtime_error(fmt::format("pid {0} is stopped; continue it with `kill -CONT {0}`", pid_));
    if (!message) return;
    const std::string text = names_pid ? fmt::format("{} (pid {})", message->text, pid_) : message->text;
    if (message->kind == answer::kRefused) throw std::runtime_error(text);
    if (message->kind == answer::kProgress) return progress.tell(text);
    outcome_ = std::move(message->kind);
    answer_ = std::move(message->text);
  }

 private:
  std::optional<Channel> channel_;
  pid_t pid_;
  std::string outcome_;
  std::string answer_;
  int polls_while_stopped_ = 0;
};

std::list<Exchange> ask_all(std::span<const Endpoint> peers, std::string_view kind, const std::string& text,
                            const Progress& progress) {
  std::list<Exchange> exchanges;
  for (const Endpoint& peer : peers) exchanges.emplace_back(peer, kind, text);
  while (std::ranges::any_of(exchanges, &Exchange::is_pending)) {
    progress.check_cancelled();
    for (Exchange& exchange : exchanges) {
      if (exchange.is_pending()) exchange.poll(progress, peers.size() > 1);
    }
  }
  return exchanges;
}

}  // namespace

void check_all(std::span<const Endpoint> peers, const Progress& progress) {
  ask_all(peers, request::kCheck, "", progress);
}

bool suspend_all(std::span<const Endpoint> peers, const std::string& hold, const Progress& progress) {
  const std::list<Exchange> exchanges = ask_all(peers, request::kSuspend, hold, progress);
  for (const Exchange& exchange : exchanges) exchange.commit();
  return std::ranges::any_of(exchanges, &Exchange::has_changed);
}

bool resume_all(std::span<const Endpoint> peers, const std::string& hold, const Progress& progress) {
  return std::ranges::any_of(ask_all(peers, request::kResume, hold, progress), &Exchange::has_changed);
}

std::vector<std::string> request_all(std::span<const Endpoint> peers, std::string_view kind,
                                     const std::string& text) {
  std::vector<std::string> answers;
  for (const Exchange& exchange : ask_all(peers, kind, text, {})) {
    if (exchange.has_changed()) answers.push_back(exchange.answer());
  }
  return answers;
}

std::optional<Status> status_of(const Endpoint& peer) {
  if (os::is_stopped(peer.pid)) return Status{.state = "stopped"};
  Exchange exchange(peer, request::kStatus, "");
  const std::optional<Message> message = exchange.receive(kTimeForStatus);
  if (!message && !exchange.receive({}) && !exchange.is_pending()) return std::nullopt;
  const std::optional<Status> status = message ? parse_status(message->text) : std::nullopt;
  return status.value_or(Status{.state = "silent"});
}

}  // namespace bulkhead::control
