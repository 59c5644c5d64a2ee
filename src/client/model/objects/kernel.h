#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>
#include "base/os/pointer_scan.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "client/model/base/handle.h"
#include "client/model/base/ref.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/objects/program.h"
#include "client/model/objects/queue.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

// A launch with the objects that it uses.
struct BoundLaunch {
  state::Launch launch;
  Ref<KernelEntry> kernel;
  std::vector<Ref<Memory>> memories;
  std::vector<Ref<Object>> others;
  std::uint64_t shape = 0;  // A hash of all that its validity depends on.
};

// The object behind a cl_kernel, which keeps the arguments set so far. The driver hears of them only with
// each launch.
class Kernel : public Object {
 public:
  static constexpr Kind kKind = Kind::kKernel;

  Kernel(Program& program, Ref<KernelEntry> entry);
  ~Kernel() override;

  Ref<Kernel> clone() const;
  Program& program() const { return *program_; }
  KernelEntry& entry() const { return *entry_; }

  // These throw the driver's error, or Misuse.
  void set_argument(cl_uint index, std::size_t size, const void* value);
  void set_svm_argument(cl_uint index, const void* address);
  // Any address is valid, since a kernel may only compare it.
  void set_usm_argument(cl_uint index, const void* address);
  void set_svm_pointers(std::vector<std::uint64_t> addresses) { svm_pointers_ = std::move(addresses); }

  void set_usm_pointers(std::vector<std::uint64_t> addresses) { usm_pointers_ = std::move(addresses); }
  // From now on its launches may follow pointers into any unified shared memory.
  void allow_indirect_access() { has_indirect_access_ = true; }

  std::optional<cl_uint> first_unset_argument() const;
  const std::vector<state::Argument>& arguments() const { return arguments_; }
  // What the checks keep about it.
  std::shared_ptr<void>& mark() { return mark_; }

  // Completes `launch`, which has the ranges, with the arguments as they are now.
  BoundLaunch bind(state::Launch&& launch, const Queue& queue) const;
  // `query.object` is filled in, and the arguments too if the answer may depend on them.
  state::Bytes ask(wire::Query query) const;

 private:
  // As in the driver, an argument does not keep its object alive.
  struct BoundArgument {
    os::HiddenPointer<Handle> handle;
    std::uint64_t shape = 0;
  };

  wire::KernelFacts::Parameter parameter(cl_uint index) const;
  Object& bound_object(cl_uint index) const;
  void accept(cl_uint index, state::Argument argument, BoundArgument target);

  Ref<Program> program_;
  Ref<KernelEntry> entry_;
  std::vector<state::Argument> arguments_;
  std::vector<BoundArgument> bound_;
  std::vector<std::uint64_t> svm_pointers_;
  std::vector<std::uint64_t> usm_pointers_;
  bool has_indirect_access_ = false;
  std::shared_ptr<void> mark_;
};

}  // namespace bulkhead::model
