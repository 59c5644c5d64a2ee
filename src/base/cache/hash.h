#pragma once

#include <string_view>

#include "base/cache/key.h"

namespace bulkhead::cache {

// Folds `bytes` into `key`. Boundaries count: "ab" then "c" gives another key than "a" then "bc".
void mix(Key& key, std::string_view bytes);

}  // namespace bulkhead::cache
