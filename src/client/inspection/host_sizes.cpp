#include "client/inspection/host_sizes.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/os/heap_block.h"
#include "base/os/mapping.h"
#include "base/os/own_memory.h"
#include "base/report/host_stack.h"
#include "base/report/kind.h"
#include "base/report/native_frames.h"
#include "base/report/repeats.h"
#include "client/model/base/handle.h"

namespace bulkhead::inspection {
namespace {

constexpr std::size_t kMostLooksOnSuspicion = 16;
constexpr std::size_t kMostPlacesLookedAt = 4096;
// Data that passes for a block's header mostly gives a larger size than this.
constexpr std::size_t kLargestRealBlock = std::size_t{1} << 31;

bool is_mapped(std::string_view memory) {
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(memory.data()) % os::page_size();
  return msync(const_cast<char*>(memory.data() - offset), memory.size() + offset, MS_ASYNC) == 0 ||
         errno != ENOMEM;
}

std::string from_offset(std::size_t offset) {
  return offset == 0 ? "" : fmt::format("offset {} of ", offset);
}

// What the memory begins in, if it ends outside that; otherwise empty.
std::string overrun_object(std::string_view memory) {
  if (const std::optional<os::HeapBlock> block = os::heap_block_around(memory.data())) {
    const auto offset = static_cast<std::size_t>(memory.data() - block->first);
    if (offset + memory.size() <= block->size) return "";
    // malloc() does not record the size that it was asked for, and most are a multiple of this.
    constexpr std::size_t kUsualMultiple = 16;
    return fmt::format("{}a heap block of about {}", from_offset(offset),
                       block->size / kUsualMultiple * kUsualMultiple);
  }
  if (const std::optional<std::size_t> room = report::room_in_frame(memory.data()))
    return memory.size() <= *room
               ? ""
               : fmt::format("a variable on the stack, which has room for less than {}", *room);
  const std::optional<report::Variable> variable = report::variable_at(memory.data());
  if (!variable || variable->offset + memory.size() <= variable->size) return "";
  return fmt::format("{}the variable '{}', which has {}", from_offset(variable->offset), variable->name,
                     variable->size);
}

std::string overrun_mapping(std::string_view memory) {
  std::size_t room = 0;
  for (const os::MappedArea& area : os::mapped_areas(memory.data(), memory.size())) {
    if (area.first == memory.data() + room) room += area.size;
  }
  return room == 0 ? "an address that is not mapped" : fmt::format("memory that ends after {}", room);
}

}  // namespace

bool HostSizes::is_due_for_close_look(std::string_view memory, Looks& looks) {
  const std::optional<os::HeapBlock> block = os::apparent_heap_block(memory.data());
  if (block && block->size >= memory.size() && block->size - memory.size() < kLargestRealBlock) return false;
  if (looks.has_found || std::has_single_bit(++looks.calls)) return true;
  return block && block->size < memory.size() && looks.on_suspicion++ < kMostLooksOnSuspicion;
}

void HostSizes::check(std::string_view memory, bool is_written, cl_int refusal) {
  if (memory.empty()) return;
  if (looks_.size() == kMostPlacesLookedAt) looks_.clear();
  const report::HostStack stack = report::CallerStack::current();
  Looks& looks = looks_[stack];
  // First, since a close look may map memory into the gap.
  const std::string mapping = is_mapped(memory) ? "" : overrun_mapping(memory);
  const bool would_crash = !mapping.empty();
  std::string object = would_crash || is_due_for_close_look(memory, looks) ? overrun_object(memory) : "";
  if (object.empty()) object = mapping;
  if (object.empty()) return;
  const char* const call = report::CallerStack::current_call();
  const std::string what = fmt::format("{} {} {} bytes {} {}", call, is_written ? "writes" : "reads",
                                       memory.size(), is_written ? "to" : "from", object);
  looks.has_found = is_written;
  if (is_written || would_crash) throw model::Misuse(refusal, what);
  if (!report::is_news("host size", {.stack = stack})) return;
  runtime_.report({.kind = report::Kind::kMisuse,
                   .what = what,
                   .outcome = "the device gets whatever follows that memory, and the program goes on",
                   .call = call,
                   .stack = stack.frames()});
}

}  // namespace bulkhead::inspection
