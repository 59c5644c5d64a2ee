// The compartment's everyday work: calls, waiting, and the link's thread. residence.cpp has how it gets,
// gives up and loses its worker.
#include "model/compartment.h"

#include <algorithm>

#include "model/callbacks.h"
#include "model/context.h"
#include "model/context_lock.h"
#include "settings/settings.h"

namespace bulkhead::model {
namespace {

using supervisor::Link;

// A waiter wakes this often, in case a kernel has overwritten the doorbell.
constexpr std::chrono::milliseconds kResynchroniseInterval{500};

supervisor::WorkerKey worker_key_for(const Devices& devices, wire::Properties properties) {
  supervisor::WorkerKey key{devices.front()->platform().library,
                            {{}, std::move(properties), settings::current().check, report::is_tracing()}};
  for (const auto& device : devices) key.context.devices.push_back(device->path());
  return key;
}

// The opposite of a lock guard, which also counts who is out.
class ScopedUnlock {
 public:
  ScopedUnlock(std::mutex& mutex, int& absent) : mutex_(mutex), absent_(absent) {
    ++absent_;
    mutex_.unlock();
  }
  ScopedUnlock(const ScopedUnlock&) = delete;
  ScopedUnlock& operator=(const ScopedUnlock&) = delete;
  ~ScopedUnlock() {
    mutex_.lock();
    --absent_;
  }

