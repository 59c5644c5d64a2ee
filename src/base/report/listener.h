#pragma once

#include <string>
#include <vector>

#include "base/os/fd.h"
#include "base/report/coverage.h"
#include "base/report/kind.h"

namespace bulkhead::report {

// What a listener learns of a report.
struct Heard {
  Kind kind;
  bool is_suppressed = false;  // A fault that is not shown still calls for --restart.
};

// Receives the kind of each report from every process that has its address in Settings::listeners. It uses an
// abstract socket, which leaves no file behind, and which a process can still reach after changing its user
// or closing its descriptors.
class Listener {
 public:
  Listener();

  // "NAME/SECRET". Any user can list the socket's name, so messages must also carry the secret, which is
  // passed only through the environment.
  const std::string& address() const { return address_; }
  // Readable when take() has something.
  int fd() const { return socket_.get(); }
  // The reports since the last call. Never blocks.
  std::vector<Heard> take();
  // As take() has heard it, from the processes that have the address in Settings::coverage_listeners.
  const Coverage& coverage() const { return coverage_; }

 private:
  std::string address_;
  os::Fd socket_;
  Coverage coverage_;
};

// Does nothing if the listener has gone.
void tell_listener(const std::string& address, Heard heard);
// False if the listener cannot be reached.
bool tell_listener(const std::string& address, const KernelCoverage& launch, bool is_suppressed);

}  // namespace bulkhead::report
