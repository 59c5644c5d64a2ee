#pragma once

#include <functional>
#include <set>
#include <string>
#include <tuple>

#include "base/report/coverage.h"
#include "base/settings/settings.h"
#include "worker/driver/notice_sender.h"

namespace bulkhead::worker {

// Tells the client how much of each launched kernel the checks cover, for the run's last line. Each thing is
// told once, so every launch may call it. Only the session's thread uses it.
class CoverageNotes {
 public:
  CoverageNotes(NoticeSender& notices, const settings::Checks& checks) : notices_(notices), checks_(checks) {}

  // `because` is a clause about the kernel, such as "it uses blocks". A cure may follow a semicolon.
  void partly_checked(const std::string& kernel, const std::string& because) {
    note(kernel, report::Extent::kPart, because);
  }
  void unchecked(const std::string& kernel, const std::string& because) {
    note(kernel, report::Extent::kNone, because);
  }
  // It was launched with checks. This takes back nothing that the others have said.
  void checked(const std::string& kernel);
  // A check gave up on something that may belong to any kernel of this context, earlier or later.
  void lapsed(const std::string& because);

  // For the next context.
  void reset();

 private:
  void note(const std::string& kernel, report::Extent extent, const std::string& because);

  NoticeSender& notices_;
  const settings::Checks& checks_;
  std::set<std::tuple<std::string, report::Extent, std::string>, std::less<>> told_;
  std::set<std::string> checked_;
  std::set<std::string> lapses_;
};

}  // namespace bulkhead::worker
