#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/report/finding.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "client/model/objects/executable.h"
#include "client/model/scheduling/command.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {

// Keeps what a report says of a launch. It holds no object, so it may outlive them all.
class LaunchRecord {
 public:
  explicit LaunchRecord(const model::CommandDesc& desc);
  LaunchRecord(state::Launch launch, const state::Context& context);

  // `parameters` is empty if the source is not known.
  report::LaunchFacts describe(const std::vector<wire::Parameter>& parameters) const;
  const std::vector<state::Argument>& arguments() const { return launch_.arguments; }

 private:
  state::Launch launch_;
  std::vector<std::pair<state::Id, std::uint64_t>> sizes_;  // Of its memory objects.
};

// As report::is_news(), for a bug in that kernel. A change of its source makes the bug a new one.
bool is_news_of(const model::KernelEntry& kernel, const std::string& bug);

// Has the front end read the kernel's source. The worker's kernel `with_checks`, if any, is checked from now
// on.
wire::SourceFacts examine(supervisor::Connection& connection, const model::KernelEntry& kernel,
                          state::Id with_checks);

// What bounds checks have found on that connection. Its other findings are dropped.
std::vector<report::Finding> take_bad_accesses(supervisor::Connection& connection);

}  // namespace bulkhead::inspection
