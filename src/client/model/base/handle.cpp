#include "client/model/base/handle.h"

#include <pthread.h>
#include <sched.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <new>
#include <string>

#include "base/os/mutex.h"
#include "base/os/thread.h"

namespace bulkhead::model {
namespace {

// A closed handle stays recognisable until this many others have been closed.
constexpr std::size_t kQuarantine = 16384;
constexpr std::size_t kFirstChunk = 1024;

// The name of a kind of handle, and the error code for an invalid one.
struct KindFacts {
  const char* name;
  cl_int invalid;
};

constexpr std::array<KindFacts, 9> kKinds{{{"platform", CL_INVALID_PLATFORM},
                                           {"device", CL_INVALID_DEVICE},
                                           {"context", CL_INVALID_CONTEXT},
                                           {"command queue", CL_INVALID_COMMAND_QUEUE},
                                           {"memory object", CL_INVALID_MEM_OBJECT},
                                           {"sampler", CL_INVALID_SAMPLER},
                                           {"program", CL_INVALID_PROGRAM},
                                           {"kernel", CL_INVALID_KERNEL},
                                           {"event", CL_INVALID_EVENT}}};

// Allocates all handles, in chunks that double in size and are never freed. A forked child keeps it, for its
// platforms and devices.
struct Arena {
  static Arena& instance() {
    static auto* const arena = [] {
      pthread_atfork([] { instance().mutex.lock(); }, [] { instance().mutex.unlock(); },
                     [] { instance().mutex.unlock(); });
      return new Arena;
    }();
    return *arena;
  }

  static std::size_t capacity(std::size_t chunk) { return kFirstChunk << chunk; }

  Handle* take() {
    const os::MutexLock lock(mutex);
    if (closed.size() > kQuarantine) {
      Handle* oldest = closed.front();
      closed.pop_front();
      return oldest;
    }
    if (chunk_count == 0 || used_in_last == capacity(chunk_count - 1)) {
      chunks.at(chunk_count) = new Handle[capacity(chunk_count)];
      ++chunk_count;
      used_in_last = 0;
    }
    return &chunks.at(chunk_count - 1)[used_in_last++];
  }

  os::Mutex mutex;
  std::array<Handle*, 32> chunks{};
  std::atomic<std::size_t> chunk_count{0};
  std::size_t used_in_last GUARDED_BY(mutex) = 0;
  std::deque<Handle*> closed GUARDED_BY(mutex);
  const void* dispatch = nullptr;
};

// Holds a spin lock on a flag for its lifetime.
class SpinGuard {
 public:
  explicit SpinGuard(std::atomic_flag& flag) : flag_(flag) {
    while (flag_.test_and_set(std::memory_order_acquire)) sched_yield();
  }
  SpinGuard(const SpinGuard&) = delete;
  SpinGuard& operator=(const SpinGuard&) = delete;
  ~SpinGuard() { flag_.clear(std::memory_order_release); }

 private:
  std::atomic_flag& flag_;
};

}  // namespace

const char* name_of(Kind kind) { return kKinds.at(static_cast<std::size_t>(kind)).name; }

cl_int invalid_code(Kind kind) { return kKinds.at(static_cast<std::size_t>(kind)).invalid; }

void Handle::set_dispatch(const void* table) { Arena::instance().dispatch = table; }

Handle* Handle::open(Kind kind, void* object, const std::shared_ptr<void>& owner) {
  Handle* handle = Arena::instance().take();
  const SpinGuard guard(handle->owner_in_use_);
  handle->dispatch_ = Arena::instance().dispatch;
  handle->kind_.store(kind, std::memory_order_relaxed);
  handle->generation_.store(os::fork_generation(), std::memory_order_relaxed);
  handle->owner_ = owner;
  handle->owner_address_.store(owner.get(), std::memory_order_relaxed);
  handle->object_.store(object, std::memory_order_release);
  return handle;
}

void Handle::close() {
  {
    const SpinGuard guard(owner_in_use_);
    object_.store(nullptr, std::memory_order_relaxed);
    owner_address_.store(nullptr, std::memory_order_relaxed);
    owner_.reset();
  }
  Arena& arena = Arena::instance();
  const os::MutexLock lock(arena.mutex);
  try {
    arena.closed.push_back(this);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is only never reused.
  }
}

Handle* Handle::at(const void* address) {
  const Arena& arena = Arena::instance();
  for (std::size_t chunk = 0, count = arena.chunk_count; chunk < count; ++chunk) {
    Handle* first = arena.chunks.at(chunk);
    const std::uintptr_t offset =
        reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(first);
    if (offset >= Arena::capacity(chunk) * sizeof(Handle)) continue;
    Handle* handle = &first[offset / sizeof(Handle)];
    return handle == address && handle->dispatch_ != nullptr ? handle : nullptr;
  }
  return nullptr;
}

Handle& Handle::require(const void* address, Kind kind) {
  Handle* handle = at(address);
  if (handle == nullptr || handle->kind_ != kind || handle->object() == nullptr || handle->is_inherited())
    refuse(address, kind);
  return *handle;
}

void Handle::refuse(const void* address, Kind kind) {
  if (address == nullptr) throw Error(invalid_code(kind));
  const Handle* handle = at(address);
  if (handle == nullptr) {
    throw Misuse(invalid_code(kind),
                 std::string("a pointer that is no OpenCL object was given as a ") + name_of(kind));
  }
  if (handle->kind_ != kind) {
    throw Misuse(invalid_code(kind), std::string("a handle of type ") + name_of(handle->kind_) +
                                         " was given as a " + name_of(kind));
  }
  if (handle->object() == nullptr) handle->throw_destroyed();
  throw Inherited(invalid_code(kind),
                  std::string("a forked child used a ") + name_of(kind) + " of its parent's");
}

void Handle::throw_destroyed() const {
  throw Misuse(invalid_code(kind_),
               std::string("the ") + name_of(kind_) + " was already released and destroyed");
}

bool Handle::is_inherited() const { return kind_ > Kind::kDevice && generation_ != os::fork_generation(); }

std::shared_ptr<void> Handle::owner() {
  const SpinGuard guard(owner_in_use_);
  return owner_.lock();
}

void Handle::for_each(const std::function<void(Handle&)>& visit) {
  const Arena& arena = Arena::instance();
  for (std::size_t chunk = 0; chunk < arena.chunk_count; ++chunk) {
    for (std::size_t i = 0; i < Arena::capacity(chunk); ++i) {
      Handle& handle = arena.chunks.at(chunk)[i];
      if (handle.object() != nullptr && !handle.is_inherited()) visit(handle);
    }
  }
}

}  // namespace bulkhead::model
