#include "base/os/privilege.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <ios>
#include <iterator>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

#include "base/os/fd.h"
#include "base/os/hidden_child.h"
#include "base/os/mutex.h"
#include "base/os/read.h"
#include "base/os/thread.h"

namespace bulkhead::os {
namespace {

constexpr std::uint64_t kMayChangeIds = 1U << CAP_SETUID | 1U << CAP_SETGID;

// A process's user and group ids.
struct Ids {
  std::array<id_t, 3> users{};  // Real, effective and saved.
  std::array<id_t, 3> groups{};
  std::vector<gid_t> other_groups;
  bool operator==(const Ids&) const = default;
};

// A process's ids and capabilities, as its status file in /proc gives them.
struct Privilege {
  explicit Privilege(const std::string& status) {
    std::istringstream(status_field(status, "Uid")) >> ids.users[0] >> ids.users[1] >> ids.users[2];
    std::istringstream(status_field(status, "Gid")) >> ids.groups[0] >> ids.groups[1] >> ids.groups[2];
    std::istringstream others(status_field(status, "Groups"));
    ids.other_groups.assign(std::istream_iterator<gid_t>(others), {});
    std::istringstream(status_field(status, "CapPrm")) >> std::hex >> permitted;
    std::istringstream(status_field(status, "CapEff")) >> std::hex >> effective;
  }

  bool can_shrink() const {
    return permitted != 0 || std::ranges::count(ids.users, ids.users[0]) != 3 ||
           std::ranges::count(ids.groups, ids.groups[0]) != 3;
  }

  Ids ids;
  std::uint64_t permitted = 0;
  std::uint64_t effective = 0;
};

std::string status_in(const Fd& folder) {
  const Fd file(openat(folder.get(), "status", O_RDONLY | O_CLOEXEC));
  return read_to_end(file.get(), std::size_t{1} << 20).value_or("");
}

// Its nearest ancestor that is not ours. /proc may number processes otherwise than getppid() does.
Fd programs_folder() {
  std::string status = read_file("/proc/self/status");
  while (true) {
    const std::string parent = status_field(status, "PPid");
    Fd folder(open(("/proc/" + parent).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    status = status_in(folder);
    if (!HiddenChild::stands_between(status_field(status, "Name"))) return folder;
  }
}

// Linux shows it only to those who may trace the program.
void follow_root(const Fd& program) {
  struct stat theirs {};
  struct stat ours {};
  if (fstatat(program.get(), "root", &theirs, 0) != 0 || stat("/", &ours) != 0 ||
      std::tie(theirs.st_dev, theirs.st_ino) == std::tie(ours.st_dev, ours.st_ino))
    return;
  const Fd root(openat(program.get(), "root", O_PATH | O_CLOEXEC));
  if (fchdir(root.get()) == 0) std::ignore = chroot(".");
}

// The C library passes these calls on to every thread.
bool change_ids(const Ids& from, const Ids& to) {
  std::ignore = seteuid(0);  // The program may have done that between two looks.
  return (from.other_groups == to.other_groups ||
          setgroups(to.other_groups.size(), to.other_groups.data()) == 0) &&
         setresgid(to.groups[0], to.groups[1], to.groups[2]) == 0 &&
         setresuid(to.users[0], to.users[1], to.users[2]) == 0;
}

void limit_capabilities(const Privilege& to) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> halves{};
  syscall(SYS_capget, &header, halves.data());
  // The C library aborts if a change of ids fails on some threads only.
  const std::uint64_t effective = to.effective | (to.ids.users[1] == 0 ? kMayChangeIds : 0);
  for (unsigned shift = 0; __user_cap_data_struct & half : halves) {
    const auto permitted = static_cast<std::uint32_t>(to.permitted >> shift);
    // Or a compiler that root starts would have them all again.
    if ((half.permitted & ~permitted) != 0) prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    half.permitted &= permitted;
    half.inheritable &= permitted;
    half.effective = half.permitted & static_cast<std::uint32_t>(effective >> shift);
    shift += 32;
  }
  syscall(SYS_capset, &header, halves.data());
}

// Makes a worker give up whatever privilege its program has given up: its user, groups, capabilities and root
// folder.
class PrivilegeFollower {
 public:
  bool follow() {
    if (!first_.can_shrink()) return false;
    const MutexLock lock(mutex_);
    const std::string status = status_in(program_);
    // It has ended. Our monitor is about to end us, unless that went while it could not signal our new user.
    if (status.empty()) return getppid() == monitor_;
    const Privilege wanted(status);
    follow_root(program_);
    if (!has_told_monitor_ && is_beyond_monitor(wanted)) {
      HiddenChild::have_monitor_become(wanted.ids.users[0], wanted.ids.groups[0]);
      has_told_monitor_ = true;
    }
    if (wanted.ids != ids_ && !change_ids(ids_, wanted.ids)) _exit(EXIT_FAILURE);
    ids_ = wanted.ids;
    limit_capabilities(wanted);
    HiddenChild::end_with_monitor();
    return wanted.can_shrink();
  }

 private:
  // A monitor keeps the first user, and the right to change it once.
  bool is_beyond_monitor(const Privilege& wanted) const {
    return !wanted.can_shrink() || std::ranges::count(wanted.ids.users, first_.ids.users[0]) == 0 ||
           (first_.permitted & ~wanted.permitted & kMayChangeIds) != 0;
  }

  const Privilege first_{read_file("/proc/self/status")};
  const pid_t monitor_ = getppid();
  const Fd program_ = first_.can_shrink() ? programs_folder() : Fd();
  Mutex mutex_;
  Ids ids_ GUARDED_BY(mutex_) = first_.ids;
  bool has_told_monitor_ GUARDED_BY(mutex_) = false;
};

}  // namespace

bool follow_programs_privilege() { return per_process<PrivilegeFollower>().follow(); }

}  // namespace bulkhead::os
