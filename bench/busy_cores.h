#pragma once

#include <sys/types.h>

#include <vector>

namespace bulkhead::bench {

// A child process in a busy loop on each core that this process may use. They end with this object, or with
// the thread that made it.
class BusyCores {
 public:
  BusyCores();
  BusyCores(const BusyCores&) = delete;
  BusyCores& operator=(const BusyCores&) = delete;
  ~BusyCores();

 private:
  std::vector<pid_t> children_;
};

}  // namespace bulkhead::bench
