#pragma once

#include <cstddef>
#include <string>

// For --capture: how often this process has launched each kernel.
namespace bulkhead::icd {

// Counts one launch, and takes that back unless it is confirmed.
class CountedLaunch {
 public:
  explicit CountedLaunch(std::string kernel);
  CountedLaunch(const CountedLaunch&) = delete;
  CountedLaunch& operator=(const CountedLaunch&) = delete;
  ~CountedLaunch();

  // From 1; zero if --capture does not name it.
  std::size_t number_if_captured() const;
  void confirm() { is_confirmed_ = true; }

 private:
  std::string kernel_;
  std::size_t number_ = 0;
  bool is_confirmed_ = false;
};

// At exit, names the launches that --capture asked for and that never came.
void mention_missed_captures();

}  // namespace bulkhead::icd
