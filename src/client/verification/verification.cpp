#include "client/verification/verification.h"

#include <chrono>
#include <memory>
#include <string>

#include "base/report/report.h"
#include "base/settings/settings.h"
#include "client/model/objects/context_lock.h"
#include "client/model/runtime/live_contexts.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/verifier.h"
#include "client/verification/auditor.h"
#include "client/verification/gatekeeper.h"
#include "client/verification/ledger.h"

namespace bulkhead::verification {

std::unique_ptr<model::Verifier> make_verifier(model::Runtime& runtime) {
  const settings::Verify& verify = settings::current().verify;
  if (!verify.is_on) return nullptr;
  Ledger::instance().note_context();
  if (verify.share) return std::make_unique<Auditor>(runtime, *verify.share);
  return std::make_unique<Gatekeeper>(runtime);
}

void finish_at_exit() {
  constexpr std::chrono::seconds kPatience{2};
  if (!settings::current().verify.is_on) return;
  Ledger::instance().note_exit();
  for (const std::shared_ptr<model::Runtime>& runtime : model::LiveContexts::instance().all()) {
    model::with_lock_if_soon(runtime, kPatience, [&] {
      const model::NoCallbacksHere scope(*runtime);
      runtime->is_idle();  // This takes in the launches that have ended.
      runtime->verifier()->finish();
    });
  }
  if (const std::string line = Ledger::instance().closing_line(); !line.empty()) report::say(line);
}

}  // namespace bulkhead::verification
