#pragma once

#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string_view>
#include <vector>

#include "base/os/clock.h"
#include "base/os/lent_pages.h"
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "client/model/base/digest.h"
#include "client/model/base/ref.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/memory.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/command_graph.h"
#include "client/model/scheduling/host_hazards.h"
#include "client/model/scheduling/mirror.h"
#include "client/model/scheduling/recorder.h"
#include "client/model/scheduling/transfer.h"

namespace bulkhead::model {

// Makes kernels appear to work in the program's own memory, although the driver is in another process. On a
// CPU or an integrated GPU, a bare driver does work in the memory behind CL_MEM_USE_HOST_PTR, an open map, or
// SVM, and programs rely on that.
//
// Such memory is mirrored. The host's changes are pushed before a command that uses it starts, and the
// device's are pulled before the program can learn that the command has ended. Both need a quiet context,
// unless the buffer is idle and in shared memory. When they take too long, its pages are lent to the worker.
class InPlace {
 public:
  InPlace(Compartment& compartment, Recorder& recorder, const CommandGraph& graph,
          const HostHazards& hazards);

  // These two may let go of the lock. The first is for a new object with CL_MEM_USE_HOST_PTR.
  void add(Memory& root);
  void add_svm(char* first, std::size_t size);
  void forget(state::Id root);
  void forget_svm(const void* first);
  void leave_worker();
  // The context is lost, so nothing will be pulled.
  void give_up();

  // Adapts a transfer that is about to be enqueued. It may let go of the lock.
  void adapt(Transfer::Description& transfer);
  bool covers(const Memory& root) const;
  // Whether commands may change that host memory.
  bool overlaps(std::string_view host) const;

  // These three throw as Replayer does. The first pulls all if the context is quiet, and else what it can.
  void pull(bool is_quiet);
  // In a quiet context, after pull().
  void prepare(const Command& command);
  // While other commands are in flight. False if this one must wait for some of them.
  bool prepare_beside_others(const Command& command);
  // Call it once the command is prepared. True if it may leave something to pull.
  bool note_start(const Command& command);
  void note_end(const Command& command, bool has_run);
  // Says so if the program's signals may not reach a running kernel. Call it now and then while there is
  // work.
  void report_signals(bool waits_for_quiet);
  bool has_stale() const { return !stale_.empty(); }
  bool can_pull_beside_others() const;
  // Whether the host may lack what a finished command has written.
  bool owes_results() const;
  bool is_empty() const { return areas_.empty() && svm_.empty(); }
  bool is_on() const { return is_on_; }

 private:
  // One piece of host memory that kernels appear to work in, and how it is kept in step with the device.
  struct Area {
    enum class Kind : std::uint8_t { kHostPointer, kWindow, kSvm };
    enum class State : std::uint8_t {
      kUnprimed,  // No command has used it on this worker.
      kMirrored,
      kLent,     // But for its partial pages, which are mirrored.
      kStorage,  // A window that is the buffer's own storage.
    };

    Kind kind;
    Memory* root;  // Null for SVM.
    TransferBox box;
    HostRows host;
    bool device_is_base = false;  // See Mirror::prime().
    State state = State::kUnprimed;
    std::vector<Mirror> mirrors;
    std::unique_ptr<os::LentPages> lent;
    state::ByteRanges stale;              // What started commands may have written.
    std::optional<Digest> as_mapped;      // Of a window for reading.
    unsigned maps = 1;                    // A window that is mapped again stays one area.
    std::vector<const Command*> opening;  // Those of them that are in flight.
    unsigned uses = 0;
    int users = 0;         // Of a host pointer: the commands that have started, and not finished.
    bool is_owed = false;  // Of a host pointer: one that wrote it has finished since the last pull.
    bool is_listed_as_stale = false;
    bool was_refused_loan = false;
    bool was_refused_reach = false;

    std::string_view host_range() const { return {host.first, host.span(box)}; }
    state::ByteRange range() const;
    // Runs `use`, unless it is a Java array which may have moved.
    bool while_in_place(const std::function<void()>& use) const;
    bool is_unseen() const { return state == State::kLent || state == State::kStorage; }
    bool is_idle() const { return kind == Kind::kHostPointer && users == 0; }
    bool can_sync_beside_others() const;
  };

  // Orders the areas. A root's host pointer comes first. Its windows follow by size class, so that those
  // which meet a range can be found among thousands.
  struct AreaKey {
    state::Id root;
    int size_class = 0;  // A window is smaller than 2 to this power.
    std::size_t start = 0;
    auto operator<=>(const AreaKey&) const = default;
  };
  using Areas = std::multimap<AreaKey, Area>;

  // The part of an area that a command is about to use.
  struct Use {
    Area* area;
    state::ByteRange range;
    bool writes;

    std::string_view host_range() const;
    bool host_has_changes() const;
  };

  // An area whose device side may have changes that the host lacks.
  struct Stale {
    Area* area;
    Ref<Memory> root;  // It must be pulled before the program hears that it has gone.
  };

  // A started command's use of a root that has a host pointer.
  struct User {
    state::Id root;
    bool writes;
  };

  class Timed;

  // Mirrors are too slow once they have taken this long, and a 50th of the time.
  static constexpr std::chrono::milliseconds kFreeMirrorTime{100};
  static constexpr int kTimePerMirrorTime = 50;

  static bool intersect(std::string_view a, std::string_view b);
  static std::optional<Area> window_of(const Transfer::Description& mapping);
  static AreaKey key_of(const Area& window);
  std::ranges::subrange<Areas::iterator> areas_of(state::Id root);
  Areas::iterator find_window(const std::optional<Area>& like);
  void close_window(Areas::iterator window, const Command* map);
  void find_uses(const Command& command);
  void find_uses_of(const CommandDesc& desc, Memory& memory, bool writes);
  bool needs_quiet(const Use& use) const;
  bool is_stale_beside(std::string_view host, const Area* except) const;
  bool is_too_slow() const;
  bool must_give_up_svm() const;
  bool wants_loan(const Area& area) const;
  void make_ready(const Use& use, Mirror::Device& device);
  bool make_ready_beside_others(const Use& use, Mirror::Device& device);
  void try_to_reach(Area& area);
  void push(const Use& use, Mirror::Device& device);
  void prime(Area& area, Mirror::Device& device);
  void try_to_lend(Area& area, Mirror::Device& device);
  void move(Area& area, Area::State to);
  void follow_window(const Command& command);
  bool shares_pages() const;
  // A launch in flight that can hear the program, and so may not end until the program goes on.
  const Command* find_listener() const;
  void report_aliases(const CommandDesc& launch) const;
  void give_up_svm();
  void remove(Areas::iterator area);

  Compartment& compartment_;
  Recorder& recorder_;
  const CommandGraph& graph_;
  const HostHazards& hazards_;
  const bool is_on_;
  state::Id queue_ = state::Id::kNone;
  Areas areas_;
  std::map<const void*, Area> svm_;
  // Windows whose map is in flight, by that command.
  std::map<const Command*, Areas::iterator> opening_;
  std::multimap<const Command*, User> users_;
  std::vector<Stale> stale_;
  std::vector<Use> uses_;  // Of the command that is about to start.
  int unseen_ = 0;         // Areas that the program can change without the journal's knowing.
  os::Clock::duration time_spent_{};
  os::Clock::time_point spent_since_;
  os::Clock::time_point next_look_for_signals_;
};

}  // namespace bulkhead::model
