#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include "base/drivers/profile.h"
#include "base/os/clock.h"
#include "base/state/blob.h"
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
    enum class Kind : std::uint8_t { kSend, kCopy, kWaitForWorker, kWaitForStaging, kDone };
    Kind kind = Kind::kDone;
    wire::Operation operation;  // For kSend.
    bool is_last = false;       // For kSend.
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
  // Whether next() has given its last kSend.
  bool is_all_sent() const { return phase_ != Phase::kSending; }
  // Whether next() has said kDone.
  bool is_done() const { return phase_ == Phase::kDone; }

  // Call this once the transfer is done. It hashes what a read has delivered, and charges the recorder for
  // the time that journalling took.
  void finish_recording(const drivers::Profile& profile, Recorder& recorder);
  const std::optional<Digest>& digest() const { return digest_; }
  // The recorded data, if the transfer has written a whole buffer. Otherwise null.
  std::shared_ptr<const state::Blob> whole_contents() const;
  std::optional<Step> as_step(state::Id queue) const;

 private:
  enum class Route : std::uint8_t {
    kNothing,  // No bytes move, as for a map that discards, or the unmap of a read-only map.
    kMapping,  // The program's pointer is the buffer's own storage.
    kDirect,   // The program's pointer is in shared memory, so the driver can use it.
    kInPlace,  // The buffer's storage is shared memory on the host: map, copy here, unmap.
    kStaged,   // Through staging blocks, a few at a time.
  };

  enum class Phase : std::uint8_t { kSending, kAllSent, kDone };
  // The work that next() has last asked copy() to do.
  enum class HostWork : std::uint8_t {
    kNoneYet,
    kFaultIn,  // Fault in the pages that a read will fill.
    kCopy,     // Copy copy_part_.
    kCopied,   // copy_part_ is copied: a write can send it, and a read can give its block back.
    kNone,
  };
  // A part of the box, and the staging block that it travels in.
  struct StagedPart {
    TransferBox::Part part;
    supervisor::Staging::Block block;
  };

  bool moves_bytes() const;
  Route choose_route(const drivers::Profile& profile, supervisor::Connection& connection);
  Action choose_next(supervisor::Connection& connection);
  Action only(wire::Operation operation);
  bool take_copied();
  Action next_in_place();
  bool should_fault_in() const;
  Action next_staged(supervisor::Connection& connection);
  // If `packed` is null, the bytes are copied only for the journal.
  Action ask_to_copy(const TransferBox::Part& part, char* packed);
  bool is_recording() const { return recorded_ && !to_host() && recorded_bytes_ < bytes(); }
  void deliver();
  void copy_and_record() const;
  void record_read(Recorder& recorder);
  Digest::Access access() const;

  Description what_;
  std::shared_ptr<state::Blob> recorded_;  // The data that it moved, for the journal.
  std::size_t recorded_bytes_ = 0;         // How much of a write's data is in recorded_ so far.
  os::Clock::duration host_time_{};        // The time spent on copies and hashes.
  os::Clock::duration journal_time_{};     // The part of host_time_ that was for the journal.
  std::optional<Digest> digest_;
  bool is_delivered_ = true;  // False for the map of a Java array that the garbage collector has moved.
  std::unique_ptr<state::Blob> source_copy_;

  Route route_ = Route::kNothing;
  std::shared_ptr<supervisor::Region> region_;
  std::size_t part_limit_ = 0;
  std::size_t sent_ = 0;
  std::size_t ended_ = 0;  // Submissions that have ended and have not been dealt with.
  std::size_t next_byte_ = 0;
  std::list<StagedPart> parts_;  // The parts in flight, and for a write also the part being filled.
  Phase phase_ = Phase::kSending;
  HostWork host_work_ = HostWork::kNoneYet;
  TransferBox::Part copy_part_;
  char* copy_packed_ = nullptr;
};

}  // namespace bulkhead::model
