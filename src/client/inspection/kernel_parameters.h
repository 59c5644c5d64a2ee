#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/model/objects/executable.h"
#include "client/model/runtime/runtime.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {

// Never null, and empty if the source is not known.
using Parameters = std::shared_ptr<const std::vector<wire::Parameter>>;

// Asks once for what each kernel's source says of its parameters. It may let go of the lock meanwhile.
class KernelParameters {
 public:
  explicit KernelParameters(model::Runtime& runtime) : runtime_(runtime) {}

  Parameters of(const state::Record& kernel, const state::Record& program);
  Parameters of(const model::KernelEntry& kernel) {
    return of(kernel.record(), kernel.executable().record());
  }
  void forget(state::Id kernel) { known_.erase(kernel); }

 private:
  model::Runtime& runtime_;
  std::map<state::Id, Parameters> known_;
};

}  // namespace bulkhead::inspection
