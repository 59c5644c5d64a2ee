#include "base/os/available_memory.h"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>

#include <array>
#include <string_view>
#include "base/os/read.h"

namespace bulkhead::os {
namespace {

// The names that one version of cgroups has for a group's memory.
struct CgroupFiles {
  const char* controllers;  // As in /proc/self/cgroup.
  const char* root;
  std::array<const char*, 2> limits;  // Past memory.high a group is throttled nearly to a halt.
  const char* usage;
  std::array<const char*, 2> reclaimable;  // The page cache, in memory.stat.
};

constexpr CgroupFiles kCgroupV1{":memory:",
                                "/sys/fs/cgroup/memory",
                                {"memory.limit_in_bytes", nullptr},
                                "memory.usage_in_bytes",
                                {"\ntotal_inactive_file ", "\ntotal_active_file "}};
constexpr CgroupFiles kCgroupV2{"0::",
                                "/sys/fs/cgroup",
                                {"memory.max", "memory.high"},
                                "memory.current",
                                {"\ninactive_file ", "\nactive_file "}};

// Nothing if the label is missing, or a word such as "max" follows it.
std::optional<std::size_t> number_after(const std::string& text, std::string_view label) {
  const std::size_t at = text.find(label);
  if (at == std::string::npos) return std::nullopt;
  const char* const start = text.c_str() + at + label.size();
  char* end = nullptr;
  const std::size_t number = std::strtoull(start, &end, 10);
  return end != start ? std::optional(number) : std::nullopt;
}

// A limit binds all the groups below it.
std::size_t room_in_cgroups(const CgroupFiles& files, const std::string& memberships) {
  std::size_t room = SIZE_MAX;
  const std::size_t at = memberships.find(files.controllers);
  if (at == std::string::npos) return room;
  const std::size_t start = at + std::string_view(files.controllers).size();
  for (std::filesystem::path group = memberships.substr(start, memberships.find('\n', start) - start);;
       group = group.parent_path()) {
    const std::string folder = files.root + group.string() + '/';
    std::size_t limit = SIZE_MAX;
    for (const char* name : files.limits) {
      if (name != nullptr)
        limit = std::min(limit, number_after(read_file(folder + name), "").value_or(SIZE_MAX));
    }
    constexpr std::size_t kNoLimit = std::size_t{1} << 60;  // Version 1 spells it as a huge number.
    // A container cannot see the groups above its own, but version 1 tells their limit. Only the true root
    // has a release agent.
    const bool has_hidden_parents =
        &files == &kCgroupV1 && access((folder + "release_agent").c_str(), F_OK) != 0;
    const std::string statistics =
        limit < kNoLimit || has_hidden_parents ? read_file(folder + "memory.stat") : "";
    limit = std::min(limit, number_after(statistics, "hierarchical_memory_limit ").value_or(SIZE_MAX));
    if (limit < kNoLimit) {
      const std::size_t usage = number_after(read_file(folder + files.usage), "").value_or(0);
      std::size_t reclaimable = 0;
      for (const char* label : files.reclaimable) reclaimable += number_after(statistics, label).value_or(0);
      room = std::min(room, limit - std::min(limit, usage - std::min(usage, reclaimable)));
    }
    if (!group.has_relative_path()) return room;
  }
}

}  // namespace

bool is_in_yarn_container() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  static const bool is_in = std::getenv("CONTAINER_ID") != nullptr && std::getenv("NM_HOST") != nullptr;
  return is_in;
}

std::size_t available_memory() {
  const std::string memberships = read_file("/proc/self/cgroup");
  const std::size_t kibibytes =
      number_after(read_file("/proc/meminfo"), "MemAvailable:").value_or(SIZE_MAX >> 10);
  return std::min(
      {kibibytes << 10, room_in_cgroups(kCgroupV1, memberships), room_in_cgroups(kCgroupV2, memberships)});
}

}  // namespace bulkhead::os
