#include "client/supervisor/worker_exit.h"

#include <algorithm>
#include <csignal>
#include <optional>
#include <string>
#include <system_error>

#include "base/os/hidden_child.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/worker.h"
#include "client/supervisor/worker_process.h"
#include "protocol/wire/channel.h"
#include "protocol/wire/fields.h"

namespace bulkhead::supervisor {
namespace {

bool is_raised_by_a_fault(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE || signal == SIGABRT ||
         signal == SIGTRAP || signal == SIGSYS;
}

// The driver's habit is no explanation for an abort on a thread that was building, or in a call.
std::string abort_explanation_in(const wire::CrashNote& note) {
  if (note.explains_abort != wire::CrashNote::kYes || note.in_driver_call == wire::CrashNote::kYes ||
      note.in_build != wire::CallId::kNone)
    return {};
  return {note.abort_explanation.begin(), std::ranges::find(note.abort_explanation, '\0')};
}

}  // namespace

Fault fault_from_exit(const Worker& worker, const os::Ending& ending, const wire::CrashNote& note,
                      bool greeted) {
  if (const std::optional<Fault> others = worker.killed_for()) {
    if (others->cause.suspects == Cause::Suspects::kAnyContext)
      return {.cause = others->cause,
              .code = others->code,
              .detail = others->detail,
              .explanation = others->explanation};
    return {cause::kNeighbour, 0, others->describe()};
  }
  if (ending.start_error != 0) {
    return {cause::kNotStarted, 0,
            "cannot start " + worker_path() + ": " + std::generic_category().message(ending.start_error) +
                "; check Bulkhead's installation and this job's limits"};
  }
  constexpr int kExitOfDynamicLinker = 127;
  if (ending.exit_status == wire::kExitOutOfDescriptors ||
      (ending.exit_status == kExitOfDynamicLinker && !greeted)) {
    return {cause::kNotStarted, 0,
            worker_path() + " ran out of descriptors or memory; `bulkhead doctor` shows this job's limits"};
  }
  if (ending.signal == 0 && !greeted) {
    return {cause::kNotStarted, 0,
            worker_path() + " is not from this library's version (" + wire::kProtocol +
                "); install Bulkhead again, so that both match"};
  }

  if (ending.signal != 0 &&
      (!is_raised_by_a_fault(ending.signal) || note.sent_from_outside == wire::CrashNote::kYes))
    return {cause::kKilled, ending.signal};
  if (note.in_foreign_build == wire::CrashNote::kYes)
    return {cause::kNeighbour, 0, "the compiler crashed in its build"};
  return {.cause = ending.signal == 0 ? cause::kExited : cause::kCrashed,
          .code = ending.signal == 0 ? ending.exit_status : ending.signal,
          .build = note.in_build,
          .in_driver_call = note.in_driver_call == wire::CrashNote::kYes,
          .explanation = ending.signal == SIGABRT ? abort_explanation_in(note) : ""};
}

}  // namespace bulkhead::supervisor
