#include "model/command.h"

#include "model/compartment.h"

namespace bulkhead::model {

std::optional<ByteRange> CommandDesc::written_range() const {
  if (transfer && transfer->box().is_linear())
    return ByteRange{transfer->box().device.origin[0], transfer->bytes()};
  if (const auto* fill = std::get_if<wire::Fill>(&operation);
      fill != nullptr && type == CL_COMMAND_FILL_BUFFER)
    return ByteRange{fill->to.origin[0], fill->extent[0]};
  if (const auto* copy = std::get_if<wire::Copy>(&operation);
      copy != nullptr && type == CL_COMMAND_COPY_BUFFER)
    return ByteRange{copy->to.origin[0], copy->extent[0]};
  return std::nullopt;
}

// Whoever drops the last reference holds the compartment's lock, and so keeps it alive.
void Command::operator delete(Command* command, std::destroying_delete_t /*tag*/) {
  FreeList& memory = command->compartment().scheduler().command_memory();
  command->~Command();
  memory.give_back(command);
}

std::optional<Step> Command::as_step() const {
  if (refused_) return std::nullopt;
  if (desc_.transfer) return desc_.transfer->as_step(queue_->id());
  if (std::holds_alternative<wire::Marker>(desc_.operation)) return std::nullopt;
  return wire::Enqueue{.queue = queue_->id(), .operation = desc_.operation};
}

std::optional<Step> Command::take_step() {
  if (!std::holds_alternative<wire::Launch>(desc_.operation)) return as_step();
  return wire::Enqueue{.queue = queue_->id(), .operation = std::move(desc_.operation)};
}

void Command::start_over() {
  if (desc_.transfer) desc_.transfer->stop();
  stage_ = Stage::kHeld;
  unsent_before_ = unfinished_before_;
  submissions_out_ = 0;
  last_ticket_ = wire::Ticket::kNone;
  failed_tickets_.clear();
  verdict_call_ = wire::CallId::kNone;
  listed_ = moved_all_ = false;
  profile_.reset();
}

}  // namespace bulkhead::model
