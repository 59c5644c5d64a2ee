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
// allows. The route is chosen when it starts, and again if it has to start over on another worker.
class Transfer {
 public:
  struct Description {
    enum class Purpose : std::uint8_t { kCopy, kMap, kUnmap };
    TransferBox box;
    HostRows host;
    Ref<Memory> memory;  // Null for SVM.
    Purpose purpose = Purpose::kCopy;
    cl_map_flags map_flags = 0;
    bool is_moot = false;  // Its two sides are the same memory, or are kept alike, so it moves nothing.
  };

  // What the scheduler must do next.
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
  // The range that earlier reads must have delivered, and had hashed, before it starts. For an unmap that
  // moves nothing that is still its window, which later kernels may change.
  std::string_view range_to_wait_for() const;
  // Whether that range lies in the memory behind the object's CL_MEM_USE_HOST_PTR.
  bool uses_host_pointer_of(const Memory& root) const;
  // Whether programs count on the driver not reading the source after the call has returned.
  bool must_take_source_at_once(const drivers::Profile& profile, bool waits_for_user_event) const;
  // Makes it write from a copy of its source as that is now. It must not have started.
  void copy_source();
  // Whether the bytes that it copies on the host are too many for a call that should return at once.
  bool is_heavy() const;

  void start(const drivers::Profile& profile, Recorder& recorder, supervisor::Connection& connection);
  // Asking again after kCopy, without copy() and copied(), gives the same action.
  Action next(supervisor::Connection& connection);
  // Does the copy that next() asked for. Needs no lock.
  void copy();
  void copied();
  // The oldest submission that was sent has ended.
  void submission_ended() { ++ended_; }
  // Gives back its staging memory.
  void stop();
  // Whether next() has given its last kSend.
  bool is_all_sent() const { return phase_ != Phase::kSending; }
  // Whether next() has said kDone.
  bool is_done() const { return phase_ == Phase::kDone; }

  // For one that is done: hashes what a read has delivered, and tells the recorder what its work has cost.
  void finish_recording(const drivers::Profile& profile, Recorder& recorder);
  const std::optional<Digest>& digest() const { return digest_; }
  // The recorded data, if it has written all of a buffer.
  std::shared_ptr<const state::Blob> whole_contents() const;
  std::optional<Step> as_step(state::Id queue) const;

 private:
  enum class Route : std::uint8_t {
    kNothing,  // A map that discards, or the unmap of one that only read.
    kMapping,  // The program's pointer is the buffer's own storage.
    kDirect,   // The program's pointer is in shared memory, so the driver can use it.
    kInPlace,  // The buffer's storage is shared memory on the host: map, copy here, unmap.
    kStaged,   // Through staging blocks, a few at a time.
  };

  enum class Phase : std::uint8_t { kSending, kAllSent, kDone };
  // What it has asked the host to do.
  enum class HostWork : std::uint8_t {
    kNoneYet,
    kFaultIn,  // The pages that a read will fill.
    kCopy,     // Of copy_part_.
    kCopied,   // That part is ready to be sent, or to be given back.
    kNone,
  };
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
  // With null, the copy is for the journal alone.
  Action ask_to_copy(const TransferBox::Part& part, char* packed);
  bool is_recording() const { return recorded_ && !to_host() && recorded_bytes_ < bytes(); }
  void deliver();
  void copy_and_record() const;
  void record_read(Recorder& recorder);
  Digest::Access access() const;

  Description what_;
  std::shared_ptr<state::Blob> recorded_;  // The data that it moved, for the journal.
  std::size_t recorded_bytes_ = 0;         // How much of a write's is there.
  os::Clock::duration host_time_{};        // In copies and hashes,
  os::Clock::duration journal_time_{};     // and the journal's part of that.
  std::optional<Digest> digest_;
  bool is_delivered_ = true;  // Not if it was to map a Java array, and that has moved.
  std::unique_ptr<state::Blob> source_copy_;

  Route route_ = Route::kNothing;
  std::shared_ptr<supervisor::Region> region_;
  std::size_t part_limit_ = 0;
  std::size_t sent_ = 0;
  std::size_t ended_ = 0;  // Submissions that have ended and have not been dealt with.
  std::size_t next_byte_ = 0;
  std::list<StagedPart> parts_;  // With the worker, and for a write, the one being filled.
  Phase phase_ = Phase::kSending;
  HostWork host_work_ = HostWork::kNoneYet;
  TransferBox::Part copy_part_;
  char* copy_packed_ = nullptr;
};

}  // namespace bulkhead::model
