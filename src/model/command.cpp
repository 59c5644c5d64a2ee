#include "model/command.h"

#include "model/compartment.h"

namespace bulkhead::model {

std::optional<ByteRange> Order::written_range() const {
  if (transfer && transfer->haul().is_linear())
    return ByteRange{transfer->haul().device.origin[0], transfer->bytes()};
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
  Recycler& memory = command->home().scheduler().command_memory();
  command->~Command();
  memory.give_back(command);
}

std::optional<Step> Command::as_step() const {
  if (refused_) return std::nullopt;
  if (order_.transfer) return order_.transfer->as_step(queue_->id());
  if (std::holds_alternative<wire::Marker>(order_.operation)) return std::nullopt;
  return wire::Enqueue{.queue = queue_->id(), .operation = order_.operation};
}

std::optional<Step> Command::take_step() {
  if (!std::holds_alternative<wire::Launch>(order_.operation)) return as_step();
  return wire::Enqueue{.queue = queue_->id(), .operation = std::move(order_.operation)};
}

void Command::start_over() {
  if (order_.transfer) order_.transfer->stop();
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
