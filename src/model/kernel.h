#pragma once

#include "model/program.h"

namespace bulkhead::model {

struct CommandDesc;
class Queue;

// A kernel's name and the arguments set so far. The driver hears of them only with each launch.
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
  void set_svm_pointers(std::vector<std::uint64_t> addresses) { svm_pointers_ = std::move(addresses); }

  // Completes `launch`, which has the ranges, with the arguments as they are now.
  CommandDesc desc(wire::Launch&& launch, const Queue& queue) const;
  // `query.object` is filled in, and the arguments too if the answer may depend on them.
  wire::Bytes ask(wire::Query query) const;

 private:
  // As in the driver, an argument does not keep its object alive.
  struct Binding {
    Handle* handle = nullptr;
    std::uint64_t shape = 0;
  };

  wire::KernelFacts::Parameter parameter(cl_uint index) const;
  Object& bound_object(cl_uint index) const;
  void accept(cl_uint index, wire::Argument argument, Binding binding);

  Ref<Program> program_;
  Ref<KernelEntry> entry_;
  std::vector<wire::Argument> arguments_;
  std::vector<Binding> bindings_;
  std::vector<std::uint64_t> svm_pointers_;
};

}  // namespace bulkhead::model
