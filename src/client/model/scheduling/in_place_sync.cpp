// The part of InPlace that pushes, pulls and lends, and decides when.

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/available_memory.h"
#include "base/os/clock.h"
#include "base/os/toggles.h"
#include "base/report/trace.h"
#include "base/settings/settings.h"
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/memory.h"
#include "client/model/replay/replayer.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/host_hazards.h"
#include "client/model/scheduling/in_place.h"
#include "client/model/scheduling/loan.h"
#include "client/model/scheduling/mirror.h"
#include "client/model/scheduling/transfer.h"

namespace bulkhead::model {
namespace {

// A loan takes about as long as this many pushes and pulls.
constexpr unsigned kUsesPerLoan = 4;
// More are pulled, to keep the search for overlaps short.
constexpr std::size_t kMostStale = 64;

// A mirror has its base, the device's copy and the journal's.
bool is_too_large_to_mirror(std::size_t size) {
  constexpr std::size_t kAlwaysFits = std::size_t{64} << 20;
  constexpr std::size_t kMemoryPerByte = 8;
  return size > kAlwaysFits && size > os::available_memory() / kMemoryPerByte;
}

}  // namespace

// Counts its lifetime as time spent on mirrors. Time long past is forgotten, so that a program which is idle
// for an hour does not then pay for minutes.
class InPlace::Timed {
 public:
  explicit Timed(InPlace& owner) : owner_(owner) {
    if (start_ - owner.spent_since_ < kFreeMirrorTime * kTimePerMirrorTime || owner.is_too_slow()) return;
    owner.spent_since_ = start_;
    owner.time_spent_ = {};
  }
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;
  ~Timed() { owner_.time_spent_ += os::Clock::now() - start_; }

