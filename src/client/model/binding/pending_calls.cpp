#include "client/model/binding/pending_calls.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>
#include "base/state/records.h"
#include "client/model/binding/watchdog.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

std::optional<wire::Reply> PendingCalls::call(const wire::Request& request) {
  const std::uint64_t generation = binding_.generation();
  const wire::CallId id = binding_.connection()->ask(request);
  const Call& pending = calls_.emplace(id, Call{&request}).first->second;
  const auto forget = [id](PendingCalls* self) { self->calls_.erase(id); };
  const std::unique_ptr<PendingCalls, decltype(forget)> until_return(this, forget);

  std::optional<wire::Reply> reply;
  loop_.wait_until([&] {
    if (!binding_.is<Binding::Live>() || binding_.generation() != generation) return true;
    if (!reply) reply = binding_.connection()->take_reply(id);
    return reply.has_value();
  });
  if (!reply && pending.compiler_fault) throw CompilerFault(*pending.compiler_fault);
  return reply;
}

Watchdog::Workload PendingCalls::workload() const {
  Watchdog::Workload work;
  for (const auto& [id, pending] : calls_) {
    if (binding_.connection()->has_reply(id)) continue;
    (std::holds_alternative<state::ProgramRecord>(*pending.request) ? work.builds : work.calls).push_back(id);
  }
  return work;
}

const state::ProgramRecord* PendingCalls::build_called(wire::CallId call) const {
  const auto found = calls_.find(call);
  return found == calls_.end() ? nullptr : std::get_if<state::ProgramRecord>(found->second.request);
}

wire::CallId PendingCalls::only_build() const {
  const std::vector<wire::CallId> builds = workload().builds;
  return builds.size() == 1 ? builds.front() : wire::CallId::kNone;
}

}  // namespace bulkhead::model
