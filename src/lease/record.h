#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace bulkhead::lease {

// A device, or a turn on a driver: the hash of its name.
using Resource = std::uint64_t;
Resource resource_named(std::string_view name);

constexpr std::size_t kMostResources = 128;
constexpr std::uint32_t kUnlimited = UINT32_MAX;

enum class Purpose : std::uint8_t { kJob, kContext, kTurn };

// Text of bounded size in a shared file, where anyone may have written anything.
template <std::size_t kSize>
class FixedText {
 public:
  void assign(std::string_view text) {
    bytes_.fill('\0');
    text.copy(bytes_.data(), kSize);
  }
  std::string get() const { return {bytes_.begin(), std::ranges::find(bytes_, '\0')}; }

 private:
  std::array<char, kSize> bytes_{};
};

// A holder's reply to those who wait for it.
struct Answer {
  std::uint32_t to_change = 0;  // The table's change count that the holder had seen when it answered.
  std::uint32_t leaving = 0;
  FixedText<248> reason;  // Why it stays.
};

// A held or awaited lease, as stored in the table. It is valid only while its slot is locked. The layout is
// shared with every other version of Bulkhead on the node.
struct Record {
  std::uint64_t ticket = 0;    // The order of arrival.
  std::uint64_t owner = 0;     // Records of one owner count as one, and never wait for each other.
  std::int64_t since = 0;      // Unix time, in milliseconds.
  std::int64_t heartbeat = 0;  // When a waiter last ran: monotonic time, in milliseconds.
  std::uint64_t pid_namespace = 0;
  std::uint32_t capacity = 1;  // The most owners that may share a resource, this one included.
  std::uint32_t count = 0;     // How many of the resources it needs.
  std::uint32_t resource_count = 0;
  std::uint32_t uid = 0;
  std::int32_t pid = 0;
  Purpose purpose = Purpose::kJob;
  std::uint8_t holding = 0;
  std::uint8_t is_suspended = 0;  // From the start of a job's suspension until it has its devices again.
  std::uint8_t padding = 0;
  std::uint64_t preemptible_job = 0;  // The same in all records of one such job, and 0 in others.
  std::int64_t declines_until = 0;    // Until this monotonic time, that job is not asked to step aside.
  std::array<std::uint8_t, 176> reserved{};
  Answer answer;
  FixedText<512> command;
  std::array<Resource, kMostResources> resource_list{};  // Those held, or those to choose from.

  std::span<const Resource> resources() const {
    return {resource_list.data(), std::min<std::size_t>(resource_count, kMostResources)};
  }
  void set_resources(std::span<const Resource> resources) {
    resource_count = resources.size();
    std::ranges::copy(resources, resource_list.begin());
  }
  bool names(Resource resource) const { return std::ranges::count(resources(), resource) != 0; }
};

static_assert(sizeof(Record) == 2048 && std::has_unique_object_representations_v<Record>);

}  // namespace bulkhead::lease
