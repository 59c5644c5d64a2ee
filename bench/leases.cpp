// Taking and dropping a lease on a free device, against the floor: one bare file lock.

#include <fcntl.h>
#include <sys/file.h>

#include "base/settings/settings.h"
#include "cases.h"
#include "lease/lease.h"

namespace bulkhead::bench {
namespace {

void free_lease() {
  const lease::Request request{.candidates = {lease::new_owner()}, .owner = lease::new_owner()};
  record("free",
         median_seconds([&] { lease::acquire(lease::Folder(settings::current().lease_dir), request); }));
}

void bare_lock() {
  record("free", median_seconds([] {
           const os::Fd file =
               os::Fd::checked(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "opening a file to lock");
           flock(file.get(), LOCK_SH);
         }));
}

}  // namespace

std::vector<Case> lease_cases() { return {{"lease", free_lease, Group::kQuick, {}, bare_lock}}; }

}  // namespace bulkhead::bench
