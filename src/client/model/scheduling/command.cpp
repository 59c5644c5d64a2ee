#include "client/model/scheduling/command.h"
#include <cstddef>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "base/state/behaviour.h"
#include "base/state/byte_ranges.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "client/model/objects/kernel.h"
#include "client/model/objects/memory.h"
#include "client/model/replay/step.h"
#include "protocol/wire/operations.h"

namespace bulkhead::model {

CommandDesc CommandDesc::of(BoundLaunch&& launch) {
  return {.type = CL_COMMAND_NDRANGE_KERNEL,
          .operation = std::move(launch.launch),
          .writes = std::move(launch.memories),
          .others = std::move(launch.others),
          .kernel = std::move(launch.kernel),
          .shape = launch.shape};
}

std::optional<state::ByteRange> CommandDesc::written_range() const {
  if (transfer && transfer->box().is_linear())
    return state::ByteRange{transfer->box().device.origin[0], transfer->bytes()};
  if (const auto* fill = std::get_if<wire::Fill>(&operation);
      fill != nullptr && type == CL_COMMAND_FILL_BUFFER)
    return state::ByteRange{fill->to.origin[0], fill->extent[0]};
  if (const auto* copy = std::get_if<wire::Copy>(&operation);
      copy != nullptr && type == CL_COMMAND_COPY_BUFFER)
    return state::ByteRange{copy->to.origin[0], copy->extent[0]};
  return std::nullopt;
}

bool CommandDesc::may_print() const {
  if (!kernel) return false;
  const state::KernelBehaviour* const known = std::get<state::KernelRecord>(kernel->record()).behaviour();
  return known == nullptr || known->may_print;
}

bool CommandDesc::may_write(const Memory& memory) const {
  const state::KernelBehaviour* const known =
      kernel ? std::get<state::KernelRecord>(kernel->record()).behaviour() : nullptr;
  if (known == nullptr) return true;
  const std::vector<state::Argument>& arguments = std::get<state::Launch>(operation).arguments;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (arguments[index].object == memory.id() &&
        (index >= known->parameters.size() || known->parameters[index].may_be_written))
      return true;
  }
  return false;
}

std::optional<Step> Command::as_step() const {
  if (is_refused()) return std::nullopt;
  if (desc_.transfer) return desc_.transfer->as_step(queue_->id());
  if (std::holds_alternative<wire::Marker>(desc_.operation)) return std::nullopt;
  return Executed{.queue = queue_->id(), .operation = desc_.operation};
}

std::optional<Step> Command::take_step() {
  if (!std::holds_alternative<state::Launch>(desc_.operation)) return as_step();
  return Executed{.queue = queue_->id(), .operation = std::move(desc_.operation)};
}

CommandDesc Command::take_back_desc() {
  CommandDesc desc = std::exchange(desc_, {});
  desc_.waits = desc.waits;
  if (desc.transfer) desc.transfer->stop();
  return desc;
}

}  // namespace bulkhead::model
