#include "client/recovery/spill_slabs.h"

#include <algorithm>
#include <cstddef>
#include <list>
#include <memory>
#include <utility>

#include "base/os/mutex.h"
#include "client/recovery/spill_file.h"

namespace bulkhead::recovery {

std::shared_ptr<char> SpillSlabs::take(std::size_t size, SpillFile::Reason reason) {
  os::MutexLock lock(mutex_);
  SizeClass& kind = by_size_[size];
  if (kind.slabs.empty() || kind.slabs.front().free.empty()) {
    // Each doubles the room for its size, and is large enough to be worth the making of a file.
    constexpr std::size_t kSmallestFile = std::size_t{256} << 10;
    const std::size_t slots =
        std::clamp(std::max(kind.slots, kSmallestFile / size), 1UL, kLargestFile / size);
    Slab made{SpillFile::map(slots * size, reason), slots};
    for (std::size_t slot = slots; slot-- != 0;) made.free.push_back(made.file.get() + slot * size);
    kind.slabs.push_front(std::move(made));
    kind.slots += slots;
  }
  const auto slab = kind.slabs.begin();
  char* const slot = slab->free.back();
  slab->free.pop_back();
  if (slab->free.empty()) kind.slabs.splice(kind.slabs.end(), kind.slabs, slab);
  lock.unlock();
  return {slot, [self = shared_from_this(), &kind, slab](char* gone) { self->give_back(kind, slab, gone); }};
}

void SpillSlabs::give_back(SizeClass& kind, std::list<Slab>::iterator slab, char* slot) {
  const os::MutexLock lock(mutex_);
  slab->free.push_back(slot);
  kind.slabs.splice(kind.slabs.begin(), kind.slabs, slab);
  if (slab->free.size() < slab->slots) return;
  kind.slots -= slab->slots;
  kind.slabs.erase(slab);
}

}  // namespace bulkhead::recovery
