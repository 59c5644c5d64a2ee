#pragma once

#include <string>
#include <vector>

#include "base/report/kind.h"
#include "base/report/report.h"

namespace bulkhead::report {

// Decides which reports to hide, by the rules of a --suppress file. docs/guides/ci.md describes the rules.
class Suppressions {
 public:
  // Empty for an empty path. Throws std::runtime_error that names the file, the line and the cure.
  static Suppressions load(const std::string& path);

  bool cover(const Report& report) const;
  bool cover(const LeakGroup& group) const;

 private:
  // One line of the file, which hides a report if all of its parts match. A part matches if any of its
  // patterns does, or if it has none.
  struct Rule {
    std::vector<Kind> kinds;
    std::vector<std::string> kernels;
    std::vector<std::string> sites;
    std::vector<std::string> names;  // Of a kernel or a site.
  };

  static Rule parse(const std::vector<std::string>& words);
  bool cover(Kind kind, const std::vector<std::string>& kernels, const std::vector<std::string>& sites) const;

  std::vector<Rule> rules_;
};

}  // namespace bulkhead::report
