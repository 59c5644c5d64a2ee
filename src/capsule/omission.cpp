#include "capsule/omission.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/settings/settings.h"
#include "capsule/capsule.h"

namespace bulkhead::capsule {
namespace {

std::uint64_t bytes_in(MemoryIndex memory, const Launch& launch) {
  return memory.kind == MemoryIndex::Kind::kBuffer ? size_of(launch.buffers.at(memory.index))
                                                   : size_of(launch.images.at(memory.index));
}

std::optional<MemoryIndex> memory_behind(const Argument& argument, const Launch& launch) {
  if (const auto* view = std::get_if<BufferView>(&argument))
    return MemoryIndex{MemoryIndex::Kind::kBuffer, view->buffer};
  const auto* view = std::get_if<ImageView>(&argument);
  if (view == nullptr) return std::nullopt;
  const std::optional<BufferView>& store = launch.images.at(view->image).store;
  return store ? MemoryIndex{MemoryIndex::Kind::kBuffer, store->buffer}
               : MemoryIndex{MemoryIndex::Kind::kImage, view->image};
}

}  // namespace

std::uint64_t size_of(const MemorySet& memories, const Launch& launch) {
  std::uint64_t bytes = 0;
  for (const MemoryIndex memory : memories) bytes += bytes_in(memory, launch);
  return bytes;
}

MemorySet omitted_from(const Launch& launch, const MemorySet& supplied) {
  MemorySet omitted;
  for (std::size_t index = 0; index < launch.buffers.size(); ++index) {
    if (launch.buffers[index].omitted_size) omitted.insert({MemoryIndex::Kind::kBuffer, index});
  }
  for (std::size_t index = 0; index < launch.images.size(); ++index) {
    if (launch.images[index].omitted) omitted.insert({MemoryIndex::Kind::kImage, index});
  }
  for (const MemoryIndex memory : supplied) omitted.erase(memory);
  return omitted;
}

MemorySet smallest_within(std::uint64_t bytes, const MemorySet& memories, const Launch& launch) {
  std::vector<MemoryIndex> by_size(memories.begin(), memories.end());
  std::ranges::stable_sort(by_size, {}, [&](MemoryIndex memory) { return bytes_in(memory, launch); });
  MemorySet kept;
  for (const MemoryIndex memory : by_size) {
    if (bytes_in(memory, launch) > bytes) break;
    bytes -= bytes_in(memory, launch);
    kept.insert(memory);
  }
  return kept;
}

std::optional<Omission> omission_in(const Capsule& capsule, const MemorySet& supplied) {
  if (!capsule.launch) return std::nullopt;
  const Launch& launch = *capsule.launch;
  const MemorySet omitted = omitted_from(launch, supplied);
  if (omitted.empty()) return std::nullopt;
  Omission omission{.bytes = size_of(omitted, launch), .cause = launch.omitted_because};
  for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
    const std::optional<MemoryIndex> memory = memory_behind(launch.arguments[index], launch);
    if (memory && omitted.contains(*memory)) omission.arguments.push_back(index);
  }
  return omission;
}

std::string describe(const Omission& omission) {
  const std::vector<std::size_t>& arguments = omission.arguments;
  const std::string owners =
      arguments.empty()
          ? "memory that no argument uses"
          : fmt::format("argument{} {}", arguments.size() == 1 ? "" : "s", fmt::join(arguments, ", "));
  return fmt::format("the capsule omits the contents of {} ({}){}{}", owners,
                     settings::size_text(omission.bytes), omission.cause.empty() ? "" : ": ", omission.cause);
}

std::string warning_about(const Omission& omission) {
  return describe(omission) + "; zeros take their place, so the kernel may not do what it did in the program";
}

}  // namespace bulkhead::capsule
