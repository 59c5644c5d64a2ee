#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>
#include "base/state/launch.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "worker/build/real_program.h"

namespace bulkhead::worker {

class Objects;

// Owns one of the driver's kernels. Each use brings a full list of arguments, and this sets those that have
// changed.
class RealKernel {
 public:
  RealKernel(std::shared_ptr<RealProgram> program, std::string name);

  wire::KernelFacts examine(const std::vector<cl_device_id>& devices);
  // Sets one argument. Throws the driver's refusal.

  // Throws the driver's refusal.
  void set(cl_uint index, const state::Argument& argument, Objects& objects);
  // The real kernel with exactly these arguments set, and the unset ones not.
  cl_kernel with(const std::vector<state::Argument>& arguments, Objects& objects);
  // The same, for execution::enqueue_launch: it has no list of SVM pointers left from another launch.
  cl_kernel for_launch(const state::Launch& launch, Objects& objects);
  // Starts again from a kernel with no arguments.
  void renew();

  // Has its launches use that program's kernel of the same name, if it has one.
  void use_checks(std::shared_ptr<const CheckedProgram> checked);
  // Null if nobody has asked for checks.
  const std::shared_ptr<const CheckedProgram>& checks() const { return checks_; }
  // What its source says, if its program has been built with checks. Otherwise null.
  const checks::Kernel* facts() const;
  // The kernel with checks. Null if there is none.
  RealKernel* checked() const { return checked_.get(); }
  const std::string& name() const { return name_; }
  // Under --check=race.
  unsigned samples() const { return samples_; }
  void count_sample() { ++samples_; }

  wire::Answer info(cl_uint name) const { return program_->kernel_info(handle_.get(), name_, name); }
  wire::Answer argument_info(cl_uint index, cl_uint name) const {
    return program_->argument_info(handle_.get(), name_, index, name);
  }

 private:
  struct HeldArgument {
    state::Argument value;
    // Some drivers bind an SVM address to its allocation when it is set. See Objects::svm_generation().
    std::uint64_t svm_generation = 0;
  };

  wire::KernelFacts::Parameter classify(cl_uint index);

  std::shared_ptr<RealProgram> program_;
  std::string name_;
  Real<cl_kernel> handle_;
  std::vector<HeldArgument> arguments_;  // As the driver has them now.
  bool has_svm_list_ = false;
  std::shared_ptr<const CheckedProgram> checks_;
  std::unique_ptr<RealKernel> checked_;
  unsigned samples_ = 0;
};

}  // namespace bulkhead::worker
