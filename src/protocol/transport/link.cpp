#include "protocol/transport/link.h"

#include <cstdint>
#include <functional>
#include <thread>
#include <utility>

#include "base/os/clock.h"
#include "base/os/core_use.h"
#include "base/os/fd.h"
#include "base/os/mapping.h"
#include "base/os/socket.h"
#include "protocol/wire/channel.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::transport {

Link::Link(const std::function<void(const os::Fd& memory, const os::Fd& socket)>& hand_over)
    : channel_file_(os::create_shared_memory("bulkhead-channel", sizeof(wire::Channel))),
      memory_(os::Mapping::shared(channel_file_, sizeof(wire::Channel))),
      channel_(*reinterpret_cast<wire::Channel*>(memory_.data())),
      requests_(channel_.request_positions, channel_.requests),
      notices_(channel_.notice_positions, channel_.notices) {
  auto [ours, theirs] = os::socket_pair();
  region_socket_ = std::move(ours);
  hand_over(channel_file_, theirs);
  channel_file_.reset();
}

void Link::send(wire::CallId call, const wire::Request& request) {
  requests_.put(call, request);
  flush();
}

void Link::flush() {
  if (requests_.flush() && channel_.worker_naps == 0) channel_.for_worker.ring();
  if (const bool now = requests_.backlog() != 0; now != backlogged_) backlogged_ = now;
}

bool Link::receive(wire::Notice& notice) {
  if (notices_.get(notice)) return true;
  if (notices_.take_writers_wish()) channel_.for_worker.ring();
  return false;
}

void Link::resynchronise() {
  requests_.republish();
  notices_.republish();
  channel_.for_worker.wake_sleepers();
}

Link::Position Link::position() const {
  return {channel_.notice_positions.written, backlogged_ ? channel_.request_positions.read.load() : 0,
          announcements_};
}

void Link::end_nap() {
  if (channel_.worker_naps != 0) channel_.for_worker.ring();
}

// The nap is ended only once the doorbell shows this sleeper. Otherwise the worker might begin the next.
template <typename Condition>
void Link::sleep_for_worker(const Condition& changed, os::Timeout timeout) {
  channel_.for_client.sleep_unless(
      [&] {
        end_nap();
        return changed();
      },
      timeout);
}

void Link::sleep_past(const Position& before, os::Timeout timeout) {
  const auto changed = [&] { return position() != before; };
  const bool may_spin = !os::program_fills_cores();
  if (const std::uint32_t flag = may_spin ? 0 : 1; channel_.must_not_spin != flag)
    channel_.must_not_spin = flag;
  // On full cores the worker may have been put on this one, so each turn of the spin offers it.
  if (!may_spin)
    return sleep_for_worker([&] { return spinner_.spin_until(changed, std::this_thread::yield); }, timeout);
  end_nap();
  if (!spinner_.spin_until(changed)) sleep_for_worker(changed, timeout);
}

void Link::announce() {
  ++announcements_;
  channel_.for_client.ring();
}

void Link::sleep_until_interrupted(std::uint32_t interrupts_before, const Position* position_before,
                                   os::Timeout timeout) {
  const auto interrupted = [&] { return interrupts() != interrupts_before; };
  if (position_before == nullptr) {
    channel_.urgent.sleep_unless(interrupted, timeout);
  } else {
    sleep_for_worker([&] { return interrupted() || position() != *position_before; }, timeout);
  }
}

void Link::interrupt() {
  ++interrupts_;
  announce();
  channel_.urgent.ring();
}

void Link::interrupt_all() {
  interrupt();
  channel_.for_client.wake_sleepers();
  channel_.urgent.wake_sleepers();
}

}  // namespace bulkhead::transport
