#include "lease/failed_devices.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include "base/os/fd.h"
#include "base/os/read.h"
#include "lease/device.h"
#include "lease/folder.h"

namespace bulkhead::lease {
namespace {

constexpr std::string_view kMarkPrefix = "failed-";
constexpr std::size_t kLargestMark = 8192;
constexpr std::string_view kFlaky = "flaky";  // After the fields.
constexpr std::chrono::hours kStandingOfFlakyMark{1};

std::string mark_name(const Device& device) {
  return fmt::format("{}{:016x}", kMarkPrefix, device.resource());
}

// A mark is a file of these, each ended by a zero byte.
std::array<std::string*, 8> fields_of(FailedDevice& failed) {
  Device& device = failed.device;
  return {&device.id,   &device.name, &device.type,   &device.platform,
          &device.uuid, &device.pci,  &failed.driver, &failed.because};
}

std::optional<FailedDevice> read_mark(const Folder& folder, const std::string& name) try {
  std::string text = os::read_to_end(folder.open(name).get(), kLargestMark).value_or("");
  FailedDevice failed;
  for (std::string* field : fields_of(failed)) {
    const std::size_t end = text.find('\0');
    if (end == std::string::npos) return std::nullopt;
    *field = text.substr(0, end);
    text.erase(0, end + 1);
  }
  failed.is_flaky = text.starts_with(kFlaky);
  return failed;
} catch (const std::runtime_error&) {
  return std::nullopt;  // It is no plain file, and so no mark of ours.
}

}  // namespace

void mark_failed(const Folder& folder, const FailedDevice& failed) {
  FailedDevice copy = failed;
  std::string text;
  for (const std::string* field : fields_of(copy)) text.append(*field).push_back('\0');
  os::write_all(folder.open_or_create(mark_name(failed.device)).get(),
                text.append(failed.is_flaky ? kFlaky : "\n"));
}

// The file stays, since a user cannot remove another's from a sticky folder.
void unmark_failed(const Folder& folder, const Device& device) {
  const std::optional<FailedDevice> failed = read_mark(folder, mark_name(device));
  if (!failed) return;
  std::error_code ignored;
  const auto age = std::chrono::file_clock::now() -
                   std::filesystem::last_write_time(folder.path() + '/' + mark_name(device), ignored);
  if (failed->is_flaky && !ignored && std::chrono::abs(age) < kStandingOfFlakyMark) return;
  std::ignore = ftruncate(folder.open(mark_name(device)).get(), 0);
}

std::optional<std::string> failure_of(const Folder& folder, const Device& device) {
  const std::optional<FailedDevice> failed = read_mark(folder, mark_name(device));
  return failed ? std::optional(failed->because) : std::nullopt;
}

std::vector<FailedDevice> failed_devices(const Folder& folder) {
  std::vector<FailedDevice> all;
  for (const std::filesystem::path& entry : os::list_folder(folder.path())) {
    const std::string name = entry.filename();
    if (!name.starts_with(kMarkPrefix)) continue;
    if (std::optional<FailedDevice> failed = read_mark(folder, name)) all.push_back(std::move(*failed));
  }
  return all;
}

}  // namespace bulkhead::lease
