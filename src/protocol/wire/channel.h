#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/os/doorbell.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/ring.h"
#include "protocol/wire/spare_offers.h"

namespace bulkhead::wire {

// Identifies this build's messages. The client passes it as the worker's first argument, and a worker that
// has another exits before its Hello. Those two conventions must hold in every version.
extern const char* const kProtocol;

constexpr int kExitOtherVersion = 3;
constexpr int kExitOutOfDescriptors = 124;

// Labels of the messages on a worker's control socket.
constexpr char kChannelLabel = 'c';  // A Channel's memory, then its socket for regions.
constexpr char kHoldLabel = 'h';     // Descriptors to keep open until the worker ends.
constexpr char kOutputLabel = 'o';   // The ends from which the worker's own stdout and stderr are read.
constexpr char kRegionLabel = 'r';   // On a channel's socket, ahead of AttachRegion.

// What a dying worker's signal handler leaves behind.
struct CrashNote {
  static constexpr std::uint32_t kYes = 0x6F757473;  // No value that a stray write is likely to leave.
  std::atomic<std::uint32_t> sent_from_outside{0};
  std::atomic<std::uint32_t> in_driver_call{0};    // The crashing thread was in a call that runs no kernel.
  std::atomic<std::uint32_t> in_foreign_build{0};  // It was building for another session.
  std::atomic<CallId> in_build{CallId::kNone};     // The build that the crashing thread was running.
  // What an abort means on this driver. It counts only while `explains_abort` is kYes.
  std::atomic<std::uint32_t> explains_abort{0};
  std::array<char, 256> abort_explanation{};
};

// The shared memory between a client and one session of a worker. All zeros is its initial state.
struct Channel {
  alignas(128) os::Doorbell for_worker;
  alignas(128) os::Doorbell for_client;  // Rung after every notice.
  // Rung, and counted, for what must be seen even while no thread of the program waits.
  alignas(128) os::Doorbell urgent;
  std::atomic<std::uint32_t> urgent_rings{0};
  CrashNote crash;

  alignas(128) std::atomic<std::uint32_t> must_not_spin{0};  // The program has no core to spare.
  std::atomic<std::uint32_t> worker_naps{0};  // It will look for requests soon, without being woken.
  alignas(128) SpareOffers spares;

  RingPositions request_positions;
  RingPositions notice_positions;
  std::array<char, std::size_t{512} << 10> requests;
  std::array<char, std::size_t{256} << 10> notices;
};

}  // namespace bulkhead::wire
