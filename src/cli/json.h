#pragma once

#include <nlohmann/json.hpp>

#include "cli/command.h"

namespace bulkhead::cli {

using Json = nlohmann::ordered_json;

// Prints ASCII only. Invalid UTF-8 in a string is replaced, so it does not throw.
inline void print_json(const Json& value) {
  print(value.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n");
}

}  // namespace bulkhead::cli
