#pragma once

#include <nlohmann/json.hpp>

#include "cli/commands/command.h"

namespace bulkhead::cli {

using Json = nlohmann::ordered_json;

// Prints ASCII only. Invalid UTF-8 in a string is replaced, so it does not throw.
inline void print_json(const Json& value, int indent = 2) {
  print(value.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n");
}

}  // namespace bulkhead::cli
