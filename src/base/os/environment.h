#pragma once

#include <string>
#include <vector>

// Environments, as lists of NAME=VALUE. A change is such an entry, or NAME alone to unset it.
namespace bulkhead::os {

std::vector<std::string> environment();
// As it was at exec, before any setenv().
std::vector<std::string> initial_environment();
std::vector<std::string> changes_between(const std::vector<std::string>& before,
                                         const std::vector<std::string>& after);
std::vector<std::string> with_changes(std::vector<std::string> entries,
                                      const std::vector<std::string>& changes);

}  // namespace bulkhead::os
