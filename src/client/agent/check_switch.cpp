#include "client/agent/check_switch.h"

#include <fmt/format.h>

#include <cstddef>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "client/agent/context_list.h"
#include "client/inspection/inspector.h"
#include "client/model/binding/binding.h"
#include "client/model/objects/context_lock.h"
#include "client/model/runtime/runtime.h"
#include "client/model/runtime/worker_lifecycle.h"
#include "client/supervisor/fault.h"

namespace bulkhead::agent {
namespace {

struct CheckSwitch {
  os::Mutex mutex;
};

void leave_worker(model::Runtime& context) {
  const auto is_live = [&] { return context.binding().is<model::Binding::Live>(); };
  model::WorkerLifecycle& lifecycle = context.lifecycle();
  if (lifecycle.is_held()) throw std::runtime_error("it is suspended");
  if (!is_live()) return;
  lifecycle.hold();
  try {
    while (is_live() && !lifecycle.is_drained())
      context.loop().wait_until(
          [&] { return context.scheduler().dispatcher().is_quiet() && !context.loop().has_unlocked_work(); });
    if (is_live()) lifecycle.suspend([](std::size_t /*bytes*/) {});
  } catch (const std::exception&) {
    lifecycle.let_go();
    throw;
  }
  lifecycle.let_go();
}

void switch_context(const std::shared_ptr<model::Runtime>& context, const settings::Checks& wanted) {
  const model::ContextLock lock(context);
  if (context->checks() == wanted || !context->has_context()) return;
  const model::NoCallbacksHere scope(*context);
  const bool was_live = context->binding().is<model::Binding::Live>();
  leave_worker(*context);
  context->set_checks(wanted);
  inspection::Inspector::of(*context).follow_checks();
  if (was_live) context->lifecycle().restore([](std::size_t /*bytes*/) {});
}

void switch_all(ContextList& contexts, const settings::Checks& wanted) {
  settings::set_checks(wanted);
  for (const std::shared_ptr<model::Runtime>& context : contexts.all()) {
    const auto refusal = [&](const std::string& because) {
      return std::runtime_error(fmt::format("the checks of context {} cannot change, because {}",
                                            contexts.number_of(*context), because));
    };
    try {
      switch_context(context, wanted);
    } catch (const supervisor::Error& error) {
      throw refusal("the driver returned " + report::status_name(error.code()));
    } catch (const std::exception& error) {
      throw refusal(error.what());
    }
  }
}

}  // namespace

void switch_checks(ContextList& contexts, const settings::Checks& wanted) {
  const os::MutexLock one_at_a_time(os::per_process<CheckSwitch>().mutex);
  const settings::Checks before = settings::checks();
  try {
    switch_all(contexts, wanted);
  } catch (const std::runtime_error&) {
    switch_all(contexts, before);
    throw;
  }
}

}  // namespace bulkhead::agent
