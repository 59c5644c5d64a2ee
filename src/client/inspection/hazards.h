#pragma once

#include <optional>
#include <vector>

#include "base/report/report.h"
#include "client/inspection/access_history.h"
#include "client/inspection/write_sources.h"
#include "protocol/wire/notices.h"

// Reports of kind "hazard". Each function gives one only the first time for those places in the program.
namespace bulkhead::inspection {

// Nothing if the kernels' parameters, where their sources are known, clear the two commands.
std::optional<report::Report> new_hazard(const AccessHistory::Suspect& suspect,
                                         const std::vector<wire::Parameter>& later,
                                         const std::vector<wire::Parameter>& earlier);

std::optional<report::Report> new_hazard(const WriteSources::Violation& violation);

}  // namespace bulkhead::inspection
