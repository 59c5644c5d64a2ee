#pragma once

#include <string>
#include <string_view>

#include "os/fd.h"

namespace bulkhead::lease {

// The folder that a node's users share. Any of them may have put anything there.
class Folder {
 public:
  // Creates it for all users if it is missing. Throws, with the cause and the cure, if it cannot hold leases.
  explicit Folder(const std::string& path);

  const std::string& path() const { return path_; }

  // For reading and writing; created empty, for all users, if it is missing. Throws rather than follow a
  // link.
  os::Fd open_or_create(const std::string& name) const;

  // As above, but empty if it is missing.
  os::Fd open(const std::string& name) const;

  bool is_open() const { return static_cast<bool>(folder_); }

 private:
  std::string path_;
  os::Fd folder_;
};

// The name of a file system that spans nodes, from statfs's f_type; empty for any other.
std::string_view network_file_system(long type);
std::string_view network_file_system_of(const std::string& path);

}  // namespace bulkhead::lease
