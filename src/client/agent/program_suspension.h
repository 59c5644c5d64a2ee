#pragma once

#include <memory>
#include <set>
#include <vector>

#include "client/agent/context_list.h"
#include "client/model/runtime/runtime.h"
#include "client/supervisor/admission.h"
#include "protocol/control/progress.h"
#include "protocol/control/suspension.h"

namespace bulkhead::agent {

// Takes all of this process's contexts off their devices, and brings them back.
class ProgramSuspension final : public control::Suspendable {
 public:
  explicit ProgramSuspension(ContextList& contexts) : contexts_(contexts) {}

  void check(const control::Progress& progress) override;
  void suspend(const control::Progress& progress) override;
  void resume(const control::Progress& progress) override;

 private:
  using Context = std::shared_ptr<model::Runtime>;

  // False while any still has commands running.
  bool drain(const std::vector<Context>& live);
  void save(model::Runtime& context, const control::Progress& progress);
  std::vector<supervisor::Reservation> wait_for_devices(const control::Progress& progress);

  ContextList& contexts_;
  std::set<Context> held_;
};

}  // namespace bulkhead::agent
