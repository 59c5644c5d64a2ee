#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "capsule/capsule.h"

// The capsule's container. Both directions go through the caller's descriptor, and throw Error.
namespace bulkhead::capsule {

inline constexpr std::size_t kMaxMembers = 10'000;

// Thrown for an archive that may be sound, but was packed again in a way that cannot be read.
class Repacked : public Error {
 public:
  using Error::Error;
};

// Bytes that come in parts: `produce` passes each to `append`.
struct Stream {
  std::uint64_t size = 0;
  std::function<void(const std::function<void(std::string_view)>& append)> produce;
};

// One file to put in an archive.
struct Member {
  std::string name;
  std::variant<std::string_view, Stream> bytes;
};

// Members are stored, not deflated: a program is waiting while this runs.
void write_zip(int fd, const std::vector<Member>& members, std::uint64_t most_bytes = kMaxBytes);

// Reads the members of a zip archive that cannot be trusted. The constructor lists the archive, and refuses
// one that is truncated or claims too much.
class ZipReader {
 public:
  explicit ZipReader(int fd);
  ZipReader(const ZipReader&) = delete;
  ZipReader& operator=(const ZipReader&) = delete;
  ~ZipReader();

  // Those of the files that have not been taken, in full.
  std::vector<std::string> names() const;

  // Makes take() look in this folder of the archive, whose name ends with a slash.
  void enter(std::string folder) { folder_ = std::move(folder); }

  // A member's bytes, checked against its CRC. Each can be taken once, which bounds the total.
  std::string take(const std::string& name, std::uint64_t max_size);

 private:
  struct State;
  std::unique_ptr<State> state_;
  std::string folder_;
};

}  // namespace bulkhead::capsule
