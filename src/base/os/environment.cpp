#include "base/os/environment.h"

#include <unistd.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/read.h"

namespace bulkhead::os {
namespace {

std::string_view variable_name(std::string_view entry) { return entry.substr(0, entry.find('=')); }

}  // namespace

std::vector<std::string> environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

std::vector<std::string> initial_environment() { return read_words("/proc/self/environ"); }

std::vector<std::string> changes_between(const std::vector<std::string>& before,
                                         const std::vector<std::string>& after) {
  std::vector<std::string> changes;
  if (before == after) return changes;
  std::map<std::string_view, std::string_view> unmatched;
  for (const std::string& entry : before) unmatched.emplace(variable_name(entry), entry);
  for (const std::string& entry : after) {
    const auto old = unmatched.extract(variable_name(entry));
    if (old.empty() || old.mapped() != entry) changes.push_back(entry);
  }
  for (const auto& [name, entry] : unmatched) changes.emplace_back(name);
  return changes;
}

std::vector<std::string> with_changes(std::vector<std::string> entries,
                                      const std::vector<std::string>& changes) {
  for (const std::string& change : changes) {
    std::erase_if(entries,
                  [&](const std::string& entry) { return variable_name(entry) == variable_name(change); });
    if (variable_name(change) != change) entries.push_back(change);
  }
  return entries;
}

}  // namespace bulkhead::os
