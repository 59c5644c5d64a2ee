#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>
#include "base/drivers/profile.h"
#include "base/state/blob.h"
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "client/model/base/digest.h"
#include "client/model/base/ref.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/memory.h"
#include "client/model/replay/step.h"
#include "client/model/scheduling/recorder.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/staging.h"
#include "protocol/wire/operations.h"

namespace bulkhead::model {

// Moves a box of bytes between the device and the program's memory, by the cheapest route that the connection
// allows. It is a state machine: the Dispatcher calls next(), and does what that returns. The route is chosen
// in start(), and so again if the transfer starts over on another worker.
class Transfer {
 public:
  // What to move, and for which kind of call.
  struct Description {
    enum class Purpose : std::uint8_t { kCopy, kMap, kUnmap };
    TransferBox box;
    HostRows host;
    Ref<Memory> memory;  // Null for SVM.
    Purpose purpose = Purpose::kCopy;
    cl_map_flags map_flags = 0;
    // Nothing needs to move: both sides are the same memory, or InPlace keeps them alike.
    bool is_moot = false;
  };

  // What the Dispatcher must do next for the transfer.
  struct Action {
    enum class Kind : std::uint8_t { kSend, kCopy, kMarkSent, kWaitForWorker, kWaitForStaging, kDone };
    Kind kind = Kind::kDone;
    wire::Operation operation;  // For kSend.
    bool is_last = false;       // For kSend: later commands may follow it. If none is, kMarkSent says when.
    std::size_t bytes = 0;      // For kCopy.
  };

  explicit Transfer(Description description) : what_(std::move(description)) {}

  const Description& description() const { return what_; }
  bool to_host() const { return what_.box.to_host; }
  std::size_t bytes() const { return what_.box.bytes(); }
  const TransferBox& box() const { return what_.box; }
  // The range of host memory that it reads or writes; empty if it moves nothing.
  std::string_view host_range() const;
  // The host memory that earlier reads must have filled, and the journal hashed, before this transfer starts.
  // An unmap that moves nothing still gives its window, because later kernels may change those bytes.
  std::string_view range_to_wait_for() const;
  // Whether host_range() lies in the memory behind the object's CL_MEM_USE_HOST_PTR.
  bool uses_host_pointer_of(const Memory& root) const;
  // Whether programs count on the driver not reading the source after the call has returned.
  bool must_take_source_at_once(const drivers::Profile& profile, bool waits_for_user_event) const;
  // Copies a write's source now, so that the program may reuse that memory. Call it before start().
  void copy_source();
  // Whether the transfer is too large to copy during a call that should return at once.
  bool is_heavy() const;

  void start(const drivers::Profile& profile, Recorder& recorder, supervisor::Connection& connection);
  // Returns the next action. After kCopy it returns the same action until copy() and copied() have been
  // called.
  Action next(supervisor::Connection& connection);
  // Does the copy that next() asked for. Needs no lock.
  void copy();
  void copied();
  // Notes that the oldest submission in flight has ended.
  void submission_ended() { ++ended_; }
  // Gives back the staging memory and forgets all progress, so that the transfer can start again.
  void stop();
  // Whether later commands may be sent.
  bool is_all_sent() const { return phase_ >= Phase::kAllSent; }
  // Whether next() has said kDone.
  bool is_done() const { return phase_ == Phase::kDone; }

  // Call this once the transfer is done. It completes the digest of what a read has delivered.
  void finish_recording(Recorder& recorder);
  const std::optional<Digest>& digest() const { return digest_; }
  // The recorded data, if the transfer has written a whole buffer. Otherwise null.
  std::shared_ptr<const state::Blob> whole_contents() const {
    return writes_whole_buffer() ? recorded_ : nullptr;
  }
  std::optional<Step> as_step(state::Id queue) const;

 private:
  enum class Route : std::uint8_t {
    kNothing,  // No bytes move, as for a map that discards, or the unmap of a read-only map.
    kMapping,  // The program's pointer is the buffer's own storage.
    kDirect,   // The program's pointer is in shared memory, so the driver can use it.
    kInPlace,  // The buffer's storage is shared memory on the host: map, copy here, unmap.
    kStaged,   // Through staging blocks, a few at a time.
  };

  enum class Phase : std::uint8_t {
    kSending,
    // The device works on a write while the journal gets the rest of its data. Later commands wait for that,
    // because they may change the source.
    kRecording,
    kAllSent,
    kDone,
  };
  // The work that next() has last asked copy() to do.
  enum class HostWork : std::uint8_t {
    kNoneYet,
    kFaultIn,  // Fault in the pages that a read will fill.
    kRecord,   // Copy the rest of a write for the journal.
    kCopy,     // Copy copy_part_, and hash it if it was read.
    kCopied,   // copy_part_ is copied: a write can send it, and a read can give its block back.
    kNone,
  };
  // A part of the box, and the staging block that it travels in, unless the route is direct.
  struct SentPart {
    TransferBox::Part part;
    supervisor::Staging::Block block;
  };

  bool moves_bytes() const;
  bool writes_whole_buffer() const;
  Route choose_route(const drivers::Profile& profile, supervisor::Connection& connection);
  Action choose_next(supervisor::Connection& connection);
  Action only(wire::Operation operation);
  bool take_copied();
  Action next_in_place();
  bool should_fault_in() const;
  Action next_in_parts(supervisor::Connection& connection);
  Action ask_to_copy(state::ByteRange part, char* packed);
  bool has_unrecorded() const { return recorded_ && !to_host() && recorded_bytes_ < bytes(); }
  bool records_with_copy() const;
  void deliver();
  void copy_and_record() const;
  void record_rest() const;
  Digest::Access access() const;

  Description what_;
  std::shared_ptr<state::Blob> recorded_;  // The data that it moved, for the journal.
  std::size_t recorded_bytes_ = 0;         // How much of a write's data is in recorded_ so far.
  bool hashes_parts_ = false;              // A large read is hashed as it arrives, into the next two.
  std::vector<state::ByteRange> hashed_ranges_;
  std::optional<RangeHash> hash_;
  std::optional<Digest> digest_;
  bool is_delivered_ = true;  // False for the map of a Java array that the garbage collector has moved.
  std::unique_ptr<state::Blob> source_copy_;

  Route route_ = Route::kNothing;
  std::shared_ptr<supervisor::Region> region_;
  std::size_t sent_ = 0;
  std::size_t ended_ = 0;  // Submissions that have ended and have not been dealt with.
  std::size_t next_byte_ = 0;
  std::list<SentPart> parts_;  // The parts in flight, and for a write also the part being filled.
  Phase phase_ = Phase::kSending;
  HostWork host_work_ = HostWork::kNoneYet;
  state::ByteRange copy_part_;
  char* copy_packed_ = nullptr;
};

}  // namespace bulkhead::model
