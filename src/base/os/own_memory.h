#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace bulkhead::os {

// A line of /proc/self/maps.
struct MappedArea {
  char* first = nullptr;
  std::size_t size = 0;
  bool is_readable = false;
  bool is_writable = false;
  bool is_private = false;
  std::uint64_t inode = 0;
  std::string name;
};

// This process's areas, in order, cut to a range.
std::vector<MappedArea> mapped_areas(const char* first = nullptr, std::size_t size = SIZE_MAX);

// Copies up to the first page that cannot be read, where a plain load would crash. Returns the bytes copied.
std::size_t copy_readable(void* to, const void* from, std::size_t size);

// Reads and writes memory that the program may have unmapped or protected, where a plain load or store would
// crash. Use a new one for each pass, since it remembers which areas were mapped.
class CarefulAccess {
 public:
  // Bytes that cannot be read come from `otherwise`.
  void read(char* to, const char* from, const char* otherwise, std::size_t size);
  // False if all bytes so far were sure to be there.
  bool may_have_met_gap() const { return areas_.has_value(); }
  // Stores the bytes in which `after` differs from `before`, and no others, since the program's threads may
  // be writing those. False if one of them cannot be written.
  bool write_changes(char* to, const char* before, const char* after, std::size_t size);

 private:
  // The first area that ends after `address`, if any.
  const MappedArea* area_from(const char* address);

  std::optional<std::vector<MappedArea>> areas_;  // Read only once a system call has failed.
};

}  // namespace bulkhead::os
