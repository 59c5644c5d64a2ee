#pragma once

#include <filesystem>
#include <string>

// PoCL compiles each kernel to a library in its cache folder, and has no device if it cannot write there. A
// service's home is often missing, read-only or mounted noexec.
namespace bulkhead::compiler {

inline constexpr const char* kPoclCacheVariable = "POCL_CACHE_DIR";

bool is_pocl(const std::string& library);

// The folder itself, if it exists.
std::filesystem::path nearest_existing(std::filesystem::path folder);
// Why this user could not keep files there, or run them, as a clause. Empty if all is well.
std::string obstacle_to_writing(const std::filesystem::path& folder);
std::string obstacle_to_running(const std::filesystem::path& folder);

// Chooses the folder where a worker's PoCL keeps its compiled kernels. That is PoCL's usual folder, or a
// private temporary one if the usual folder is unusable and the user did not name it.
struct PoclCache {
  PoclCache();
  // Call it before PoCL is loaded.
  void use() const;

  std::filesystem::path folder;
  bool is_stand_in = false;
};

}  // namespace bulkhead::compiler
