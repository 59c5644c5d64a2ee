#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "base/state/fields.h"
#include "client/inspection/kernel_parameters.h"
#include "client/inspection/launch_facts.h"
#include "client/model/scheduling/command.h"

namespace bulkhead::inspection {

// Remembers which kernels have written each buffer, so that the bytes which they left unwritten can be traced
// to their cause.
class BufferWriters {
 public:
  struct Launch {
    std::string kernel;
    state::Id build = state::Id::kNone;
    LaunchRecord record;
    Parameters parameters;
  };

  void note_launch(const model::CommandDesc& desc, const Parameters& parameters);
  // A report has said that writes of that kernel go astray.
  void note_stray_writes(state::Id kernel) { stray_.insert(kernel); }
  void forget(state::Id buffer) { buffers_.erase(buffer); }
  void forget_reports() { stray_.clear(); }

  // Null if none has written it.
  std::shared_ptr<const Launch> latest_of(state::Id buffer) const;
  bool has_stray_writes(state::Id buffer) const;

 private:
  struct Writers {
    std::set<state::Id> kernels;
    std::shared_ptr<const Launch> latest;
  };

  std::map<state::Id, Writers> buffers_;
  std::set<state::Id> stray_;
};

}  // namespace bulkhead::inspection
