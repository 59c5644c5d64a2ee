#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "worker/driver/driver.h"

namespace bulkhead::worker {

class RealContext;
class CheckedProgram;

Real<cl_program> from_source(const RealContext& context, const std::string& source);

// Owns one of the driver's programs, and can save it as bytes. A program loaded from those bytes answers
// queries as the original did, although the driver knows it only as a binary.
class RealProgram {
 public:
  explicit RealProgram(Real<cl_program> handle) : handle_(std::move(handle)) {}

  // Nothing if the bytes are damaged, or the driver refuses them.
  static std::shared_ptr<RealProgram> load(const state::Bytes& saved, const RealContext& context,
                                           const state::BuildStep& step);
  // Empty unless the program has a binary for every device of the context.
  state::Bytes save(const RealContext& context) const;
  // Has queries give these as its options, in place of those that it was really built with.
  void report_options(const RealContext& context, const std::string& options);
  // Under --check=bounds, for a program that has a kernel to check. It is set before any other thread has the
  // program.
  const std::shared_ptr<CheckedProgram>& checked() const { return checked_; }
  void set_checked(std::shared_ptr<CheckedProgram> checked) { checked_ = std::move(checked); }

  bool was_loaded() const { return was_loaded_; }

  cl_program handle() const { return handle_.get(); }
  std::vector<state::Bytes> binaries() const;
  wire::Answer kernel_names(const RealContext& context) const;
  // Nothing if the driver will not say.
  std::optional<std::size_t> kernel_count() const;
  // Whether it has kernels to run on some device, unlike an object or a library.
  bool is_executable(const RealContext& context) const;
  wire::Answer build_info(const RealContext& context, state::DeviceIndex device, cl_uint name) const;
  wire::Answer kernel_info(cl_kernel kernel, const std::string& kernel_name, cl_uint name) const;
  wire::Answer argument_info(cl_kernel kernel, const std::string& kernel_name, cl_uint index,
                             cl_uint name) const;

 private:
  struct Saved;

  std::optional<wire::Answer> recall(const std::string& question) const;

  Real<cl_program> handle_;
  std::map<std::string, wire::Answer> remembered_;
  bool was_loaded_ = false;
  std::shared_ptr<CheckedProgram> checked_;
};

}  // namespace bulkhead::worker
