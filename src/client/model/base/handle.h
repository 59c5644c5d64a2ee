#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "client/supervisor/fault.h"

// What the program holds. A handle's memory is never freed and is reused only much later, so the loader can
// read a stale one, and we can tell what it was.
namespace bulkhead::model {

using supervisor::Error;

// Thrown for a mistake in the program that would crash, or quietly corrupt, a real driver. It gets a report
// as well as an error code.
class Misuse : public Error {
 public:
  using Error::Error;
};

// Thrown in a forked child for one of its parent's objects.
class Inherited : public Error {
 public:
  using Error::Error;
};

enum class Kind : std::uint8_t {
  kPlatform,
  kDevice,
  kContext,
  kQueue,
  kMemory,
  kSampler,
  kProgram,
  kKernel,
  kEvent
};

const char* name_of(Kind kind);
// CL_INVALID_MEM_OBJECT and its like.
cl_int invalid_code(Kind kind);

// What a cl_mem, a cl_kernel or any other handle of the program's points to. It leads the loader to the
// dispatch table, and an entry point to the object.
class Handle {
 public:
  // The table that loaders find in every handle. Set before the first is opened.
  static void set_dispatch(const void* table);

  // `owner` is what must stay alive for `object` to be looked at: its compartment, or a device itself.
  static Handle* open(Kind kind, void* object, const std::shared_ptr<void>& owner);
  void close();

  // Null unless `address` is, or once was, a handle of ours.
  static Handle* at(const void* address);
  // The open handle of that kind at `address`. Throws Error for null or an inherited one, otherwise Misuse.
  static Handle& require(const void* address, Kind kind);
  static void for_each(const std::function<void(Handle&)>& visit);

  Kind kind() const { return kind_; }
  void* object() const { return object_; }  // Null once closed.
  bool is_owned_by(const void* owner) const { return owner_address_ == owner; }
  bool is_inherited() const;
  std::shared_ptr<void> owner();

  [[noreturn]] void throw_destroyed() const;

 private:
  [[noreturn, gnu::cold]] static void refuse(const void* address, Kind kind);

  const void* dispatch_ = nullptr;
  std::atomic<void*> object_{nullptr};
  std::atomic<const void*> owner_address_{nullptr};
  std::weak_ptr<void> owner_;
  std::atomic<unsigned> generation_{0};
  std::atomic<Kind> kind_{Kind::kPlatform};
  std::atomic_flag owner_in_use_;
};

}  // namespace bulkhead::model
