#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/report/difference.h"
#include "base/report/finding.h"
#include "base/report/report.h"
#include "base/state/context.h"
#include "base/state/launch.h"
#include "client/model/objects/device.h"
#include "client/model/replay/step.h"
#include "client/verification/tape.h"
#include "client/verification/twin.h"
#include "protocol/wire/notices.h"

namespace bulkhead::verification {

// The context whose launches are verified.
struct Origin {
  Venue venue;
  model::Devices devices;
  std::function<void(report::Report)> publish;
};

// What the checks say of one launch.
struct Diagnosis {
  std::optional<report::Finding> bug;
  std::string gap;  // What they could not look at, if anything.

  bool is_clean() const { return !bug && gap.empty(); }
};

// A launch whose runs have differed, with its inputs. This finds out why, and tells the user.
class Suspect {
 public:
  // The first three must outlive this.
  Suspect(const Origin& origin, const Tape::Entry& entry, const state::Context& inputs,
          std::vector<wire::Parameter> parameters)
      : origin_(origin),
        entry_(entry),
        launch_(*model::launch_in(entry.step)),
        inputs_(inputs),
        parameters_(std::move(parameters)) {}

  // Runs the launch with the checks for bounds, races and unset values, on a worker of its own. Arithmetic
  // that OpenCL leaves undefined explains a difference only between drivers.
  enum class Arithmetic : std::uint8_t { kIgnore, kCheck };
  Diagnosis diagnose(Arithmetic arithmetic) const;

  // Whether a few more runs on the program's device all give the copies of its outputs.
  bool is_repeatable() const;

  report::Difference compare(std::size_t output, std::string_view reference, std::string_view other,
                             report::Tolerance tolerance) const;
  // "argument 1, 'out'".
  std::string name_of(std::size_t output) const;

  // A report that begins "launch 7 of kernel 'blur'", and goes on with `what`.
  report::Report report(const std::string& what, const Diagnosis& diagnosis) const;
  void attach_capsule(report::Report& report) const;
  // Says once that the kernel's results vary, and why.
  void name_as_varying(const Diagnosis& diagnosis) const;

 private:
  std::size_t argument_of(std::size_t output) const;

  const Origin& origin_;
  const Tape::Entry& entry_;
  const state::Launch& launch_;
  const state::Context& inputs_;
  std::vector<wire::Parameter> parameters_;  // Empty without the source.
};

}  // namespace bulkhead::verification
