#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/report/host_stack.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "base/state/strided_range.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {

// The memory that one command may touch. It holds no object, so it may outlive them all.
struct Footprint {
  // The program's own memory. Any other space is a memory object with its parts, or a block of SVM.
  static constexpr state::Id kHostSpace = state::Id::kNone;

  enum class Mapping : std::uint8_t { kNone, kMap, kUnmap };

  struct Access {
    state::Id space = kHostSpace;
    state::StridedRange range;  // In bytes, or for an image with memory of its own, in pixels.
    // For a launch, these two stand only if its source cannot be read.
    bool is_write = false;
    std::optional<cl_uint> argument;
  };

  struct Launch {
    state::Launch launch;
    std::shared_ptr<const state::Record> kernel;
    std::shared_ptr<const state::Record> program;
  };

  const char* call = "";
  report::HostStack stack;
  state::Id queue = state::Id::kNone;
  std::vector<Access> accesses;
  std::optional<Launch> launch;
  Mapping mapping = Mapping::kNone;
  bool is_void = false;  // Its call has failed.
};

// One of a command's accesses.
struct Touch {
  std::shared_ptr<const Footprint> command;
  std::size_t index = 0;

  const Footprint::Access& access() const { return command->accesses[index]; }
};

// A part of a Touch, as exact as the kernel's source allows.
struct Reach {
  state::StridedRange range;
  bool is_write = false;
  const wire::MemoryUse* use = nullptr;  // Among the `parameters`.
};

// `parameters` is empty for a command that is no launch, or whose source is not known.
std::vector<Reach> reaches_of(const Touch& touch, const std::vector<wire::Parameter>& parameters);

}  // namespace bulkhead::inspection
