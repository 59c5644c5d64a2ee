#include "os/parallel_copy.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <system_error>

#include <mutex>
#include "os/doorbell.h"
#include "os/mutex.h"
#include "os/thread.h"

namespace bulkhead::os {
namespace {

constexpr std::size_t kSmallestShare = std::size_t{256} << 10;
constexpr int kMostCopiers = 8;

using CopyFunction = void (*)(char* to, const char* from, std::size_t bytes);

void copy_all(char* to, const char* from, std::size_t bytes) { std::memcpy(to, from, bytes); }

void copy_differences(char* to, const char* from, std::size_t bytes) {
  constexpr std::size_t kSmallestPage = 4096;
  for (std::size_t done = 0, piece = 0; done < bytes; done += piece) {
    piece =
        std::min(bytes - done, kSmallestPage - reinterpret_cast<std::uintptr_t>(to + done) % kSmallestPage);
    if (std::memcmp(to + done, from + done, piece) != 0) std::memcpy(to + done, from + done, piece);
  }
}

// Threads that help with one copy at a time.
class CopyThreads {
 public:
  // False if the team is busy with another thread's copy.
  bool copy(CopyFunction function, char* to, const char* from, std::size_t bytes) {
    if (!one_copy_.try_lock()) return false;
    const MutexLock turn(one_copy_, std::adopt_lock);
    std::call_once(helpers_started_, [this] { start_helpers(); });
    function_ = function;
    to_ = to;
    from_ = from;
    bytes_ = bytes;
    share_ = std::max(kSmallestShare, bytes / (std::size_t{2} * kMostCopiers)) & ~std::size_t{4095};
    const auto shares = static_cast<long>((bytes + share_ - 1) / share_);
    unfinished_ = shares;
    unclaimed_ = shares;
    work_.ring();
    take_shares();
    const auto finished = [this] { return unfinished_ == 0; };
    if (leader_spinner_.spin_until(finished)) return true;
    while (!finished()) done_.sleep_unless(finished, std::nullopt);
    return true;
  }

 private:
  void start_helpers() {
    try {
      for (int i = 1; i < std::min(usable_cores(), kMostCopiers); ++i) {
        start_thread("bulkhead-copy", [this] { help(); });
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): a smaller team is only slower.
    }
  }

  [[noreturn]] void help() {
    Spinner spinner;
    const auto has_work = [this] { return unclaimed_ > 0; };
    while (true) {
      take_shares();
      if (!spinner.spin_until(has_work)) work_.sleep_unless(has_work, std::nullopt);
    }
  }

  void take_shares() {
    for (long left = unclaimed_; left > 0; left = unclaimed_) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      const std::size_t start = (left - 1) * share_;
      function_(to_ + start, from_ + start, std::min(share_, bytes_ - start));
      if (--unfinished_ == 0) done_.ring();
    }
  }

  Mutex one_copy_;
  std::once_flag helpers_started_;
  CopyFunction function_ = nullptr;
  char* to_ = nullptr;
  const char* from_ = nullptr;
  std::size_t bytes_ = 0;
  std::size_t share_ = 0;
  std::atomic<long> unclaimed_{0};
  std::atomic<long> unfinished_{0};
  Doorbell work_;
  Doorbell done_;
  Spinner leader_spinner_;
};

void copy_with(CopyFunction function, char* to, const char* from, std::size_t bytes) {
  if (bytes >= 4 * kSmallestShare && per_process<CopyThreads>().copy(function, to, from, bytes)) return;
  if (bytes != 0) function(to, from, bytes);
}

}  // namespace

void parallel_copy(char* to, const char* from, std::size_t bytes) { copy_with(copy_all, to, from, bytes); }

void parallel_update(char* to, const char* from, std::size_t bytes) {
  copy_with(copy_differences, to, from, bytes);
}

}  // namespace bulkhead::os