 private:
  InPlace& owner_;
  os::Clock::time_point start_ = os::Clock::now();
};

bool InPlace::Area::can_sync_beside_others() const { return is_idle() && is_within_reach(*root); }

bool InPlace::Use::host_has_changes() const {
  bool has_changes = false;
  area->while_in_place([&] {
    has_changes = std::ranges::any_of(area->mirrors,
                                      [&](const Mirror& mirror) { return mirror.host_has_changes(range); });
  });
  return has_changes;
}

bool InPlace::is_stale_beside(std::string_view host, const Area* except) const {
  return std::ranges::any_of(stale_, [&](const Stale& stale) {
    return stale.area != except && intersect(stale.area->host_range(), host);
  });
}

bool InPlace::is_too_slow() const {
  return time_spent_ > kFreeMirrorTime && time_spent_ * kTimePerMirrorTime > os::Clock::now() - spent_since_;
}

bool InPlace::must_give_up_svm() const {
  return !svm_.empty() && is_too_slow() && !settings::current().copy_back;
}

bool InPlace::wants_loan(const Area& area) const {
  if (area.kind != Area::Kind::kHostPointer || area.state == Area::State::kLent || area.was_refused_loan)
    return false;
  const bool pays = area.state == Area::State::kUnprimed && is_too_large_to_mirror(area.box.bytes());
  return (pays || (area.uses >= kUsesPerLoan && is_too_slow())) && may_lend(*area.root) &&
         os::is_on("lend-pages");
}

bool InPlace::needs_quiet(const Use& use) const {
  const Area& area = *use.area;
  if (is_stale_beside(area.host_range(), &area)) return true;
  if (area.state == Area::State::kStorage) return false;
  // A kernel in flight may be writing to a host pointer that came from a map of shared memory.
  const bool is_storage_of_another =
      area.kind == Area::Kind::kHostPointer &&
      compartment_.binding().connection()->memory().region_holding(area.host.first, 1) != nullptr;
  const bool waits_for_loan =
      wants_loan(area) && (area.state == Area::State::kUnprimed || find_listener() == nullptr);
  return is_storage_of_another || waits_for_loan || (area.lent && !area.lent->is_intact()) ||
         hazards_.may_be_written(area.host_range()) || !area.while_in_place([] {});
}

bool InPlace::make_ready_beside_others(const Use& use, Mirror::Device& device) {
  Area& area = *use.area;
  if (needs_quiet(use)) return false;
  if (area.is_idle() && area.stale.empty()) {
    // A running kernel may be waiting for the program, and then the context does not become quiet.
    if (shares_pages()) try_to_reach(area);
    if (area.can_sync_beside_others()) {
      push(use, device);
      return true;
    }
  }
  const Timed timed(*this);
  return area.state != Area::State::kUnprimed && !use.host_has_changes();
}

bool InPlace::prepare_beside_others(const Command& command) {
  find_uses(command);
  const Transfer* const transfer = command.desc().transfer.get();
  if (transfer != nullptr && is_stale_beside(transfer->range_to_wait_for(), nullptr)) return false;
  if (command.desc().on_complete && has_stale()) return false;
  if (uses_.empty()) return true;
  if (stale_.size() > kMostStale || must_give_up_svm()) return false;
  Replayer replayer(*compartment_.binding().connection());
  Mirror::Device device{replayer, queue_, recorder_};
  return std::ranges::all_of(uses_, [&](const Use& use) { return make_ready_beside_others(use, device); });
}

void InPlace::prime(Area& area, Mirror::Device& device) {
  const report::Span span("bulkhead", "mirror", area.box.bytes());
  const bool is_storage = area.kind == Area::Kind::kWindow && compartment_.shares_host_memory() &&
                          area.root->storage() != nullptr &&
                          area.root->storage() + area.range().start == area.host.first;
  if (is_storage) {
    if (may_go_unjournalled(*area.root) || !separate_from_view(*area.root, device))
      return move(area, Area::State::kStorage);
    // The journal has yet to get what the program has written through any of them.
    for (auto& [key, each] : areas_of(area.root->id())) each.device_is_base = false;
  }
  Mirror mirror(area.root, area.box, area.host);
  mirror.prime(device, area.device_is_base);
  area.mirrors.push_back(std::move(mirror));
  move(area, Area::State::kMirrored);
}

void InPlace::try_to_lend(Area& area, Mirror::Device& device) {
  move(area, Area::State::kUnprimed);
  area.lent = lend(*area.root, device);
  area.was_refused_loan = area.lent == nullptr;
  if (!area.lent) return;
  move(area, Area::State::kLent);
  const state::ByteRange pages = whole_pages_of(*area.root);
  for (const state::ByteRange edge :
       {state::ByteRange{0, pages.start}, state::ByteRange{pages.end(), area.box.bytes() - pages.end()}}) {
    if (edge.size == 0) continue;
    const TransferBox box = TransferBox::of_buffer(true, area.root->id(), edge.start, edge.size);
    area.mirrors.emplace_back(area.root, box, HostRows::packed(area.host.first + edge.start, box))
        .prime(device, false);
  }
}

void InPlace::make_ready(const Use& use, Mirror::Device& device) {
  Area& area = *use.area;
  if (area.lent && !area.lent->is_intact()) {
    move(area, Area::State::kUnprimed);
    area.root->rehouse(nullptr, 0);
  }
  if (wants_loan(area)) try_to_lend(area, device);
  push(use, device);
}

// The host must have all of the area's bytes.
void InPlace::try_to_reach(Area& area) {
  // Waiting for Clang is slower than waiting for a quiet context, unless that may never come.
  if (compartment_.verdicts().has_unjudged_kernel() && find_listener() != nullptr)
    compartment_.verdicts().settle(*compartment_.binding().connection());
  if (area.was_refused_reach || !may_bring_within_reach(*area.root)) return;
  area.was_refused_reach = !bring_within_reach(*area.root);
  if (!area.was_refused_reach) move(area, Area::State::kUnprimed);
}

void InPlace::push(const Use& use, Mirror::Device& device) {
  Area& area = *use.area;
  if (area.state == Area::State::kUnprimed) return prime(area, device);
  const Timed timed(*this);
  for (Mirror& mirror : area.mirrors) mirror.push(use.range, device);
}

void InPlace::prepare(const Command& command) {
  find_uses(command);
  if (uses_.empty()) return;
  Replayer replayer(*compartment_.binding().connection());
  Mirror::Device device{replayer, queue_, recorder_};
  std::vector<state::Id> moved;
  for (const Use& use : uses_) {
    const Area& area = *use.area;
    if (!area.while_in_place([&] { make_ready(use, device); })) moved.push_back(area.root->id());
  }
  const bool gives_up_svm = must_give_up_svm();
  if (moved.empty() && !gives_up_svm) return;
  for (const state::Id root : moved) forget(root);
  if (gives_up_svm) give_up_svm();
  find_uses(command);
}

bool InPlace::can_pull_beside_others() const {
  return std::ranges::any_of(stale_, &Area::can_sync_beside_others, &Stale::area);
}

bool InPlace::owes_results() const {
  return std::ranges::any_of(stale_, [](const Stale& stale) {
    return stale.area->kind != Area::Kind::kHostPointer || stale.area->is_owed;
  });
}

void InPlace::pull(bool is_quiet) {
  const auto now = std::ranges::partition(
      stale_, [&](const Stale& stale) { return !is_quiet && !stale.area->can_sync_beside_others(); });
  {
    const Timed timed(*this);
    Replayer replayer(*compartment_.binding().connection());
    Mirror::Device device{replayer, queue_, recorder_};
    for (const Stale& stale : now) {
      Area& area = *stale.area;
      area.while_in_place([&] {
        for (const state::ByteRange& range : area.stale.within(area.range())) {
          for (Mirror& mirror : area.mirrors) mirror.pull(range, device);
        }
      });
      area.stale = {};
      area.is_owed = false;
    }
  }
  for (const Stale& stale : now) stale.area->is_listed_as_stale = false;
  const std::vector<Stale> pulled(now.begin(), now.end());  // Its objects may go with it.
  stale_.erase(now.begin(), now.end());
}

}  // namespace bulkhead::model
