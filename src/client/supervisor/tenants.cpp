#include "client/supervisor/tenants.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <memory>
#include "base/os/mutex.h"

namespace bulkhead::supervisor {

std::shared_ptr<Tenants::Tenant> Tenants::join() {
  const os::MutexLock lock(mutex_);
  return tenants_.emplace_back(std::make_shared<Tenant>());
}

void Tenants::leave(const std::shared_ptr<Tenant>& tenant) {
  publish(*tenant, Finding::kNotShownGuilty);
  const os::MutexLock lock(mutex_);
  // One that leaves amid launches does so after a fault, and the others may yet ask about it.
  if (!tenant->has_launches) std::erase(tenants_, tenant);
}

std::size_t Tenants::count() {
  const os::MutexLock lock(mutex_);
  return tenants_.size();
}

bool Tenants::has_other_suspect(const Tenant& tenant) {
  const os::MutexLock lock(mutex_);
  return std::ranges::any_of(
      tenants_, [&](const auto& other) { return other.get() != &tenant && other->has_launches; });
}

void Tenants::publish(Tenant& tenant, Finding finding) {
  const os::MutexLock lock(mutex_);
  if (tenant.finding == Finding::kPending) tenant.finding = finding;
  published_.notify_all();
}

bool Tenants::await_other_guilty(const Tenant& tenant) {
  // Replays have deadlines of their own. This one is for a context that never gets to its fault.
  constexpr std::chrono::minutes kLongestWait{10};
  const auto any_other_has = [&](Finding finding) REQUIRES(mutex_) {
    return std::ranges::any_of(tenants_, [&](const auto& other) {
      return other.get() != &tenant && other->has_launches && other->finding == finding;
    });
  };
  os::MutexLock lock(mutex_);
  published_.wait_for(lock, kLongestWait,
                      [&]() REQUIRES(mutex_) { return !any_other_has(Finding::kPending); });
  return any_other_has(Finding::kGuilty);
}

}  // namespace bulkhead::supervisor
