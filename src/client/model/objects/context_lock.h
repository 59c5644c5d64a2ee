#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include "client/model/base/handle.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/object.h"

namespace bulkhead::model {

// Holds a compartment's lock, and keeps it alive. On leaving, runs what was deferred until then.
class ContextLock {
 public:
  explicit ContextLock(std::shared_ptr<Compartment> compartment) : compartment_(std::move(compartment)) {
    compartment_->mutex().lock();
  }
  // Check the result before use.
  ContextLock(std::shared_ptr<Compartment> compartment, std::try_to_lock_t /*tag*/)
      : compartment_(std::move(compartment)) {
    if (!compartment_->mutex().try_lock()) compartment_.reset();
  }
  ContextLock(const ContextLock&) = delete;
  ContextLock& operator=(const ContextLock&) = delete;
  ~ContextLock() {
    if (compartment_) compartment_->unlock();
  }

  explicit operator bool() const { return compartment_ != nullptr; }
  Compartment& compartment() const { return *compartment_; }

 private:
  std::shared_ptr<Compartment> compartment_;
};

// Hands the callbacks that became due in its scope to the callback thread. For a thread of the library's own,
// whose work a callback may wait for. Make it under the lock.
class NoCallbacksHere {
 public:
  explicit NoCallbacksHere(Compartment& compartment) : compartment_(compartment) {}
  NoCallbacksHere(const NoCallbacksHere&) = delete;
  NoCallbacksHere& operator=(const NoCallbacksHere&) = delete;
  ~NoCallbacksHere() { compartment_.mutex().hand_over_deferred(); }

 private:
  Compartment& compartment_;
};

// For use at exit, when the lock's holder may be a thread that will never run again. False if it gave up.
template <typename Use>
bool with_lock_if_soon(const std::shared_ptr<Compartment>& compartment, std::chrono::milliseconds patience,
                       const Use& use) {
  for (constexpr std::chrono::milliseconds kPause{1}; patience.count() > 0; patience -= kPause) {
    if (const ContextLock lock(compartment, std::try_to_lock); lock) {
      use();
      return true;
    }
    std::this_thread::sleep_for(kPause);
  }
  return false;
}

// Another of the call's handles. Throws as Handle::require() does, and CL_INVALID_CONTEXT for another
// context's.
template <typename T>
T& resolve(const Compartment& compartment, const void* address) {
  const Handle& handle = Handle::require(address, T::kKind);
  if (!handle.is_owned_by(&compartment)) {
    throw Misuse(CL_INVALID_CONTEXT, std::string("the ") + name_of(T::kKind) + " belongs to another context");
  }
  return static_cast<T&>(*static_cast<Object*>(handle.object()));
}

// Finds the object behind a handle, and holds its compartment's lock while an entry point uses it.
template <typename T>
class Locked : public ContextLock {
 public:
  explicit Locked(const void* address)
      : ContextLock(compartment_of(address)), object_(&model::resolve<T>(compartment(), address)) {}

  T* operator->() const { return object_.get(); }
  T& operator*() const { return *object_; }

  template <typename Other>
  Other& resolve(const void* address) const {
    return model::resolve<Other>(compartment(), address);
  }

 private:
  static std::shared_ptr<Compartment> compartment_of(const void* address) {
    Handle& handle = Handle::require(address, T::kKind);
    std::shared_ptr<void> owner = handle.owner();
    if (!owner) handle.throw_destroyed();
    return std::static_pointer_cast<Compartment>(std::move(owner));
  }

  Ref<T> object_;
};

}  // namespace bulkhead::model
