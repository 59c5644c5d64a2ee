#include "base/execution/programs.h"

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/execution/driver.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"

namespace bulkhead::execution {
namespace {

// Makes the OpenCL calls that a recipe describes, step by step, and remembers which call gave the status.
class ProgramBuilder {
 public:
  ProgramBuilder(cl_context context, const std::vector<cl_device_id>& devices)
      : context_(context), cl_(api(context)), devices_(devices) {}

  void create_origin(const state::Recipe& recipe) try {
    using enum state::Recipe::Origin;
    const std::vector<cl_device_id> devices = chosen(recipe.devices);
    if (recipe.origin == kSource) {
      built_.call = "clCreateProgramWithSource";
      built_.program = from_source(context_, recipe.text);
    } else if (recipe.origin == kBuiltIn) {
      built_.call = "clCreateProgramWithBuiltInKernels";
      built_.program = create(cl_.clCreateProgramWithBuiltInKernels, context_, count(devices), devices.data(),
                              recipe.text.c_str());
    } else if (recipe.origin == kBinaries) {
      load_binaries(devices, recipe.binaries);
    } else if (recipe.origin == kIl) {
      load_il(recipe);
    }
  } catch (const DriverError& error) {
    built_.status = error.status();
  }

  void run(const state::BuildStep& step, const std::vector<cl_program>& inputs) {
    const std::vector<cl_device_id> devices = chosen(step.devices);
    const char* const options = step.has_options ? step.options.c_str() : nullptr;
    if (step.action == state::BuildStep::Action::kLink) {
      built_.call = "clLinkProgram";
      built_.program.reset(required(cl_.clLinkProgram)(context_, count(devices), data_or_null(devices),
                                                       options, count(inputs), inputs.data(), nullptr,
                                                       nullptr, &built_.status));
    } else if (step.action == state::BuildStep::Action::kBuild) {
      built_.call = "clBuildProgram";
      built_.status = cl_.clBuildProgram(built_.program.get(), count(devices), data_or_null(devices), options,
                                         nullptr, nullptr);
    } else {
      compile(devices, options, step.headers);
    }
  }

  Built& built() { return built_; }

 private:
  static cl_uint count(const auto& list) { return static_cast<cl_uint>(list.size()); }

  std::vector<cl_device_id> chosen(const std::vector<state::DeviceIndex>& indexes) const {
    std::vector<cl_device_id> devices;
    for (const state::DeviceIndex index : indexes) devices.push_back(devices_.at(index));
    return devices;
  }

  void load_binaries(const std::vector<cl_device_id>& devices, const std::vector<state::Bytes>& binaries) {
    std::vector<std::size_t> sizes;
    std::vector<const unsigned char*> starts;
    for (const state::Bytes& binary : binaries) {
      sizes.push_back(binary.size());
      starts.push_back(reinterpret_cast<const unsigned char*>(binary.data()));
    }
    built_.binary_statuses.assign(binaries.size(), CL_SUCCESS);
    built_.call = "clCreateProgramWithBinary";
    built_.program = create(cl_.clCreateProgramWithBinary, context_, count(sizes), devices.data(),
                            sizes.data(), starts.data(), built_.binary_statuses.data());
  }

  void load_il(const state::Recipe& recipe) {
    built_.call = "clCreateProgramWithIL";
    Real<cl_program> program =
        create(cl_.clCreateProgramWithIL, context_, recipe.text.data(), recipe.text.size());
    for (const auto& [id, value] : recipe.constants) {
      built_.call = "clSetProgramSpecializationConstant";
      check(required(cl_.clSetProgramSpecializationConstant)(program.get(), id, value.size(), value.data()));
    }
    built_.program = std::move(program);
  }

  void compile(const std::vector<cl_device_id>& devices, const char* options,
               const std::vector<state::Header>& headers) {
    std::vector<Real<cl_program>> programs;
    std::vector<cl_program> handles;
    std::vector<const char*> names;
    for (const state::Header& header : headers) {
      handles.push_back(programs.emplace_back(from_source(context_, header.source)).get());
      names.push_back(header.name.c_str());
    }
    built_.call = "clCompileProgram";
    built_.status = required(cl_.clCompileProgram)(
        built_.program.get(), count(devices), data_or_null(devices), options, count(handles),
        data_or_null(handles), names.empty() ? nullptr : names.data(), nullptr, nullptr);
  }

  cl_context context_;
  const cl_icd_dispatch& cl_;
  const std::vector<cl_device_id>& devices_;
  Built built_;
};

}  // namespace

Real<cl_program> from_source(cl_context context, const std::string& source) {
  const char* text = source.c_str();
  const std::size_t length = source.size();
  return create(api(context).clCreateProgramWithSource, context, 1, &text, &length);
}

Built build_program(cl_context context, const std::vector<cl_device_id>& devices, const state::Recipe& recipe,
                    const std::vector<cl_program>& inputs, const StepGuard& guard) {
  ProgramBuilder builder(context, devices);
  builder.create_origin(recipe);
  for (const state::BuildStep& step : recipe.steps) {
    if (!builder.built().program && step.action != state::BuildStep::Action::kLink) break;
    const std::shared_ptr<void> held = guard ? guard(step) : nullptr;
    builder.run(step, inputs);
  }
  return std::move(builder.built());
}

}  // namespace bulkhead::execution
