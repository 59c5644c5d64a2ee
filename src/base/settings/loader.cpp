// A loader cannot be asked for its rules, and running it would load its drivers. So this searches its file,
// which holds its default folder and the names of its variables as plain strings.
#include "base/settings/loader.h"

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/read.h"

namespace bulkhead::settings {
namespace {

// One version of the list that loaders() returns.
struct Followed {
  std::vector<Loader> loaders;
  const Followed* replaced;  // Never freed, since another thread may be reading it.
};
std::atomic<const Followed*> followed{nullptr};

// The string that holds the slash at `at`. In CUDA's loader it directly follows machine code, so a control
// character, or a byte beyond ASCII before its first slash, marks its start as a null would.
std::string_view string_around(std::string_view image, std::size_t at) {
  std::size_t start = at;
  while (start > 0 && static_cast<unsigned char>(image[start - 1]) >= ' ') --start;
  const std::string_view text = image.substr(start, image.find('\0', at) - start);
  const std::size_t slash = text.find('/');
  return slash != 0 && static_cast<unsigned char>(text[slash - 1]) > '~' ? text.substr(slash) : text;
}

// conda writes an environment's own path into this string as it installs the loader.
std::string built_in_folder(std::string_view image) {
  constexpr std::string_view kEnd = "/OpenCL/vendors";
  for (std::size_t at = image.find(kEnd); at != std::string_view::npos; at = image.find(kEnd, at + 1)) {
    std::string_view text = string_around(image, at);
    if (text.ends_with('/')) text.remove_suffix(1);
    if (text.starts_with('/') && text.ends_with(kEnd)) return std::string(text);
  }
  return {};
}

}  // namespace

std::optional<Loader> Loader::in_file(const std::filesystem::path& file) {
  const std::string image = os::read_file(file);
  const auto holds = [&](std::string_view text) { return image.find(text) != std::string::npos; };
  if (!holds("OCL_ICD_VENDORS") || !holds("clIcdGetPlatformIDsKHR")) return std::nullopt;
  const bool is_ocl_icd = holds("OCL_ICD_PLATFORM_SORT");
  return Loader{.file = file,
                .vendors_folder = built_in_folder(image),
                .bundled_folder = holds("PYOPENCL_HOME") ? file.parent_path() : "",
                .library_folders = {file.parent_path()},
                .reads_filenames = holds("OCL_ICD_FILENAMES"),
                .reads_vendor_path = holds("OPENCL_VENDOR_PATH"),
                // conda-forge patches that in, and its ocl-icd-system is a link to the system's folder.
                .reads_subfolders = is_ocl_icd && (holds("conda-forge") || holds("_file_is_dir"))};
}

std::vector<Loader> loaders() {
  const Followed* const chosen = followed;
  return chosen != nullptr && !chosen->loaders.empty() ? chosen->loaders : std::vector<Loader>(1);
}

void follow_loaders(std::vector<Loader> chosen) { followed = new Followed{std::move(chosen), followed}; }

}  // namespace bulkhead::settings
