#pragma once

#include <optional>
#include <string>
#include <string_view>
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
  // Matches a report if any of its patterns does.
  struct Part {
    bool of_kernels = false;
    bool of_sites = false;
    std::vector<std::string> patterns;
  };
  // One line of the file, which hides a report if all of its parts match.
  struct Rule {
    std::vector<Kind> kinds;  // Empty for any.
    std::vector<Part> parts;
  };

  // Nothing for a line with no words.
  static std::optional<Rule> parse(std::string_view line);
  bool cover(Kind kind, const std::vector<std::string>& kernels, const std::vector<std::string>& sites) const;

  std::vector<Rule> rules_;
};

}  // namespace bulkhead::report
