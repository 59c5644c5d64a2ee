#pragma once

#include <CL/cl.h>

#include <memory>
#include <string_view>

#include "base/report/report.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "client/inspection/finding_reporter.h"
#include "client/inspection/flushes.h"
#include "client/inspection/host_sizes.h"
#include "client/inspection/kernel_parameters.h"
#include "client/inspection/launch_habits.h"
#include "client/inspection/sync_check.h"
#include "client/inspection/type_check.h"
#include "client/model/objects/kernel.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/objects/queue.h"
#include "client/model/runtime/rerun.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/event.h"
#include "client/model/scheduling/observer.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {

// Passes what happens in one context to the checks that the user has asked for, and adds capsules and source
// lines to the reports of faults. Call it under the context's lock.
class Inspector final : public model::Observer {
 public:
  explicit Inspector(model::Runtime& runtime);
  // The cast is safe because each of the library's contexts gets its observer from make_inspector().
  static Inspector& of(model::Runtime& runtime) { return static_cast<Inspector&>(runtime.observer()); }
  static Inspector& of(const model::Object& object) { return of(model::runtime_of(object)); }

  // The context's checks have changed, while no command was running.
  void follow_checks();

  // Entry points tell of these, which the scheduler never sees. The first throws Misuse.
  void creating_from(const model::Memory& memory, std::string_view host_memory);
  void argument_set(model::Kernel& kernel, cl_uint index);
  void launched(model::Kernel& kernel);
  // The program is about to learn from a query that the event has ended.
  void polled(model::Event& event);
  Flushes& flushes() { return flushes_; }
  KernelParameters& parameters() { return parameters_; }

  Enqueued enqueueing(model::Queue& queue, model::CommandDesc& desc) override;
  void setting_user_event(model::Event& event, cl_int status) override;
  model::Event::Mark waiting_for(const model::Queue& queue) override;
  void waiting_for(const model::Command& command) override;
  void waited(const model::Event::Mark& mark) override;
  void released(state::Id id) override;
  void ran_short() override;
  void found(const wire::Finding& finding) override { findings_.report(finding); }
  bool proves_guilt(const wire::Finding& finding) const override;
  void faulted(const model::Command& launch, model::Rerun& rerun, report::Report& report) override;
  void faulted(const state::Recipe& build, report::Report& report) override;

 private:
  Enqueued check(model::Queue& queue, model::CommandDesc& desc);
  void ask_for_guard_zones(const model::Queue& queue);

  model::Runtime& runtime_;
  KernelParameters parameters_{runtime_};
  SyncCheck sync_{runtime_, parameters_};
  Flushes flushes_{runtime_};
  LaunchHabits habits_;
  HostSizes host_sizes_{runtime_};
  TypeCheck types_{runtime_, parameters_};
  FindingReporter findings_{runtime_, parameters_, types_};
};

std::unique_ptr<model::Observer> make_inspector(model::Runtime& runtime);

// Reports what can be known only when the program ends: leaks, and captures that never happened. Call it with
// no lock held.
void report_at_exit();

}  // namespace bulkhead::inspection
