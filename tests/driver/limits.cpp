// What a device runs out of: contexts, memory, and room for a second process.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <mutex>

#include "driver.h"

namespace test_driver {
namespace {

constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

// An amount that processes share. Each holds a file lock as long as its share, so a killed one's returns.
class Quota {
 public:
  Quota(const std::string& name, std::int64_t own_limit)
      : total_limit_(number_setting(name).value_or(kUnlimited)), own_limit_(own_limit) {
    if (total_limit_ == kUnlimited) return;
    file_ = open((setting("STATE") + '/' + name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  }

  bool limited() const { return total_limit_ != kUnlimited || own_limit_ != kUnlimited; }

  bool take(std::int64_t amount) {
    const std::lock_guard lock(mutex_);
    flock(file_, LOCK_EX);
    const bool fits =
        own_ + amount <= own_limit_ && held_by_others(0, kUnlimited) + own_ + amount <= total_limit_;
    if (fits) mark(F_WRLCK, own_, amount);
    if (fits) own_ += amount;
    flock(file_, LOCK_UN);
    return fits;
  }

  void give_back(std::int64_t amount) {
    const std::lock_guard lock(mutex_);
    own_ -= amount;
    mark(F_UNLCK, own_, amount);
  }

 private:
  using Range = struct flock;

  void mark(short type, std::int64_t from, std::int64_t length) const {
    Range range{.l_type = type, .l_start = (std::int64_t{getpid()} << 40) + from, .l_len = length};
    if (length > 0) fcntl(file_, F_SETLK, &range);
  }

  std::int64_t held_by_others(std::int64_t from, std::int64_t to) const {
    Range found{.l_type = F_WRLCK, .l_start = from, .l_len = to - from};
    if (from >= to || fcntl(file_, F_GETLK, &found) != 0 || found.l_type == F_UNLCK) return 0;
    return held_by_others(from, found.l_start) + found.l_len +
           held_by_others(found.l_start + found.l_len, to);
  }

  const std::int64_t total_limit_;
  const std::int64_t own_limit_;
  int file_ = -1;
  std::mutex mutex_;
  std::int64_t own_ = 0;
};

Quota& context_quota() {
  static auto* const quota =
      new Quota("MAX_CONTEXTS_TOTAL", number_setting("MAX_CONTEXTS").value_or(kUnlimited));
  return *quota;
}

Quota& memory_quota() {
  static auto* const quota = new Quota("MAX_MEMORY", kUnlimited);
  return *quota;
}

std::nullptr_t refuse(cl_int* status, cl_int code) {
  if (status != nullptr) *status = code;
  return nullptr;
}

// A context counts until the driver destroys it, which a leaked buffer prevents.
cl_context counted(cl_context context, cl_int* status) {
  if (context == nullptr) return nullptr;
  if (!context_quota().take(1)) {
    pocl().clReleaseContext(context);
    return refuse(status, CL_OUT_OF_HOST_MEMORY);
  }
  pocl().clSetContextDestructorCallback(
      context, [](cl_context, void*) { context_quota().give_back(1); }, nullptr);
  return context;
}

// With FREES_LATE, the bytes of destroyed buffers that still count.
std::atomic<std::int64_t> bytes_to_free{0};

void CL_CALLBACK uncount(cl_mem /*buffer*/, void* bytes) {
  static const bool is_late = !setting("FREES_LATE").empty();
  const auto size = reinterpret_cast<std::intptr_t>(bytes);
  is_late ? void(bytes_to_free += size) : memory_quota().give_back(size);
}

cl_mem counted(cl_mem buffer, cl_mem_flags flags, size_t size, cl_int* status) {
  if (buffer == nullptr || (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR)) != 0) return buffer;
  if (!memory_quota().take(size)) {
    pocl().clReleaseMemObject(buffer);
    if (const std::int64_t late = bytes_to_free.exchange(0); late != 0) memory_quota().give_back(late);
    return refuse(status, CL_MEM_OBJECT_ALLOCATION_FAILURE);
  }
  pocl().clSetMemObjectDestructorCallback(buffer, uncount, reinterpret_cast<void*>(size));
  return buffer;
}

}  // namespace

void add_limits(cl_icd_dispatch& table) {
  if (context_quota().limited()) {
    table.clCreateContext = [](auto properties, auto count, auto devices, auto notify, auto data,
                               auto status) {
      return counted(pocl().clCreateContext(properties, count, devices, notify, data, status), status);
    };
    table.clCreateContextFromType = [](auto properties, auto type, auto notify, auto data, auto status) {
      return counted(pocl().clCreateContextFromType(properties, type, notify, data, status), status);
    };
  }
  if (memory_quota().limited()) {
    table.clCreateBuffer = [](auto context, auto flags, auto size, auto host, auto status) {
      return counted(pocl().clCreateBuffer(context, flags, size, host, status), flags, size, status);
    };
    table.clCreateBufferWithProperties = [](auto context, auto list, auto flags, auto size, auto host,
                                            auto status) {
      return counted(pocl().clCreateBufferWithProperties(context, list, flags, size, host, status), flags,
                     size, status);
    };
  }
}

void wait_to_be_the_only_process() {
  const std::string path = setting("LOCK_FILE");
  if (path.empty()) return;
  int file = -1;
  while ((file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644)) < 0) usleep(5000);
  flock(file, LOCK_EX);
  dprintf(file, "%d\n", getpid());
  std::atexit([] { unlink(setting("LOCK_FILE").c_str()); });
}

}  // namespace test_driver
