#pragma once

#include <cstdint>
#include <deque>
#include <functional>

#include <cstddef>
#include <span>
#include <stdexcept>
#include <string_view>
#include <utility>
#include "base/os/clock.h"
#include "base/state/byte_ranges.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/model/base/handle.h"
#include "client/model/base/transfer_box.h"
#include "client/model/replay/step.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/staging.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/operations.h"

namespace bulkhead::model {

// Thrown when a replay does not go as the original run did, or cannot be trusted to.
class Diverged : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Runs steps on a connection that has nothing else in flight. Its members block, and throw WorkerFailed for a
// fault, Error for the driver's refusal, or Diverged.
class Replayer {
 public:
  // `timeout` is for each command.
  explicit Replayer(supervisor::Connection& connection, os::Timeout timeout = {})
      : connection_(connection), timeout_(timeout) {}

  void set_timeout(os::Timeout timeout) { timeout_ = timeout; }

  // Makes launches cheaper, since only the end of each batch of them is watched. The timeout is then for a
  // batch.
  void batch_launches() { batches_launches_ = true; }

  // A command may still be running when these return. A read is left out, since it changes nothing.
  void play(const Step& step);
  enum class Contents : std::uint8_t { kZeros, kToFollow };
  void make(const state::Record& record, Contents contents = Contents::kZeros);
  // Makes all of its objects, with their contents.
  // `between_parts` is told the size of each part of a few megabytes.
  void restore(const state::Context& context, const std::function<void(std::size_t)>& between_parts = {});
  // Waits for all that was played.
  void wait();
  // The same, and releases what the replayer made for itself.
  void finish();

  // Passes the packed bytes to `use`, in parts.
  void read(const TransferBox& box, const std::function<void(std::string_view)>& use,
            state::Id queue = state::Id::kNone);

  // What those ranges of the packed bytes now hash to.
  std::uint64_t hash(const TransferBox& box, std::span<const state::ByteRange> ranges,
                     state::Id queue = state::Id::kNone);

 private:
  using Block = supervisor::Staging::Block;

  void write(const RecordedTransfer& recorded, const std::function<void(std::size_t)>& between_parts = {});
  void enqueue(state::Id queue, wire::Operation operation, Block block = {});
  void wait_for_oldest();
  Block block_for(const TransferBox::Part& part);

  supervisor::Connection& connection_;
  os::Timeout timeout_;
  state::Id own_queue_ = state::Id::kNone;
  state::Id busy_queue_ = state::Id::kNone;
  wire::Ticket last_ = wire::Ticket::kNone;
  bool batches_launches_ = false;
  std::deque<std::pair<wire::Ticket, Block>>
      outstanding_;  // One for each command, with its data if it is a write.
};

}  // namespace bulkhead::model
