#include "base/os/forked_view.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <list>
#include <vector>

#include "base/os/available_memory.h"
#include "base/os/fd.h"
#include "base/os/mapping.h"
#include "base/os/mutex.h"
#include "base/os/own_memory.h"
#include "base/os/thread.h"

namespace bulkhead::os {
namespace {

// Copies of less than this are made without asking whether there is room.
constexpr std::size_t kAlwaysAffordable = std::size_t{64} << 20;

// Lists the process's ForkedView ranges, and has the fork handlers that give a child its view of each.
struct ForkedViews {
  using Range = ForkedView::Range;

  static ForkedViews& instance() {
    // These handlers are registered after those of Fd, so before a fork they run first, and may still read
    // files.
    static auto* const views = [] {
      pthread_atfork([] { instance().copy_before_fork(); }, [] { instance().discard_in_parent(); },
                     [] { instance().install_in_child(); });
      return new ForkedViews;
    }();
    return *views;
  }

  struct Copy {
    char* first;
    std::size_t size;
    void* bytes = nullptr;
  };

  void copy_before_fork() NO_THREAD_SAFETY_ANALYSIS {
    mutex.lock();
    for (const Range& range : ranges) {
      if (range.kind == ForkedView::Kind::kCopy) copies.push_back({range.first, range.size});
      if (range.kind != ForkedView::Kind::kCopyOfFile) continue;
      for (const MappedArea& area : mapped_areas(range.first, range.size)) {
        if (area.inode == range.inode && area.is_readable) copies.push_back({area.first, area.size});
      }
    }
    std::size_t wanted = 0;
    for (const Copy& copy : copies) wanted += copy.size;
    bool all_copied = wanted <= kAlwaysAffordable || wanted <= available_memory() / 2;
    for (Copy& copy : copies) {
      if (!all_copied) break;
      void* const bytes =
          mmap(nullptr, copy.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      all_copied = bytes != MAP_FAILED;
      if (all_copied) copy.bytes = std::memcpy(bytes, copy.first, copy.size);
    }
    if (all_copied) return;
    write_all(
        STDERR_FILENO,
        "bulkhead: there is no memory to copy mapped buffers for a forked child; it can only read them, and "
        "sees them change\n");
  }

  void discard_in_parent() NO_THREAD_SAFETY_ANALYSIS {
    for (const Copy& copy : copies) {
      if (copy.bytes != nullptr) munmap(copy.bytes, copy.size);
    }
    copies.clear();
    mutex.unlock();
  }

  void install_in_child() NO_THREAD_SAFETY_ANALYSIS {
    for (const Range& range : ranges) {
      if (range.kind == ForkedView::Kind::kReadOnly) mprotect(range.first, range.size, PROT_READ);
    }
    for (const Copy& copy : copies) {
      copy.bytes == nullptr
          ? void(mprotect(copy.first, copy.size, PROT_READ))
          : void(mremap(copy.bytes, copy.size, copy.size, MREMAP_MAYMOVE | MREMAP_FIXED, copy.first));
    }
    copies.clear();
    ranges.clear();
    mutex.unlock();
  }

  Mutex mutex;
  std::list<Range> ranges GUARDED_BY(mutex);
  std::vector<Copy> copies GUARDED_BY(mutex);  // Only during a fork.
};

}  // namespace

ForkedView::ForkedView(Kind kind, char* first, std::size_t size, std::uint64_t inode) {
  const std::size_t page = page_size();
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(first) % page;
  const Range range{first - lead, (lead + size + page - 1) / page * page, kind, inode};
  ForkedViews& views = ForkedViews::instance();
  const MutexLock lock(views.mutex);
  range_ = views.ranges.insert(views.ranges.end(), range);
  if (kind == Kind::kReadOnly) madvise(range.first, range.size, MADV_DOFORK);
}

ForkedView::~ForkedView() {
  if (generation_ != fork_generation()) return;
  ForkedViews& views = ForkedViews::instance();
  const MutexLock lock(views.mutex);
  if (range_->kind == Kind::kReadOnly) madvise(range_->first, range_->size, MADV_DONTFORK);
  views.ranges.erase(range_);
}

}  // namespace bulkhead::os
