#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/os/clock.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "client/model/objects/device.h"
#include "client/model/replay/replayer.h"
#include "client/model/replay/step.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/connection_source.h"
#include "client/verification/tape.h"
#include "protocol/wire/checksum.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"

namespace bulkhead::verification {

// A twin's timeouts add this, since a driver may compile a kernel at its first launch.
inline constexpr std::chrono::seconds kTimeToCompile{30};

// Where a twin runs.
struct Venue {
  supervisor::WorkerKey key;
  bool shares_host_memory = false;
  bool is_reference = false;  // It is one device that is not the context's own, perhaps of another driver.
  bool is_other_driver = false;
  bool is_for_checks = false;  // Nothing that its checks find reaches the user unasked.
};

// A copy of a context on another worker. It takes its worker, makes each object and loads its contents only
// when a step needs them, so a few launches of a large context cost little. Members throw as Replayer does.
class Twin {
 public:
  explicit Twin(Venue venue) : venue_(std::move(venue)) {}

  const Venue& venue() const { return venue_; }
  supervisor::Connection& connection();
  bool has_worker() const { return connection_ != nullptr; }
  // For each batch of commands.
  void set_timeout(os::Clock::duration timeout);

  // Empty without the source.
  std::vector<wire::Parameter> parameters_of(const state::Launch& launch);

  // Keeps what the worker already has of that state.
  void start_from(const state::Context& context);
  // For any step but a launch. After a refusal, the memory that it would have written is spoilt.
  void play(const model::Step& step);
  // Builds its program, if need be.
  void make_kernel(state::Id kernel) { make(kernel); }
  // Makes those of a launch's objects that exist by now. Making one waits for all that was played.
  void make_objects_of(const model::Executed& executed);
  // A reference runs it to its end, and takes no checksums.
  void launch(const model::Executed& executed, const wire::TakeChecksums& outputs);
  // Waits for all that was played.
  wire::Checksums collect();

  bool has(state::Id object) const { return slots_.contains(object); }
  Contents read(state::Id memory);
  void write(state::Id memory, Contents contents);
  // Its contents are unknown, so a step that uses it throws Diverged with that reason.
  void spoil(state::Id memory, const std::string& because);

  // Its whole state, or only what that launch uses.
  state::Context save();
  state::Context save_inputs_of(const state::Launch& launch);

  // Forgets its buffers and images, and keeps its programs. Call start_from() next.
  void release_memory();
  // Waits until the device has its memory back. What has changed since it was saved is spoilt.
  void leave_worker();
  // Lets the pool have its worker, and forgets its state.
  void retire() noexcept;
  // Makes and loads every object.
  void complete();
  // Gives up its worker. Call save() and complete() first.
  std::shared_ptr<supervisor::Connection> hand_over();

 private:
  // What the worker has of an object.
  enum class Presence : std::uint8_t {
    kAbsent,
    kStale,    // It is made, with other contents than it should have.
    kSaved,    // Its contents are those of the `object`.
    kChanged,  // Only the worker has its contents.
  };
  struct Slot {
    state::Object object;
    Presence presence = Presence::kAbsent;
    std::string spoilt_because;
  };

  model::Replayer& replayer();
  void adapt(state::Recipe& recipe) const;
  Slot& root_of(state::Id memory);
  // Makes the object, and loads its contents through that queue.
  void need(state::Id id, state::Id queue = state::Id::kNone);
  void make(state::Id id);
  void release(Slot& slot);
  void note_written(state::Id memory);
  state::Id queue_for(state::Id queue);
  const state::Object& saved(Slot& slot);
  void add_inputs(state::Id id, std::map<state::Id, state::Object>& inputs);
  void lose_contents(Slot& slot);

  Venue venue_;
  os::Timeout timeout_;
  std::shared_ptr<supervisor::Connection> connection_;
  std::optional<model::Replayer> replayer_;
  std::map<state::Id, Slot> slots_;  // Ids rise, so each comes after those that it refers to.
};

// Reads all of a buffer or an image. Throws std::runtime_error if the job has no memory for it.
Contents read_whole(model::Replayer& replayer, const state::Object& memory,
                    state::Id queue = state::Id::kNone);

}  // namespace bulkhead::verification