 private:
  std::mutex& mutex_;
  int& absent_;
};

}  // namespace

Compartment::Compartment(Devices devices, wire::Properties driver_properties)
    : devices_(std::move(devices)), key_(worker_key_for(devices_, std::move(driver_properties))) {
  for (const auto& device : devices_)
    profile_.add(
        {wire::text_in(device->platform().answers, CL_PLATFORM_NAME), device->name(), device->type()});
}

std::list<Resource*>::iterator Compartment::add(Resource& resource) {
  policy_->record(resource.creation());
  return resources_.insert(resources_.end(), &resource);
}

void Compartment::remove(std::list<Resource*>::iterator listing) {
  const wire::Release release{(*listing)->id()};
  resources_.erase(listing);
  try {
    if (link_) link_->post(release);
    if (parked_) released_while_parked_.push_back(release.id);
    if (!lost_) policy_->record(release);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the real object only lives longer.
  }
}

wire::Reply Compartment::call(const wire::Request& request) {
  while (true) {
    Link& asked = link();
    const std::uint64_t link_number = links_so_far_;
    const wire::CallId id = asked.ask(request);
    const PendingCall& pending = calls_.emplace(id, PendingCall{&request}).first->second;
    const auto forget = [id](Compartment* self) { self->calls_.erase(id); };
    const std::unique_ptr<Compartment, decltype(forget)> until_return(this, forget);
    std::optional<wire::Reply> reply;
    wait_until(
        [&] { return !link_ || links_so_far_ != link_number || reply || (reply = link_->take_reply(id)); });
    if (reply) return std::move(*reply);
    if (pending.compiler_fault) throw CompilerFault(*pending.compiler_fault);
  }
}

wire::Reply Compartment::allocate(const wire::Request& request) {
  wire::Reply reply = call(request);
  while (make_room(reply.status)) reply = call(request);
  if (reply.status != CL_SUCCESS) throw Error(reply.status);
  return reply;
}

void Compartment::prepare_for_build() {
  link();
  policy_->expect_build();
  pump(Effort::kAny);
}

std::shared_ptr<supervisor::Region> Compartment::try_to_share(std::size_t size, Link::Pinning pinning) {
  Link& present = link();
  if (supervisor::Region::are_scarce()) return nullptr;
  try {
    return present.share(size, pinning);
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

const wire::MakeProgram* Compartment::build_called(wire::CallId call) const {
  const auto found = calls_.find(call);
  return found == calls_.end() ? nullptr : std::get_if<wire::MakeProgram>(found->second.request);
}

wire::CallId Compartment::only_build() const {
  const std::vector<wire::CallId> builds = workload().builds;
  return builds.size() == 1 ? builds.front() : wire::CallId::kNone;
}

void Compartment::blame_build(wire::CallId call, const std::string& cause) {
  calls_.at(call).compiler_fault = cause;
}

void Compartment::pump(Effort effort, bool handles_faults) {
  // Finishing a command can destroy the context, and any step can replace the link.
  while (link_) {
    const Ref<Context> keep(context_);
    const std::shared_ptr<Link> link = link_;
    try {
      link->receive();
      for (const std::string& message : std::exchange(link->driver_messages(), {})) context_->notify(message);
      // Looking into one can bring in more, and each needs its launch to be still in flight.
      while (!link->overflows().empty()) {
        for (const auto& overflow : std::exchange(link->overflows(), {})) policy_->note_overflow(overflow);
      }
      scheduler_.take_in(*link);
      if (!link->fault()) scheduler_.advance(effort);
      if (!link->fault()) tend_checkpoints();
    } catch (const supervisor::WorkerFailed&) {  // NOLINT(bugprone-empty-catch): the link has the fault.
    } catch (const std::exception& error) {
      abandon(error);
    }
    if (link->fault() && link == link_) {
      if (unlocked_ != 0 || !handles_faults) return;
      handle_fault();
    } else if (link->completions().empty() && !scheduler_.has_ready(effort)) {
      return;
    }
  }
  scheduler_.advance(effort);
}

void Compartment::abandon(const std::exception& error) {
  if (link_) link_->fail({supervisor::cause::kAbandoned, 0, error.what()});
}

void Compartment::tend_checkpoints() {
  const bool quiet = scheduler_.is_quiet();
  const RecoveryPolicy::Urgency urgency = policy_->wants_checkpoint(quiet);
  scheduler_.pause(urgency == RecoveryPolicy::Urgency::kNow && !quiet);
  if (quiet && urgency != RecoveryPolicy::Urgency::kNone) policy_->checkpoint();
}

Compartment::Mark Compartment::mark() const {
  return {links_so_far_, link_ ? link_->mark() : Link::Mark(), changes_};
}

void Compartment::sleep_past(const Mark& before) {
  if (links_so_far_ != before.link_number || changes_ != before.changes) return;
  summon_attendant();
  hand_over_deferred();
  if (const std::shared_ptr<Link> link = link_) {
    {
      const ScopedUnlock unlock(mutex_, sleepers_);
      link->sleep_past(before.on_link, kResynchroniseInterval);
    }
    if (link == link_ && link->mark() == before.on_link) link->resynchronise();
  } else {
    const ScopedUnlock unlock(mutex_, sleepers_);
    changed_.sleep_unless([&] { return changes_ != before.changes; }, std::nullopt);
  }
}

void Compartment::unlocked(const std::function<void()>& work) {
  {
    const ScopedUnlock unlock(mutex_, unlocked_);
    work();
  }
  announce();
}

void Compartment::announce() {
  if (sleepers_ == 0) return;
  ++changes_;
  changed_.ring();
  if (link_) link_->announce();
}

void Compartment::defer_in_reverse(std::vector<std::function<void()>> actions) {
  std::move(actions.rbegin(), actions.rend(), std::back_inserter(deferred_));
}

void Compartment::hand_over_deferred() {
  for (auto& action : std::exchange(deferred_, {})) post_callback(std::move(action));
}

void Compartment::leave() {
  summon_attendant();
  if (deferred_.empty()) return mutex_.unlock();
  const std::vector<std::function<void()>> actions = std::exchange(deferred_, {});
  mutex_.unlock();
  for (const auto& action : actions) action();
}

void Compartment::summon_attendant() {
  if (!link_) return;
  const bool listen = !attention_.every_notice && needs_attendant();
  const bool tick = !attention_.after && watchdog_.interval() && has_work();
  if (!listen && !tick && !scheduler_.has_ready(Effort::kAny)) return;
  attention_.every_notice |= listen;
  if (tick) attention_.after = watchdog_.interval();
  link_->wake_service_thread();
}

Watchdog::Workload Compartment::workload() const {
  Watchdog::Workload work{settings::current().timeout ? scheduler_.runnable() : std::vector<wire::Ticket>()};
  for (const auto& [id, pending] : calls_) {
    if (link_->has_reply(id)) continue;
    (std::holds_alternative<wire::MakeProgram>(*pending.request) ? work.builds : work.calls).push_back(id);
  }
  return work;
}

Link::Attention Compartment::attend(Link& link) {
  const ContextLock lock(shared_from_this());
  if (&link != link_.get()) return {};
  try {
    pump(Effort::kAny);
    if (&link == link_.get() && watchdog_.interval()) {
      if (const auto overdue = watchdog_.inspect(workload())) link.fail(*overdue);
    }
    hand_over_deferred();
  } catch (const std::exception& error) {
    abandon(error);
  }
  if (&link != link_.get()) return {};
  attention_ = {needs_attendant(), has_work() ? watchdog_.interval() : std::nullopt};
  return attention_;
}

}  // namespace bulkhead::model
