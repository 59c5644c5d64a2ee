#pragma once

namespace bulkhead::report {

// Lasts as long as one build. Once builds with checks have gone on for some seconds, one by one or side by
// side, a terminal shows how many there have been, and for how long.
class BuildProgress {
 public:
  BuildProgress();
  BuildProgress(const BuildProgress&) = delete;
  BuildProgress& operator=(const BuildProgress&) = delete;
  ~BuildProgress();

 private:
  bool is_counted_;
};

}  // namespace bulkhead::report
