#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "base/os/mutex.h"
#include "client/recovery/spill_file.h"

namespace bulkhead::recovery {

// Packs blobs into shared files on disk, since a process may have only so many mappings. A file has slots of
// one size, which are used again, so a long-lived blob holds only its own slot. Any thread may use it.
class SpillSlabs : public std::enable_shared_from_this<SpillSlabs> {
 public:
  static constexpr std::size_t kLargestFile = std::size_t{16} << 20;

  // Throws as SpillFile does.
  std::shared_ptr<char> take(std::size_t size, SpillFile::Reason reason);

 private:
  struct Slab {
    std::shared_ptr<char> file;
    std::size_t slots = 0;
    std::vector<char*> free;
  };
  struct SizeClass {
    std::list<Slab> slabs;  // Those with a free slot come first.
    std::size_t slots = 0;
  };

  void give_back(SizeClass& kind, std::list<Slab>::iterator slab, char* slot);

  os::Mutex mutex_;
  std::map<std::size_t, SizeClass> by_size_ GUARDED_BY(mutex_);
};

}  // namespace bulkhead::recovery
