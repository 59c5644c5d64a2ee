#pragma once

#include <string>
#include <string_view>

#include "base/os/fd.h"

namespace bulkhead::lease {

// The lease folder, which all users of a node can write. Its contents are therefore untrusted.
class Folder {
 public:
  // Creates it for all users if it is missing. Throws, with the cause and the cure, if it cannot hold leases.
  explicit Folder(const std::string& path);

  const std::string& path() const { return path_; }

  // Opens a file in the folder for reading and writing, and creates it for all users if it is missing. Throws
  // if it is a link.
  os::Fd open_or_create(const std::string& name) const;

  // As above, but returns an invalid descriptor if the file is missing.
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
