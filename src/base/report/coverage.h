#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

// How much of each kernel the checks that rewrite it have covered.
namespace bulkhead::report {

enum class Extent : std::uint8_t { kFull, kPart, kNone };

// What holds for one launch or more.
struct KernelCoverage {
  std::string kernel;
  Extent extent = Extent::kFull;
  std::string because;  // Unless it is full: a clause, and the cure if there is one.

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(kernel, extent, because);
  }
};

// Adds up the kernels of a process or a run, by name. One whose launches differ is checked in part.
class Coverage {
 public:
  // False if that was known already.
  bool add(const KernelCoverage& launch, bool is_suppressed);

  // Whether a kernel was not checked in full, and --suppress does not allow that.
  bool has_gaps() const { return !by_reason_.empty(); }
  // The run's last line.
  std::string line() const;

 private:
  std::map<std::string, Extent> extents_;
  std::map<std::string, std::set<std::string>> by_reason_;
};

// This process has a context with checks, so it owes a last line even if no kernel runs.
void expect_coverage();
// Passes it to the enclosing runs and the report files, or keeps it for this process's own last line.
void publish(const KernelCoverage& launch);
// Says that line, unless an enclosing run will.
void say_coverage_at_exit();

}  // namespace bulkhead::report
