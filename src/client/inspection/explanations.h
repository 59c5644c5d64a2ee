#pragma once

#include <cstddef>
#include <string>

#include "base/settings/settings.h"
#include "base/state/launch.h"
#include "client/model/base/handle.h"
#include "client/model/objects/kernel.h"
#include "client/model/objects/program.h"
#include "client/model/objects/queue.h"

// Under --check, an ordinary error is explained once, on stderr. That is no report, since many programs probe
// for limits by failing. The functions that find a cause need the context's lock.
namespace bulkhead::inspection {

// Gives what `attempt` returns. Under --check, an ordinary error gets the words of `find_cause`.
template <typename Attempt, typename FindCause>
auto explaining(const Attempt& attempt, const FindCause& find_cause) try {
  return attempt();
} catch (const model::Misuse&) {
  throw;
} catch (const model::Error& error) {
  if (!settings::checks().any()) throw;
  std::string cause;
  try {
    cause = find_cause(error.code());
  } catch (const model::Misuse&) {
    throw;
  } catch (const model::Error&) {  // NOLINT(bugprone-empty-catch): the first error is the one to return.
  }
  throw model::Error(error.code(), cause);
}

std::string cause_in_launch(cl_int status, const model::Kernel& kernel, const model::Queue& queue,
                            const state::Launch& ranges);
// Under bounds checks, throws Misuse for a value that has not the size of its type.
std::string cause_in_argument(cl_int status, const model::Kernel& kernel, cl_uint index, std::size_t size);
std::string cause_in_kernel_name(cl_int status, model::Program& program, const std::string& name);

// Says the log of a build, compilation or link that has failed.
void explain_build(model::Program& program);
// Says that a call has failed, and why, if that is known. Call it with no lock held.
void explain_error(const std::string& call, const model::Error& error);

}  // namespace bulkhead::inspection
