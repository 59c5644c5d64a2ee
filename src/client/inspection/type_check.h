#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/state/fields.h"
#include "client/inspection/kernel_parameters.h"
#include "client/inspection/type_evidence.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/memory.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {

// Reports a launch for which the host has given another type than the kernel declares. It keeps the first
// bytes that the host gave each buffer, until a kernel has read them or anything has overwritten them.
class TypeCheck {
 public:
  TypeCheck(model::Runtime& runtime, KernelParameters& parameters)
      : runtime_(runtime), parameters_(parameters) {}

  // `bytes` are the host's, for the start of a buffer.
  void note_contents(const model::Memory& buffer, std::string_view bytes);
  // It may let go of the lock.
  void enqueueing(const model::CommandDesc& desc);
  void forget(state::Id object);
  void forget_contents() { samples_.clear(); }

  // What was wrong with the kernel's latest launch, as a clause; otherwise empty.
  std::string mismatch_in(const model::KernelEntry& kernel) const;

 private:
  // What one kernel's launches have shown so far.
  struct History {
    std::set<std::size_t> odd_parameters;
    std::string mismatch;
    bool is_suppressed = false;  // Its latest report.
  };

  void check_launch(const model::CommandDesc& desc);
  // False if the user has suppressed the report.
  bool tell(const model::CommandDesc& desc, const std::vector<wire::Parameter>& parameters,
            const wire::Parameter& parameter, const std::string& wrong);
  std::string check_buffer(const wire::Parameter& parameter, const model::Memory& buffer,
                           const LaunchNumbers& counts);

  model::Runtime& runtime_;
  KernelParameters& parameters_;
  std::map<state::Id, state::Bytes> samples_;
  std::map<state::Id, History> kernels_;
};

}  // namespace bulkhead::inspection
