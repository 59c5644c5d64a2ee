#include "base/report/trace_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/os/fd.h"
#include "base/os/lock.h"

namespace bulkhead::report {
namespace {

constexpr std::string_view kTraceHead = R"({"format":1,"displayTimeUnit":"ns","traceEvents":[)";
constexpr std::string_view kTraceTail = "\n]}\n";
constexpr off_t kLargestTrace = off_t{1} << 30;  // About what a browser can open.

constexpr off_t kWritingByte = 0;
constexpr off_t kInUseByte = 1;

// Holds the lock that lets one process at a time write to the trace file.
class WritingLock {
 public:
  explicit WritingLock(int fd)
      : fd_(fd), held_(os::lock_briefly(fd, os::LockKind::kExclusive, kWritingByte)) {}
  WritingLock(const WritingLock&) = delete;
  WritingLock& operator=(const WritingLock&) = delete;
  ~WritingLock() { os::unlock(fd_, kWritingByte); }
  explicit operator bool() const { return held_; }

 private:
  int fd_;
  bool held_;
};

}  // namespace

TraceFile::TraceFile(std::string path)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666)) {
  struct stat status {};
  if (!file_ || fstat(file_.get(), &status) != 0) fail_for_errno();
  if (!S_ISREG(status.st_mode)) fail("it is no plain file");
  if (!os::lock_briefly(file_.get(), os::LockKind::kShared, kInUseByte)) fail_for_errno();
  std::string head(kTraceHead.size(), '\0');
  const ssize_t got = pread(file_.get(), head.data(), head.size(), 0);
  if (got != 0 && head != kTraceHead) fail("it holds something else, which would be lost");
}

void TraceFile::start_anew() const {
  if (os::try_lock(file_.get(), os::LockKind::kExclusive, kInUseByte) && ftruncate(file_.get(), 0) != 0) {
    fail_for_errno();
  }
  append({});
}

void TraceFile::append(std::string_view events) const {
  const WritingLock lock(file_.get());
  if (!lock) fail("another process keeps it locked");
  constexpr auto kFirstEvent = static_cast<off_t>(kTraceHead.size());
  if (size() == 0 && !write_at(0, std::string(kTraceHead).append(kTraceTail))) fail_for_errno();
  const off_t end = size() - static_cast<off_t>(kTraceTail.size());
  if (end > kLargestTrace) fail("it has reached its limit of 1 GiB");
  if (events.empty()) return;
  if (end == kFirstEvent) events.remove_prefix(1);  // The comma.
  if (write_at(end, std::string(events).append(kTraceTail))) return;

  const int error = errno;
  if (write_at(end, kTraceTail)) std::ignore = ftruncate(file_.get(), end + kTraceTail.size());
  fail(std::generic_category().message(error));
}

off_t TraceFile::size() const { return lseek(file_.get(), 0, SEEK_END); }

bool TraceFile::write_at(off_t offset, std::string_view bytes) const {
  return lseek(file_.get(), offset, SEEK_SET) == offset && os::write_all(file_.get(), bytes);
}

void TraceFile::fail(const std::string& reason) const {
  throw std::runtime_error("cannot write the trace to " + path_ + " (" + reason + ")");
}

void TraceFile::fail_for_errno() const { fail(std::generic_category().message(errno)); }

}  // namespace bulkhead::report
