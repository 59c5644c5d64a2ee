#pragma once

#include <CL/cl.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include <functional>
#include <map>
#include <ostream>
#include <string_view>
#include "base/execution/launch.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "capsule/capsule.h"
#include "runner/calls.h"

namespace bulkhead::diagnosis::runner {

std::vector<cl_device_id> all_devices();
capsule::Device identify(cl_device_id device);

// Runs one capsule on one device, with the same OpenCL calls that reproducer.cpp writes out in C. Each step
// throws CallFailed. Nothing is released, because the process ends with the run and its driver may be broken
// by then.
class Session final : private execution::Handles {
 public:
  explicit Session(cl_device_id device);

  // What the device has for a work-group, in bytes.
  cl_ulong local_memory() const;

  // Throws std::runtime_error if the device cannot have that much memory.
  void require_room(std::uint64_t bytes) const;

  // Buffers and images that have no contents get zeros.
  void create_objects(const state::Context& objects);
  void build(const capsule::Program& program) { program_ = build(program.recipe); }
  void create_kernel(const std::string& name, const state::Launch& launch);
  void launch(const state::Launch& launch);

  // One for each buffer.
  std::vector<std::uint64_t> checksums(const capsule::Capsule& capsule) const;

  // The contents of each of its memories.
  void write_outputs(const capsule::Capsule& capsule, std::ostream& file) const;

  // Empty if the driver does not say.
  std::string parameter(cl_uint index, cl_kernel_arg_info what) const;

  // The size that the kernel requires, or else one that a GPU driver might choose.
  state::Size3 typical_local_size(const state::Launch& launch) const;

 private:
  cl_mem memory(state::Id id) override { return memories_.at(id); }
  cl_sampler sampler(state::Id id) override { return samplers_.at(id); }
  cl_command_queue device_queue(state::Id /*id*/) override {
    throw std::logic_error("a capsule has no queue");
  }
  void zero(const state::Object& memory) const;
  cl_program build(state::Recipe recipe) const;
  void read_in_parts(const state::Object& memory, const std::function<void(std::string_view)>& take) const;

  cl_device_id device_;
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  std::map<state::Id, cl_mem> memories_;
  std::map<state::Id, cl_sampler> samplers_;
  cl_program program_ = nullptr;
  cl_kernel kernel_ = nullptr;
};

}  // namespace bulkhead::diagnosis::runner
