#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "cli/diagnosis/files.h"

namespace bulkhead::diagnosis {

// A child process, which the destructor kills.
class Child {
 public:
  struct Plan {
    std::vector<std::string> command;  // Looked up in PATH.
    std::vector<std::string> environment;
    Path folder;
    int input = -1;
    bool keeps_stdout = false;  // Otherwise it is discarded.
    Path errors;                // The file for its stderr.
  };

  // Throws std::system_error.
  explicit Child(const Plan& plan);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // Its wait status, once it has ended. Never blocks.
  std::optional<int> wait_status();

 private:
  pid_t pid_ = -1;
  std::optional<int> status_;
};

}  // namespace bulkhead::diagnosis
