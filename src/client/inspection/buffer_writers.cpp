#include "client/inspection/buffer_writers.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <vector>

#include "base/state/fields.h"
#include "base/state/launch.h"
#include "client/inspection/kernel_parameters.h"
#include "client/inspection/launch_facts.h"
#include "client/model/scheduling/command.h"

namespace bulkhead::inspection {

void BufferWriters::note_launch(const model::CommandDesc& desc, const Parameters& parameters) {
  constexpr std::size_t kMostKernels = 16;
  const std::vector<state::Argument>& arguments = std::get<state::Launch>(desc.operation).arguments;
  std::shared_ptr<const Launch> launch;
  for (std::size_t index = 0; index < std::min(arguments.size(), parameters->size()); ++index) {
    if (arguments[index].form != state::Argument::Form::kMemory || !parameters->at(index).may_be_written())
      continue;
    if (!launch)
      launch = std::make_shared<const Launch>(
          Launch{desc.kernel->name(), desc.kernel->executable().id(), LaunchRecord(desc), parameters});
    Writers& writers = buffers_[arguments[index].object];
    writers.latest = launch;
    writers.kernels.insert(desc.kernel->id());
    if (writers.kernels.size() > kMostKernels) writers.kernels.erase(writers.kernels.begin());
  }
}

std::shared_ptr<const BufferWriters::Launch> BufferWriters::latest_of(state::Id buffer) const {
  const auto found = buffers_.find(buffer);
  return found != buffers_.end() ? found->second.latest : nullptr;
}

bool BufferWriters::has_stray_writes(state::Id buffer) const {
  const auto found = buffers_.find(buffer);
  return found != buffers_.end() && std::ranges::any_of(found->second.kernels, [this](state::Id kernel) {
           return stray_.contains(kernel);
         });
}

}  // namespace bulkhead::inspection
