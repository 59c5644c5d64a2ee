#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "client/model/base/handle.h"
#include "client/model/base/ref.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/object.h"

namespace bulkhead::model {

// The object behind a cl_program, which keeps its source or binaries. Each build gives it a new Executable.
class Program : public Object {
 public:
  static constexpr Kind kKind = Kind::kProgram;

  // `origin` has no steps. Nothing is asked of the driver until it is needed.
  Program(Compartment& compartment, state::Recipe origin) : Object(compartment), origin_(std::move(origin)) {}

  const state::Recipe& origin() const { return origin_; }
  // Has the driver validate the origin now. Returns its status.
  cl_int examine(std::vector<cl_int>& binary_statuses);
  void specialise(cl_uint constant, state::Bytes value);

  // Builds, compiles or links, and returns the status for the call.
  cl_int run(state::BuildStep step);
  bool has_result() const { return executable_ || compiler_fault_; }

  Ref<Executable> executable();
  state::Bytes info(cl_program_info name);
  state::Bytes build_info(state::DeviceIndex device, cl_program_build_info name);

  Ref<KernelEntry> entry(const std::string& name);
  // A program cannot be built again while it has kernels.
  void attach_kernel() { ++kernels_; }
  void detach_kernel() { --kernels_; }

 private:
  struct FailedBuild {
    std::string options;
    std::string log;
  };

  state::Recipe recipe_with(const state::BuildStep& step) const;

  state::Recipe origin_;
  Ref<Executable> executable_;
  std::map<std::string, Ref<KernelEntry>> entries_;
  std::optional<FailedBuild> compiler_fault_;
  std::size_t kernels_ = 0;
  bool building_ = false;
};

}  // namespace bulkhead::model
