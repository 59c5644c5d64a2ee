#include "base/os/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include "base/os/fd.h"
#include "base/os/thread.h"
#include "base/os/toggles.h"

namespace bulkhead::os {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

// Growing a file past this would raise SIGXFSZ in the program.
rlim_t file_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

void require_within_file_limit(std::size_t size) {
  if (size > file_limit()) {
    errno = EFBIG;
    throw_errno("making a file under this 'ulimit -f'");
  }
}

// Gives the advice for the whole pages in a range, and zeroes the rest.
bool zero_by_advice(char* first, std::size_t size, std::initializer_list<int> advice) {
  const auto address = reinterpret_cast<std::uintptr_t>(first);
  const std::size_t lead = std::min(whole_pages(address) - address, size);
  const std::size_t whole = (size - lead) / page_size() * page_size();
  std::memset(first, 0, lead);
  std::memset(first + lead + whole, 0, size - lead - whole);
  int last = 0;
  for (const int each : advice) last = madvise(first + lead, whole, each);
  return last == 0;
}

}  // namespace

std::size_t page_size() { return sysconf(_SC_PAGESIZE); }

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  std::swap(generation_, other.generation_);
  return *this;
}

Mapping::~Mapping() {
  if (data_ != nullptr && generation_ == fork_generation()) munmap(data_, size_);
}

Mapping Mapping::read_only(const Fd& file, std::size_t size) {
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (data == MAP_FAILED) throw_errno("mapping a file");
  return {data, size};
}

Mapping Mapping::shared(const Fd& file, std::size_t size) {
  void* data = mmap(nullptr, size, kReadWrite, MAP_SHARED, file.get(), 0);
  if (data == MAP_FAILED) throw_errno("mapping shared memory");
  madvise(data, size, MADV_DONTFORK);
  return {data, size};
}

Mapping Mapping::shared_between(std::size_t margin, const Fd& file, std::size_t size) {
  Mapping whole = anonymous(margin + size + margin);
  if (mmap(whole.data() + margin, size, kReadWrite, MAP_SHARED | MAP_FIXED, file.get(), 0) == MAP_FAILED) {
    throw_errno("mapping shared memory");
  }
  return whole;
}

Mapping Mapping::anonymous(std::size_t size) {
  void* data = mmap(nullptr, size, kReadWrite, kAnonymous, -1, 0);
  if (data == MAP_FAILED) throw_errno("reserving memory");
  return {data, size};
}

Mapping Mapping::anonymous_shared(std::size_t size) {
  void* data = mmap(nullptr, size, kReadWrite, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) throw_errno("reserving memory");
  return {data, size};
}

std::optional<Mapping> Mapping::anonymous_at(void* address, std::size_t size) {
  // Without MAP_FIXED the address is a hint, which the kernel takes only if the range is free.
  void* data = mmap(address, size, kReadWrite, kAnonymous, -1, 0);
  if (data == MAP_FAILED) throw_errno("reserving memory");
  Mapping mapping(data, size);
  if (data != address) return std::nullopt;
  return mapping;
}

Mapping Mapping::for_bulk_data(std::size_t size) {
  Mapping mapping = anonymous(size);
  mapping.prefer_huge_pages();
  for (const int advice : {MADV_DONTFORK, MADV_DONTDUMP}) madvise(mapping.data(), size, advice);
  return mapping;
}

void Mapping::prefer_huge_pages() const {
  if (is_on("huge-pages")) madvise(data_, size_, MADV_HUGEPAGE);
}

std::shared_ptr<char> Mapping::into_pointer(std::size_t offset) && {
  const auto owner = std::make_shared<Mapping>(std::move(*this));
  return {owner, owner->data() + offset};
}

void Mapping::replace_with(const Fd& file, std::size_t offset, std::size_t size) const {
  if (mmap(data_ + offset, size, PROT_READ, MAP_SHARED | MAP_FIXED, file.get(), static_cast<off_t>(offset)) ==
      MAP_FAILED)
    throw_errno("mapping a file");
  madvise(data_ + offset, size, MADV_DONTFORK);
}

void overlay(void* address, std::size_t size, const Fd& file) {
  const int flags = MAP_FIXED | (file ? MAP_SHARED : kAnonymous);
  if (mmap(address, size, kReadWrite, flags, file.get(), 0) == MAP_FAILED)
    throw_errno("mapping shared memory");
}

bool discard_pages(char* first, std::size_t size) {
  return zero_by_advice(first, size, {MADV_NOHUGEPAGE, MADV_DONTNEED});
}

void zero_shared(char* first, std::size_t size) {
  if (!zero_by_advice(first, size, {MADV_REMOVE})) std::memset(first, 0, size);
}

void reserve(const Fd& file, std::size_t size) {
  require_within_file_limit(size);
  errno = posix_fallocate(file.get(), 0, static_cast<off_t>(size));
  if (errno != 0) throw_errno("reserving room in a file");
}

void grow_to_limit(const Fd& file) {
  const rlim_t size = std::min<rlim_t>(file_limit(), std::numeric_limits<off_t>::max() / 2);
  if (ftruncate(file.get(), static_cast<off_t>(size)) != 0) throw_errno("sizing shared memory");
}

Fd create_shared_memory(const char* name, std::size_t size) {
  require_within_file_limit(size);
  Fd file = Fd::checked(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "creating shared memory");
  if (ftruncate(file.get(), static_cast<off_t>(size)) != 0) throw_errno("sizing shared memory");
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) throw_errno("sealing shared memory");
  return file;
}

}  // namespace bulkhead::os
