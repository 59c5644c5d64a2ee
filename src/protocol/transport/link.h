#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "base/os/clock.h"
#include "base/os/doorbell.h"
#include "base/os/fd.h"
#include "base/os/mapping.h"
#include "protocol/wire/channel.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"
#include "protocol/wire/ring.h"
#include "protocol/wire/spare_offers.h"

namespace bulkhead::transport {

// The client's end of one channel to a worker: two rings of messages, their doorbells, and a socket that
// passes shared memory. It moves messages without knowing what they mean. It has no lock of its own, so the
// caller must hold one.
class Link {
 public:
  // A snapshot of the counters that change whenever there may be something new for a waiter to look at.
  struct Position {
    std::uint64_t notices = 0;
    std::uint64_t requests_read = 0;  // Zero unless requests are waiting for room in the ring.
    std::uint32_t announcements = 0;
    bool operator==(const Position&) const = default;
  };

  // Calls `hand_over` with the worker's end: the channel's memory, and the socket.
  explicit Link(const std::function<void(const os::Fd& memory, const os::Fd& socket)>& hand_over);

  // These three never block, and throw wire::Corrupt. What does not fit in the ring waits for flush().
  void send(wire::CallId call, const wire::Request& request);
  void flush();
  bool receive(wire::Notice& notice);
  bool has_backlog() const { return backlogged_; }
  // Makes has_backlog() false, for when the worker will never read the backlog.
  void ignore_backlog() { backlogged_ = false; }
  // Repairs what a stray write to the channel may have broken, so that neither end sleeps for ever.
  void resynchronise();

  // The socket that passes shared memory. It is empty if the program has closed its descriptor.
  os::Fd& region_socket() { return region_socket_; }
  const wire::CrashNote& crash_note() const { return channel_.crash; }
  wire::SpareOffers& spare_offers() { return channel_.spares; }

  // Any thread may call the rest.

  Position position() const;
  // Waits until position() differs from `before`, or for the timeout. May return early.
  void sleep_past(const Position& before, os::Timeout timeout);
  // While the program fills all cores, requests do not wake the worker. This does, and so does any wait.
  void end_nap();
  // Ends every sleep_past().
  void announce();

  // Changes with each interrupt(), and each notice that the worker marks as urgent.
  std::uint32_t interrupts() const { return interrupts_ + channel_.urgent_rings; }
  // Sleeps, without spinning, until interrupts() changes. If `position_before` is given, a change of
  // position() ends the sleep too.
  void sleep_until_interrupted(std::uint32_t interrupts_before, const Position* position_before,
                               os::Timeout timeout);
  void interrupt();
  // Like interrupt(), but it works even if a stray write has erased the doorbells' record of their sleepers.
  void interrupt_all();

 private:
  template <typename Condition>
  void sleep_for_worker(const Condition& changed, os::Timeout timeout);

  os::Fd channel_file_;
  os::Mapping memory_;
  wire::Channel& channel_;
  os::Fd region_socket_;
  wire::RingWriter requests_;
  wire::RingReader notices_;
  os::Spinner spinner_;
  std::atomic<bool> backlogged_{false};
  std::atomic<std::uint32_t> announcements_{0};
  std::atomic<std::uint32_t> interrupts_{0};
};

}  // namespace bulkhead::transport
