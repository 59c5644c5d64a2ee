#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/report/difference.h"
#include "base/state/fields.h"
#include "client/verification/method.h"
#include "client/verification/mismatch.h"
#include "client/verification/tape.h"
#include "protocol/wire/notices.h"

namespace bulkhead::verification {

// Verifies launches on the device of --verify-on, within a tolerance. After each launch the twin takes the
// program's outputs in place of its own, so rounding does not add up.
class Comparison final : public Method {
 public:
  explicit Comparison(const Origin& origin);

  void catch_up(Tape& tape) override;
  // It never goes back to the base.
  void shorten(Tape& tape) override { tape.rebase(nullptr, tape.played.value()); }

 private:
  void verify(const Tape::Entry& entry);
  void compare(const Tape::Entry& entry);
  void report(const Suspect& suspect, const TapedLaunch& launch, const std::string& what,
              std::optional<report::Difference> difference);

  std::string reference_;                      // Its name.
  std::map<state::Id, std::string> refusals_;  // Why the reference cannot run these kernels.
  std::map<state::Id, std::vector<wire::Parameter>> parameters_;  // By kernel.
};

}  // namespace bulkhead::verification
