#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace bulkhead::os {

// Throws std::system_error for errno, with `doing` as its text.
[[noreturn]] void throw_errno(const std::string& doing);

// Owns a file descriptor, and closes it on destruction. A child made by fork() starts with every Fd closed,
// so that it keeps neither a worker's channel open nor a lease held; release() a descriptor that a child
// should inherit.
//
// The program that we are a guest in may close it, and open a file of its own under that number. So every use
// checks that the number still stands for what we opened.
class Fd {
 public:
  Fd() = default;
  // Takes `fd`; a negative one gives an empty Fd. One below 3 is moved up, because a program that closed
  // its standard streams would otherwise write into it.
  explicit Fd(int fd);
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)), serial_(other.serial_) {}
  Fd& operator=(Fd&& other) noexcept;
  ~Fd() { reset(); }

  // Takes the result of a system call, or throws for its errno.
  static Fd checked(int result, const std::string& doing);

  // The number, for one system call. Once the program has closed or replaced it, -1, which fails any call.
  int get() const;
  explicit operator bool() const { return get() >= 0; }
  int release();
  void reset();

 private:
  int fd_ = -1;
  std::uint64_t serial_ = 0;  // Tells it from an earlier Fd that had the same number.
};

// Writes all of `bytes` without raising SIGPIPE or SIGXFSZ. False, with errno set, if that failed.
bool write_all(int fd, std::string_view bytes);

}  // namespace bulkhead::os
