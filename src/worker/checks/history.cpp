#include "worker/checks/history.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "base/drivers/traits.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "protocol/checks/analysis.h"
#include "protocol/checks/history.h"
#include "protocol/wire/notices.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"
#include "worker/objects/wipes.h"

namespace bulkhead::worker {
namespace {

using Region = checks::HistoryPlan::Region;

constexpr std::uint64_t kWordBytes = sizeof(cl_ulong);
constexpr std::size_t kLargestKept = std::size_t{16} << 20;
// On a CPU it comes out of the program's own memory.
constexpr std::uint64_t kLargestInHostMemory = std::uint64_t{2} << 30;
// Far more work-groups than run at once find a slot in this.
constexpr std::uint64_t kMostLocalWords = (std::uint64_t{512} << 20) / kWordBytes;

// Works out where the cells of one launch lie.
class Layout {
 public:
  Layout(const checks::Analysis& analysis, const checks::Kernel& kernel, const state::Launch& launch,
         const std::vector<Target>& targets, const RealContext& context, std::uint64_t most_words)
      : analysis_(analysis), kernel_(kernel), regions_(analysis.objects.size()) {
    plan_.synchronises_sub_groups = kernel.synchronises_sub_groups ? 1 : 0;
    for (const std::uint32_t object : kernel.local_variables)
      add_local(object, analysis.objects[object].size);
    for (std::size_t index = 0; index < targets.size(); ++index) {
      if (kernel.parameters[index].is_local) add_local(kernel.objects[index], targets[index].size);
    }
    std::uint64_t groups = 1;
    const state::Range global = launch.range(launch.global);
    for (std::size_t axis = 0; axis < global.size(); ++axis) {
      const std::uint64_t size = launch.local ? std::max<std::uint64_t>(launch.local->at(axis), 1) : 1;
      groups *= (global[axis] + size - 1) / size;
    }
    plan_.slots =
        std::max<std::uint64_t>(1, std::min(groups, std::min(kMostLocalWords, most_words / 2) /
                                                        std::max<std::uint64_t>(plan_.slot_words, 1)));
    words_ = plan_.slots * plan_.slot_words;
    if (analysis.observed.race) add_allocations(targets, context, most_words - std::min(most_words, words_));
  }

  std::uint64_t words() const { return words_; }
  state::Bytes plan() const {
    return wire::to_bytes(plan_).append(reinterpret_cast<const char*>(regions_.data()),
                                        regions_.size() * sizeof(Region));
  }

 private:
  // What the arguments that lead into one allocation have in common.
  struct Allocation {
    std::uint64_t start = UINT64_MAX;
    std::uint64_t end = 0;
    std::uint64_t granules = 0;  // The bits of all of theirs.
    bool is_written = false;
    bool has_atomics = false;
    Region region;
  };

  void add_local(std::uint32_t object, std::uint64_t bytes) {
    const std::uint16_t race_words = !analysis_.observed.race ? 0 : kernel_.may_wait_for_others ? 3 : 2;
    Region& region = regions_.at(object) = {
        .first_word = plan_.slot_words,
        .cells = (bytes + analysis_.local_granule - 1) / analysis_.local_granule,
        .granule_bits = static_cast<std::uint16_t>(std::countr_zero(analysis_.local_granule)),
        .race_words = race_words,
        .cell_words = static_cast<std::uint16_t>(race_words + (analysis_.observed.init ? 1 : 0)),
        .is_local = 1};
    plan_.slot_words += region.cells * region.cell_words;
  }

  static std::uint64_t pixels_in(cl_mem image, const RealContext& context) {
    std::uint64_t pixels = 1;
    for (const cl_uint name : {CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH, CL_IMAGE_ARRAY_SIZE})
      pixels *= std::max<std::size_t>(
          wire::from_bytes<std::size_t>(ask(context.cl().clGetImageInfo, image, name).value), 1);
    return pixels;
  }

