#include "base/cache/key.h"

#include <fmt/format.h>

#include <string>

namespace bulkhead::cache {

std::string Key::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

}  // namespace bulkhead::cache
