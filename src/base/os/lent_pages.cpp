#include "base/os/lent_pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <filesystem>
#include <ios>
#include <sstream>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "base/os/fd.h"
#include "base/os/forked_view.h"
#include "base/os/mapping.h"
#include "base/os/own_memory.h"
#include "base/os/parallel_copy.h"
#include "base/os/read.h"
#include "base/os/socket.h"
#include "base/os/thread.h"

namespace bulkhead::os {
namespace {

// Each takes a descriptor and a locked page.
constexpr int kMostLoans = 128;
std::atomic<int> loans{0};

// A network card or another device goes on using the pages that it has pinned.
bool has_pinned_pages() {
  std::istringstream status(read_file("/proc/self/status"));
  for (std::string name, value; status >> name && std::getline(status, value);) {
    if (name == "VmPin:" && std::stoull(value) != 0) return true;
    if (name == "VmLck:" && std::stoull(value) * 1024 > loans * page_size()) return true;
  }
  return false;
}

// Has each page be the process's own, with a write that changes nothing, whatever other threads do.
[[gnu::no_sanitize("address", "thread")]] void claim_pages(char* first, std::size_t size) {
  const std::size_t page = page_size();
  for (std::size_t at = 0; at < size; at += page) __atomic_fetch_or(first + at, 0, __ATOMIC_RELAXED);
}

// This link is far quicker to read than the list of areas.
bool is_one_shared_area(const char* first, const char* end) {
  std::ostringstream link;
  link << "/proc/self/map_files/" << std::hex << reinterpret_cast<std::uintptr_t>(first) << '-'
       << reinterpret_cast<std::uintptr_t>(end);
  std::error_code error;
  return std::filesystem::read_symlink(link.str(), error).native().starts_with("/memfd:bulkhead");
}

}  // namespace

bool LentPages::can_lend(const char* first, std::size_t size) {
  std::size_t suitable = 0;
  for (const MappedArea& area : mapped_areas(first, size)) {
    if (area.is_writable && area.is_private && area.name != "[stack]" &&
        area.name.find("hugepage") == std::string::npos)
      suitable += area.size;
  }
  return size != 0 && suitable == size && loans < kMostLoans && !has_pinned_pages();
}

LentPages::LentPages(char* first, std::size_t size, Fd file, std::size_t offset)
    : first_(first), size_(size), file_(std::move(file)), offset_(offset) {
  struct stat status {};
  if (fstat(file_.get(), &status) != 0) throw_errno("lending memory");
  // The program may grow its mapping with mremap, even after the loan, and pages past the file's end crash.
  grow_to_limit(file_);
  inode_ = status.st_ino;
  forked_view_.emplace(ForkedView::Kind::kCopyOfFile, first, size, inode_);
  try {
    lend();
    // MADV_DONTNEED would leave these pages their bytes, and allocators would hand them out as zeros. A
    // locked page makes that call fail, which they allow for.
    if (mlock2(first, page_size(), MLOCK_ONFAULT) != 0) throw_errno("lending memory");
  } catch (const std::exception&) {
    take_back();
    throw;
  }
  ++loans;
}

// A pipe holds on to the old pages, so that a write which lands in them at the last moment is still found.
void LentPages::lend() {
  constexpr int kWantedPartBytes = 256 << 10;
  const auto [out, in] = make_pipe("lending memory");
  fcntl(in.get(), F_SETPIPE_SZ, kWantedPartBytes);
  std::vector<char> copied(kWantedPartBytes);
  std::vector<char> old_bytes(kWantedPartBytes);
  CarefulAccess access;
  for (std::size_t at = 0; at < size_;) {
    const iovec wanted{first_ + at, std::min(old_bytes.size(), size_ - at)};
    claim_pages(first_ + at, wanted.iov_len);
    const ssize_t piped = vmsplice(in.get(), &wanted, 1, SPLICE_F_NONBLOCK);
    const ssize_t held = piped > 0 ? piped : static_cast<ssize_t>(wanted.iov_len);
    const auto offset = static_cast<off_t>(offset_ + at);
    access.read(copied.data(), first_ + at, old_bytes.data(), held);
    // The file is new, so memory that the program has only reserved need take none of it.
    const bool is_unused = is_zeros({copied.data(), static_cast<std::size_t>(held)});
    if (!is_unused && pwrite(file_.get(), copied.data(), held, offset) != held) throw_errno("lending memory");
    // Sandboxes forbid that call. A last look then finds all but a write in the next few microseconds.
    if (piped <= 0) access.read(old_bytes.data(), first_ + at, copied.data(), held);
    if (mmap(first_ + at, held, PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_FIXED | (is_unused ? 0 : MAP_POPULATE), file_.get(), offset) == MAP_FAILED ||
        (piped > 0 && read(out.get(), old_bytes.data(), held) != held))
      throw_errno("lending memory");
    if (std::memcmp(old_bytes.data(), copied.data(), held) != 0) {
      met_writer_ = true;
      access.write_changes(first_ + at, copied.data(), old_bytes.data(), held);
    }
    at += held;
  }
}

LentPages::~LentPages() {
  if (generation_ != fork_generation()) return;
  take_back();
  --loans;
}

// A private mapping of the same file changes no byte at any moment. Once the file is empty, a page that an
// allocator discards comes back as zeros, which allocators count on.
void LentPages::take_back() noexcept try {
  constexpr std::size_t kPartBytes = std::size_t{16} << 20;
  const auto discard = [this](std::size_t offset, std::size_t bytes) {
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
              static_cast<off_t>(bytes));
  };
  for (const MappedArea& area : mapped_areas(first_, size_)) {
    if (area.inode != inode_ || area.is_private) continue;
    for (std::size_t at = 0; at < area.size; at += kPartBytes) {
      char* const part = area.first + at;
      const auto bytes = static_cast<off_t>(std::min(kPartBytes, area.size - at));
      const auto offset = static_cast<off_t>(offset_ + (part - first_));
      const auto is_unused = [&] {
        const off_t data = lseek(file_.get(), offset, SEEK_DATA);
        return data >= offset + bytes || (data < 0 && errno == ENXIO);
      };
      if (mmap(part, bytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_FIXED | (is_unused() ? 0 : MAP_POPULATE), file_.get(), offset) == MAP_FAILED)
        return;
      if (is_unused()) continue;  // Asked again, since a thread may just have written there.
      claim_pages(part, bytes);
      discard(offset, bytes);
    }
    if (!area.is_writable) mprotect(area.first, area.size, area.is_readable ? PROT_READ : PROT_NONE);
  }
  discard(offset_ + size_, page_size());  // A mapping that grows would show it.
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the pages stay shared, with their bytes.
}

bool LentPages::is_intact() const {
  char* const unlocked = first_ + page_size();
  if (is_one_shared_area(first_, unlocked) && is_one_shared_area(unlocked, first_ + size_)) return true;
  std::size_t ours = 0;
  for (const MappedArea& area : mapped_areas(first_, size_)) ours += area.inode == inode_ ? area.size : 0;
  return ours == size_;
}

}  // namespace bulkhead::os
