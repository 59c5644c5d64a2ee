#include "client/inspection/access_history.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>
#include "base/report/host_stack.h"
#include "client/inspection/footprint.h"
#include "client/inspection/happens_before.h"

namespace bulkhead::inspection {
namespace {

constexpr std::size_t kMostAccessesPerSpace = 64;

bool may_conflict(const Touch& one, const Touch& other) {
  const auto may_write = [](const Touch& touch) {
    return touch.access().is_write || touch.access().argument;
  };
  return one.command != other.command && (may_write(one) || may_write(other)) &&
         one.access().range.overlaps(other.access().range);
}

}  // namespace

void AccessHistory::add(const std::shared_ptr<const Footprint>& command, const VectorClock& clock,
                        ChainPosition position, const HappensBefore& order, std::vector<Suspect>& suspects) {
  if (command->is_void) return;
  for (Touch touch{command}; touch.index < command->accesses.size(); ++touch.index) {
    Space& space = spaces_[touch.access().space];
    follow_maps(space, touch, suspects);
    // The program has stopped reading by the time that it unmaps.
    if (command->mapping == Footprint::Mapping::kUnmap && !touch.access().is_write) continue;
    std::erase_if(space.entries, [&](const Entry& entry) { return order.host().covers(entry.position); });
    for (const Entry& entry : space.entries) {
      if (!clock.covers(entry.position) && may_conflict(touch, entry.touch))
        suspects.push_back({touch, entry.touch, false, order.polled().covers(entry.position)});
    }
    remember(space, {touch, position});
  }
}

void AccessHistory::follow_maps(Space& space, const Touch& touch, std::vector<Suspect>& suspects) {
  std::erase_if(space.maps, [](const Touch& map) { return map.command->is_void; });
  if (touch.command->mapping == Footprint::Mapping::kNone) {
    for (const Touch& map : space.maps) {
      if (may_conflict(touch, map)) suspects.push_back({touch, map, true});
    }
  } else if (touch.command->mapping == Footprint::Mapping::kMap) {
    if (space.maps.size() == kMostAccessesPerSpace) space.maps.erase(space.maps.begin());
    space.maps.push_back(touch);
  } else {
    const auto map = std::ranges::find_if(space.maps, [&](const Touch& each) {
      return each.access().range == touch.access().range && each.access().is_write == touch.access().is_write;
    });
    if (map != space.maps.end()) space.maps.erase(map);
  }
}

// A loop's earlier rounds go first, so that they do not push out the one write before the loop.
void AccessHistory::remember(Space& space, Entry entry) {
  if (space.entries.size() == kMostAccessesPerSpace) {
    const auto repeated = std::ranges::find(
        space.entries, entry.touch.command->stack,
        [](const Entry& each) -> const report::HostStack& { return each.touch.command->stack; });
    space.entries.erase(repeated != space.entries.end() ? repeated : space.entries.begin());
  }
  space.entries.push_back(std::move(entry));
}

}  // namespace bulkhead::inspection
