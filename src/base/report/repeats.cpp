#include "base/report/repeats.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/frame.h"
#include "base/report/host_stack.h"

namespace bulkhead::report {
namespace {

// A loop that builds one source again and again must not flood the terminal.
constexpr std::size_t kMostReportedBuilds = 10;

// What this process has said so far.
struct Said {
  // Many stacks lead to one site, and finding the site is slow.
  const std::string& site(const HostStack& stack) REQUIRES(mutex) {
    const auto [entry, is_new] = sites.try_emplace(stack);
    if (is_new) entry->second = site_of(stack.frames());
    return entry->second;
  }

  os::Mutex mutex;
  std::set<std::string> subjects GUARDED_BY(mutex);
  std::map<HostStack, std::string> sites GUARDED_BY(mutex);
  std::map<std::tuple<std::string, std::string, std::string>, std::set<std::uint64_t>> builds_by_bug
      GUARDED_BY(mutex);
  std::atomic<std::uint32_t> fresh_starts{0};
};

}  // namespace

bool is_first_time(const std::string& subject) {
  auto& said = os::per_process<Said>();
  const os::MutexLock lock(said.mutex);
  return said.subjects.insert(subject).second;
}

bool is_news(const std::string& subject, const Occasion& occasion) {
  auto& said = os::per_process<Said>();
  const os::MutexLock lock(said.mutex);
  std::set<std::uint64_t>& builds =
      said.builds_by_bug[{subject, said.site(occasion.stack), said.site(occasion.other_stack)}];
  return builds.size() < kMostReportedBuilds && builds.insert(occasion.build).second;
}

void start_afresh() {
  auto& said = os::per_process<Said>();
  const os::MutexLock lock(said.mutex);
  said.builds_by_bug.clear();
  said.sites.clear();
  ++said.fresh_starts;
}

std::uint32_t fresh_starts() { return os::per_process<Said>().fresh_starts; }

}  // namespace bulkhead::report
