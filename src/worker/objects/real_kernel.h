#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>
#include "base/state/launch.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "worker/build/checked_program.h"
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
  void use_checks(std::shared_ptr<CheckedProgram> checked) { checks_ = std::move(checked); }
  // Null if nobody has asked for checks.
  const std::shared_ptr<CheckedProgram>& checks() const { return checks_; }
  // What its source says, if its program has been built with checks. Otherwise null.
  const checks::Kernel* facts() const;
  // Whether its launches are to be checked, as far as is known before its checked forms are built.
  bool has_checks() const { return checks_ && why_unchecked().empty(); }
  std::string why_unchecked() const;
  // Builds it on first use. Null if the driver refuses it, and then error_of() says why.
  RealKernel* in_form(CheckedProgram::Form form);
  const std::string& error_of(CheckedProgram::Form form) const {
    return forms_.at(static_cast<std::size_t>(form)).error;
  }
  const std::string& name() const { return name_; }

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

  struct InForm {
    std::unique_ptr<RealKernel> kernel;
    std::string error;
  };

  wire::KernelFacts::Parameter classify(cl_uint index);

  std::shared_ptr<RealProgram> program_;
  std::string name_;
  Real<cl_kernel> handle_;
  std::vector<HeldArgument> arguments_;  // As the driver has them now.
  bool has_svm_list_ = false;
  std::shared_ptr<CheckedProgram> checks_;
  std::array<InForm, CheckedProgram::kForms> forms_;
};

}  // namespace bulkhead::worker
