#include "client/model/scheduling/in_place.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <ranges>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/settings/settings.h"
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "client/model/base/digest.h"
#include "client/model/base/ref.h"
#include "client/model/base/transfer_box.h"
#include "client/model/binding/binding.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/context.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/queue.h"
#include "client/model/objects/verdicts.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/command_graph.h"
#include "client/model/scheduling/host_hazards.h"
#include "client/model/scheduling/recorder.h"
#include "client/model/scheduling/transfer.h"
#include "protocol/wire/operations.h"

namespace bulkhead::model {
namespace {

using TransferPurpose = Transfer::Description::Purpose;

}  // namespace

bool InPlace::intersect(std::string_view a, std::string_view b) {
  return !a.empty() && !b.empty() && std::less()(a.data(), b.data() + b.size()) &&
         std::less()(b.data(), a.data() + a.size());
}

bool InPlace::Area::while_in_place(const std::function<void()>& use) const {
  return kind == Kind::kHostPointer ? root->while_host_pointer_holds(use) : (use(), true);
}

state::ByteRange InPlace::Area::range() const {
  if (box.is_linear()) return {box.device.origin[0], box.bytes()};
  return root != nullptr ? root->range_in_root() : state::ByteRange{0, box.bytes()};
}

InPlace::InPlace(Compartment& compartment, Recorder& recorder, const CommandGraph& graph,
                 const HostHazards& hazards)
    : compartment_(compartment),
      recorder_(recorder),
      graph_(graph),
      hazards_(hazards),
      is_on_(compartment.shares_host_memory() || settings::current().copy_back) {}

void InPlace::add(Memory& root) {
  queue_ = compartment_.context().own_queue().id();
  areas_.emplace(AreaKey{root.id()},
                 Area{Area::Kind::kHostPointer, &root, root.whole(true), root.host_rows(), root.is_used()});
  root.note_use();
}

void InPlace::add_svm(char* first, std::size_t size) {
  if (!is_on_) return;
  queue_ = compartment_.context().own_queue().id();
  const TransferBox box = TransferBox::of_svm(true, first, size);
  svm_.emplace(first, Area{Area::Kind::kSvm, nullptr, box, HostRows::packed(first, box)});
}

void InPlace::remove(Areas::iterator area) {
  uses_.clear();
  for (const Command* map : area->second.opening) opening_.erase(map);
  move(area->second, Area::State::kUnprimed);
  // Dropping the last reference to the root would come back here, so that waits until the area has gone.
  const auto stale =
      area->second.is_listed_as_stale ? std::ranges::find(stale_, &area->second, &Stale::area) : stale_.end();
  const Ref<Memory> root = stale != stale_.end() ? stale->root : Ref<Memory>();
  if (stale != stale_.end()) stale_.erase(stale);
  areas_.erase(area);
}

std::ranges::subrange<InPlace::Areas::iterator> InPlace::areas_of(state::Id root) {
  return {areas_.lower_bound({root}), areas_.lower_bound({root, std::numeric_limits<int>::max()})};
}

// `map` is the command that was opening it, or null.
void InPlace::close_window(Areas::iterator window, const Command* map) {
  opening_.erase(map);
  std::erase(window->second.opening, map);
  if (--window->second.maps == 0) remove(window);
}

void InPlace::forget(state::Id root) {
  for (auto areas = areas_of(root); !areas.empty(); areas = areas_of(root)) remove(areas.begin());
}

void InPlace::forget_svm(const void* first) {
  const auto found = svm_.find(first);
  if (found == svm_.end()) return;
  std::erase_if(stale_, [&](const Stale& stale) { return stale.area == &found->second; });
  uses_.clear();
  svm_.erase(found);
}

// A mirror is as good on the next worker, which gets the same bytes. Shared pages are not.
void InPlace::leave_worker() {
  // Their maps start again.
  while (!opening_.empty()) close_window(opening_.begin()->second, opening_.begin()->first);
  for (auto& [id, area] : areas_) {
    if (area.is_unseen()) move(area, Area::State::kUnprimed);
  }
}

void InPlace::give_up() {
  const std::vector<Stale> lost = std::exchange(stale_, {});  // Its objects may go with it.
}

// The one function that changes an area's state.
void InPlace::move(Area& area, Area::State to) {
  const bool was_unseen = area.is_unseen();
  area.state = to;
  if (to == Area::State::kUnprimed) {
    area.mirrors.clear();
    area.lent.reset();
    area.device_is_base = false;
  }
  if (was_unseen == area.is_unseen()) return;
  area.root->note_written();  // No copy of it is right any more.
  if (was_unseen && --unseen_ == 0) recorder_.end_lapse();
  if (!was_unseen && ++unseen_ == 1) recorder_.begin_lapse();
}

bool InPlace::covers(const Memory& root) const { return areas_.contains({root.id()}); }

bool InPlace::overlaps(std::string_view host) const {
  const auto holds = [&](const auto& entry) { return intersect(entry.second.host_range(), host); };
  return std::ranges::any_of(areas_, holds) || std::ranges::any_of(svm_, holds);
}

// Nothing if the map needs no area of its own.
std::optional<InPlace::Area> InPlace::window_of(const Transfer::Description& mapping) {
  Memory& memory = *mapping.memory;
  Memory& root = memory.root();
  if (root.holds_on_host(mapping.host.first) || (!mapping.box.is_linear() && &memory != &root))
    return std::nullopt;
  TransferBox box = mapping.box.to_host ? mapping.box : mapping.box.reversed();
  if (box.is_linear()) box.device = {root.id(), {memory.range_in_root().start + box.device.origin[0]}};
  return Area{Area::Kind::kWindow, &root, box, mapping.host, true};
}

InPlace::AreaKey InPlace::key_of(const Area& window) {
  const state::ByteRange range = window.range();
  return {window.root->id(), static_cast<int>(std::bit_width(range.size | 1U)), range.start};
}

InPlace::Areas::iterator InPlace::find_window(const std::optional<Area>& like) {
  if (!like) return areas_.end();
  const auto [first, last] = areas_.equal_range(key_of(*like));
  const auto found = std::find_if(first, last, [&](const auto& each) {
    return each.second.host.first == like->host.first && each.second.box.extent == like->box.extent;
  });
  return found != last ? found : areas_.end();
}

void InPlace::adapt(Transfer::Description& transfer) {
  const Memory* const memory = transfer.memory.get();
  const bool is_mapping = transfer.purpose != TransferPurpose::kCopy;
  if (is_mapping && compartment_.context().svm().is_shared(transfer.host.first)) transfer.is_moot = true;
  if (is_mapping && is_on_ && transfer.map_flags == CL_MAP_WRITE_INVALIDATE_REGION)
    transfer.map_flags = CL_MAP_WRITE;  // In place, what the program does not write stays as it was.
  if (memory == nullptr) return;
  const Memory& root = memory->root();
  if (root.description().java_array) {
    if (is_mapping && root.holds_on_host(transfer.host.first))
      transfer.is_moot = !root.description().java_array->is_in_place();
  } else if (transfer.memory->root().upload() == Memory::Upload::kDue) {
    transfer.is_moot = is_mapping;
  } else if (covers(root)) {
    transfer.is_moot =
        is_mapping || (transfer.box.is_linear() && transfer.host.first == memory->description().host_pointer +
                                                                              transfer.box.device.origin[0]);
  }
  if (transfer.purpose == TransferPurpose::kUnmap && transfer.map_flags == CL_MAP_READ) {
    // In place, what the program writes there counts too. Once a command has used it, its mirror sees to
    // that.
    const auto window = find_window(window_of(transfer));
    const Area* const area = window != areas_.end() ? &window->second : nullptr;
    if (area != nullptr && area->state == Area::State::kUnprimed && area->as_mapped &&
        hash_of(area->box, area->host, area->as_mapped->ranges) != area->as_mapped->hash)
      transfer.map_flags = CL_MAP_WRITE;
  }
  if (is_mapping && is_on_) queue_ = compartment_.context().own_queue().id();
}

void InPlace::find_uses_of(const CommandDesc& desc, Memory& memory, bool writes) {
  const Transfer* const transfer = desc.transfer.get();
  state::ByteRange range = memory.range_in_root();
  if (transfer != nullptr && transfer->box().is_linear()) {
    range = {range.start + transfer->box().device.origin[0], transfer->bytes()};
  } else if (const auto part = writes ? desc.written_range() : std::nullopt) {
    range = {range.start + part->start, part->size};
  }
  // A map and an unmap move a window's bytes themselves, unless a mirror has taken that over.
  const bool is_mapping = transfer != nullptr && transfer->description().purpose != TransferPurpose::kCopy;
  const state::Id root = memory.root().id();
  for (auto each = areas_.lower_bound({root}); each != areas_.end() && each->first.root == root;) {
    const int size_class = each->first.size_class;
    const std::size_t reach =
        size_class == 0 ? range.start : std::min(range.start, std::size_t{1} << size_class);
    if (each->first.start < range.start - reach || each->first.start >= range.end()) {
      each = areas_.lower_bound(each->first.start < range.start - reach
                                    ? AreaKey{root, size_class, range.start - reach}
                                    : AreaKey{root, size_class + 1});
      continue;
    }
    Area& area = (each++)->second;
    const bool is_apart = range.start >= area.range().end() || area.range().start >= range.end();
    const bool is_left_to_mapping = is_mapping && area.kind == Area::Kind::kWindow &&
                                    area.state != Area::State::kMirrored &&
                                    (!transfer->to_host() || memory.storage() != nullptr);
    if (!is_apart && !is_left_to_mapping) uses_.push_back({&area, range, writes});
  }
}

void InPlace::find_uses(const Command& command) {
  uses_.clear();
  const CommandDesc& desc = command.desc();
  const Transfer* const transfer = desc.transfer.get();
  if (transfer != nullptr ? transfer->description().is_moot
                          : std::holds_alternative<wire::Marker>(desc.operation))
    return;
  for (const Ref<Memory>& memory : desc.writes) find_uses_of(desc, *memory, desc.may_write(*memory));
  for (const Ref<Memory>& memory : desc.reads) find_uses_of(desc, *memory, false);
  if (desc.kernel && uses_.size() > 1) report_aliases(desc);
  // Pointers in memory can lead a kernel to any SVM, and in a tied context perhaps to any buffer.
  const bool writes = transfer == nullptr || !transfer->to_host();
  for (auto& [first, area] : svm_) uses_.push_back({&area, area.range(), writes});
  const Binding& binding = compartment_.binding();
  if (!desc.kernel || binding.tied_because().empty()) return;
  const Verdicts& verdicts = compartment_.verdicts();
  if (!binding.may_hold_addresses() && !verdicts.has_unjudged_kernel() && !verdicts.has_unread_kernel())
    return;
  for (auto& [id, area] : areas_) {
    if (area.state != Area::State::kUnprimed) uses_.push_back({&area, area.range(), true});
  }
}

void InPlace::follow_window(const Command& command) {
  const Transfer::Description& what = command.desc().transfer->description();
  std::optional<Area> area = window_of(what);
  if (!area) return;
  auto window = find_window(area);
  if (what.purpose == TransferPurpose::kUnmap) {
    if (window == areas_.end()) return;
    const std::vector<const Command*>& opening = window->second.opening;
    return close_window(window, opening.empty() ? nullptr : opening.back());
  }
  if (window != areas_.end()) {
    ++window->second.maps;
  } else {
    const AreaKey key = key_of(*area);
    window = areas_.emplace(key, std::move(*area));
  }
  window->second.opening.push_back(&command);
  opening_[&command] = window;
}

bool InPlace::note_start(const Command& command) {
  bool leaves_stale = false;
  for (const auto& [area, range, writes] : uses_) {
    ++area->uses;
    if (area->kind == Area::Kind::kHostPointer) {
      ++area->users;
      users_.emplace(&command, User{area->root->id(), writes});
    }
    if (!writes || area->state == Area::State::kStorage) continue;
    if (!area->is_listed_as_stale) stale_.push_back({area, area->root});
    area->is_listed_as_stale = true;
    area->stale.add(area->box.is_linear() ? range : area->range());
    leaves_stale = true;
  }
  uses_.clear();
  const Transfer* const transfer = command.desc().transfer.get();
  if (transfer != nullptr && transfer->description().memory &&
      transfer->description().purpose != TransferPurpose::kCopy)
    follow_window(command);
  return leaves_stale;
}

void InPlace::note_end(const Command& command, bool has_run) {
  while (const auto user = users_.extract(&command)) {
    const auto found = areas_.find({user.mapped().root});
    if (found == areas_.end()) continue;
    --found->second.users;
    found->second.is_owed |= user.mapped().writes;
  }
  const auto opening = opening_.find(&command);
  if (opening == opening_.end()) return;
  const auto window = opening->second;
  if (!has_run) return close_window(window, &command);
  opening_.erase(opening);
  Area& area = window->second;
  std::erase(area.opening, &command);
  const Transfer& map = *command.desc().transfer;
  if (map.description().map_flags != CL_MAP_READ) return;
  area.as_mapped = map.digest();
  // Writes to the buffer's own storage arrive by themselves, and only a journal has to hear of them.
  if (area.as_mapped || area.root->storage() != nullptr) return;
  const std::vector<state::ByteRange> all{{0, area.box.bytes()}};
  area.as_mapped = Digest{all, hash_of(area.box, area.host, all)};
}

}  // namespace bulkhead::model
