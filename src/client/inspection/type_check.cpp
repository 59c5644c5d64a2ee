#include "client/inspection/type_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/own_memory.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "client/inspection/kernel_parameters.h"
#include "client/inspection/launch_facts.h"
#include "client/inspection/type_evidence.h"
#include "client/model/base/ref.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/memory.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/transfer.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {
namespace {

constexpr std::size_t kKeptBytes = 2048;

LaunchNumbers counts_of(const model::CommandDesc& desc, const std::vector<wire::Parameter>& parameters) {
  const auto& launch = std::get<state::Launch>(desc.operation);
  LaunchNumbers numbers{{state::items_in(launch.range(launch.global))}};
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const std::string& type = parameters[index].type;
    if (type == "int" || type == "uint" || type == "long" || type == "ulong")
      numbers.counts.push_back(wire::from_bytes<std::uint64_t>(launch.arguments[index].bytes));
  }
  desc.for_each_memory([&](const model::Memory& memory) {
    numbers.largest_buffer = std::max<std::uint64_t>(numbers.largest_buffer, memory.size());
  });
  return numbers;
}

const char* advice_for(const wire::Parameter& parameter) {
  if (parameter.is_structure || parameter.spare_lanes != 0)
    return "lay the host's type out as the kernel's: a vector is aligned to its size, and one of three has "
           "the size "
           "of four; the cl_ types in C and pyopencl.tools.match_dtype_to_c_struct do that";
  return parameter.is_pointer ? "convert the data on the host, or change the kernel's type"
                              : "give a value of the kernel's type; nothing converts it";
}

}  // namespace

void TypeCheck::note_contents(const model::Memory& buffer, std::string_view bytes) {
  if (buffer.type() != CL_MEM_OBJECT_BUFFER || buffer.description().parent) return;
  // The host's memory may be too small, or not committed.
  const state::Bytes zeros(std::min(bytes.size(), kKeptBytes), '\0');
  state::Bytes& sample = samples_[buffer.id()] = zeros;
  os::CarefulAccess().read(sample.data(), bytes.data(), zeros.data(), zeros.size());
}

void TypeCheck::enqueueing(const model::CommandDesc& desc) {
  if (desc.kernel) check_launch(desc);
  if (!samples_.empty()) {
    for (const model::Ref<model::Memory>& memory : desc.writes) {
      if (desc.may_write(*memory)) samples_.erase(memory->root().id());
    }
  }
  const model::Transfer* const transfer = desc.transfer.get();
  if (transfer == nullptr || transfer->to_host() || desc.writes.empty() || !transfer->box().is_linear() ||
      transfer->box().device.origin[0] != 0)
    return;
  note_contents(*desc.writes.front(), {transfer->description().host.first, transfer->bytes()});
}

std::string TypeCheck::check_buffer(const wire::Parameter& parameter, const model::Memory& buffer,
                                    const LaunchNumbers& counts) {
  if (parameter.uses.empty()) return "";
  state::Bytes sample;
  if (const auto found = samples_.find(buffer.id());
      found != samples_.end() && !parameter.uses.front().is_write) {
    sample = std::move(found->second);
    samples_.erase(found);
  }
  return sample.empty() && parameter.padding + parameter.spare_lanes == 0
             ? ""
             : wrong_elements(parameter, buffer.size(), sample, counts);
}

void TypeCheck::check_launch(const model::CommandDesc& desc) {
  const auto& launch = std::get<state::Launch>(desc.operation);
  const Parameters parameters = parameters_.of(*desc.kernel);
  if (parameters->size() != launch.arguments.size()) return;
  const LaunchNumbers counts = counts_of(desc, *parameters);
  History& history = kernels_[desc.kernel->id()];
  history.mismatch.clear();
  for (std::size_t index = 0; index < parameters->size(); ++index) {
    const wire::Parameter& parameter = parameters->at(index);
    const state::Argument& argument = launch.arguments[index];
    std::string wrong;
    if (argument.form == state::Argument::Form::kBytes) {
      wrong = wrong_size(parameter, argument.bytes.size());
      if (wrong.empty() && !history.odd_parameters.contains(index))
        wrong = wrong_bits(parameter, argument.bytes, counts);
      if (wrong.empty() && takes_odd_values(parameter, argument.bytes)) history.odd_parameters.insert(index);
    } else if (parameter.is_pointer) {
      desc.for_each_memory([&](const model::Memory& memory) {
        if (memory.id() == argument.object && wrong.empty()) wrong = check_buffer(parameter, memory, counts);
      });
    }
    // The arguments of one launch tend to go wrong together, for one cause.
    if (!wrong.empty() && history.mismatch.empty() && tell(desc, *parameters, parameter, wrong))
      history.mismatch = fmt::format("'{}' {}", parameter.name, wrong);
  }
}

bool TypeCheck::tell(const model::CommandDesc& desc, const std::vector<wire::Parameter>& parameters,
                     const wire::Parameter& parameter, const std::string& wrong) {
  const std::string& kernel = desc.kernel->name();
  report::Report report{.kind = report::Kind::kMisuse,
                        .what = fmt::format("argument '{}' of kernel '{}' {}", parameter.name, kernel, wrong),
                        .outcome = "the kernel reads those bytes as its own type, and the program goes on",
                        .advice = advice_for(parameter),
                        .kernel = kernel,
                        .argument = parameter.name};
  if (!is_news_of(*desc.kernel, "type " + parameter.name)) return !kernels_[desc.kernel->id()].is_suppressed;
  report.stack = desc.stack.frames();
  report.launch = LaunchRecord(desc).describe(parameters);
  const bool is_suppressed = kernels_[desc.kernel->id()].is_suppressed = report::is_suppressed(report);
  runtime_.report(std::move(report));
  return !is_suppressed;
}

void TypeCheck::forget(state::Id object) {
  samples_.erase(object);
  kernels_.erase(object);
}

std::string TypeCheck::mismatch_in(const model::KernelEntry& kernel) const {
  const auto found = kernels_.find(kernel.id());
  return found != kernels_.end() ? found->second.mismatch : "";
}

}  // namespace bulkhead::inspection
