#include "base/os/toggles.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <string>

#include "base/os/text.h"

namespace bulkhead::os {
namespace {

static_assert(kToggles.size() <= 64);

std::uint64_t bits_named(const std::string& name) {
  if (name == "all") return ~std::uint64_t{0};
  const auto row =
      static_cast<std::size_t>(std::ranges::find(kToggles, name, &Toggle::name) - kToggles.begin());
  if (row < kToggles.size()) return std::uint64_t{1} << row;
  std::string message = "BULKHEAD_TOGGLES_OFF has no toggle '" + name + "'; give all, or a list of";
  for (const Toggle& toggle : kToggles) message.append(" ").append(toggle.name);
  throw std::runtime_error(message);
}

std::uint64_t toggles_off_at_load() noexcept try {
  return read_toggles_off();
} catch (const std::exception&) {
  return 0;  // Reading the settings meets the same error later, and can report it.
}

}  // namespace

const std::uint64_t kTogglesOff = toggles_off_at_load();

std::uint64_t read_toggles_off() {
  const char* const list = std::getenv("BULKHEAD_TOGGLES_OFF");  // NOLINT(concurrency-mt-unsafe)
  std::uint64_t off = 0;
  for (const std::string& word : split(list != nullptr ? list : "", ','))
    off = word.starts_with('+') ? off & ~bits_named(word.substr(1)) : off | bits_named(word);
  return off;
}

}  // namespace bulkhead::os