  // If they do not all fit, each gets cells for the same share of its bytes.
  void add_allocations(const std::vector<Target>& targets, const RealContext& context, std::uint64_t room) {
    std::map<std::uint64_t, Allocation> allocations;
    for (std::size_t index = 0; index < targets.size(); ++index) {
      const wire::Parameter& parameter = kernel_.parameters[index];
      const Target& target = targets[index];
      if (target.allocation == 0 || kernel_.objects[index] == checks::Object::kUnknown) continue;
      Allocation& allocation = allocations[target.allocation];
      allocation.start = std::min(allocation.start, target.offset);
      allocation.end = std::max(allocation.end, parameter.is_pointer ? target.offset + target.size
                                                                     : pixels_in(target.handle, context));
      allocation.granules |=
          parameter.is_pointer ? kernel_.granules[index] | target.offset | target.before : 1;
      allocation.is_written |= parameter.may_be_written();
      allocation.has_atomics |=
          parameter.has_unseen_writes || std::ranges::any_of(parameter.uses, &wire::MemoryUse::is_atomic);
    }
    // No id or address is as large as an object's number with its bits flipped.
    for (const std::uint32_t object : analysis_.global_variables)
      allocations[~std::uint64_t{object}] = {0, analysis_.objects[object].size, 1, true, true};
    double wanted = 0;
    for (auto& [name, allocation] : allocations) {
      if (!allocation.is_written) continue;
      Region& region = allocation.region;
      region.granule_bits = std::countr_zero(allocation.granules);
      region.cell_words = region.race_words = allocation.has_atomics ? 3 : 2;
      region.cells = ((allocation.end - allocation.start) >> region.granule_bits) + 1;
      wanted += static_cast<double>(region.cells * region.cell_words);
    }
    for (auto& [name, allocation] : allocations) {
      Region& region = allocation.region;
      if (wanted > static_cast<double>(room))
        region.cells = static_cast<std::uint64_t>(static_cast<double>(region.cells) *
                                                  static_cast<double>(room) / wanted);
      region.first_word = words_;
      words_ += region.cells * region.cell_words;
    }
    for (const std::uint32_t object : analysis_.global_variables)
      regions_[object] = allocations[~std::uint64_t{object}].region;
    for (std::size_t index = 0; index < targets.size(); ++index) {
      const auto found = allocations.find(targets[index].allocation);
      if (found == allocations.end() || kernel_.objects[index] == checks::Object::kUnknown) continue;
      (regions_[kernel_.objects[index]] = found->second.region).offset =
          targets[index].offset - found->second.start;
    }
  }

  const checks::Analysis& analysis_;
  const checks::Kernel& kernel_;
  checks::HistoryPlan plan_;
  std::vector<Region> regions_;
  std::uint64_t words_ = 0;
};

}  // namespace

std::uint64_t History::most_words() const {
  cl_device_id device =
      wire::from_bytes<cl_device_id>(ask(context_.cl().clGetCommandQueueInfo, queue_, CL_QUEUE_DEVICE).value);
  const auto answer = [&](cl_uint name) {
    return wire::from_bytes<cl_ulong>(ask(context_.cl().clGetDeviceInfo, device, name).value);
  };
  const std::uint64_t most =
      std::min(answer(CL_DEVICE_MAX_MEM_ALLOC_SIZE), answer(CL_DEVICE_GLOBAL_MEM_SIZE) / 4);
  return (context_.profile().has(drivers::kUsesHostMemory) ? std::min(most, kLargestInHostMemory) : most) /
         kWordBytes;
}

void History::clear(std::size_t size) {
  if (size > size_) {
    release();
    words_ = create(context_.cl().clCreateBuffer, context_.handle(), CL_MEM_READ_WRITE, size, nullptr);
    size_ = size;
  }
  fill_with_byte(queue_, words_.get(), {0, size});
}

Real<cl_mem> History::begin(const checks::Analysis& analysis, const checks::Kernel& kernel,
                            const state::Launch& launch, const std::vector<Target>& targets) {
  for (std::uint64_t most = most_words();;) {
    const Layout layout(analysis, kernel, launch, targets, context_, most);
    try {
      clear(std::max<std::uint64_t>(layout.words(), 1) * kWordBytes);
    } catch (const DriverError&) {
      release();
      // The program's own buffers may have taken the room.
      most = std::min(most, layout.words()) / 4;
      if (most * kWordBytes < kLargestKept) throw;
      continue;
    }
    state::Bytes plan = layout.plan();
    return create(context_.cl().clCreateBuffer, context_.handle(), CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                  plan.size(), plan.data());
  }
}

void History::release_if_large() {
  if (size_ > kLargestKept) release();
}

}  // namespace bulkhead::worker
