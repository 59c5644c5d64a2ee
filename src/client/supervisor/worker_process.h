#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/os/fd.h"
#include "base/os/hidden_child.h"
#include "base/os/lent_child.h"
#include "client/supervisor/worker.h"
#include "protocol/wire/notices.h"

namespace bulkhead::supervisor {

// Where bulkhead-worker is: beside the library, unless a program that links the supervisor says otherwise
// before its first use.
std::string& worker_path();

// Taken once, so that every worker sees the devices that discovery saw.
const std::vector<std::string>& worker_environment();

// Starts or borrows one bulkhead-worker process, and controls it. The process ends when this object is
// destroyed, cleanly if it is idle.
class WorkerProcess final : public Worker {
 public:
  explicit WorkerProcess(const std::string& library);
  // One that another process has lent, from the descriptors that lend() sent.
  explicit WorkerProcess(std::vector<os::Fd> lent);

  // False if the borrower has gone.
  bool lend(const os::Fd& borrower, char label, const os::Fd& loan) const;
  // Has it end as if this object had gone.
  void dismiss();

  void open_channel(const os::Fd& memory, const os::Fd& region_socket) override;
  void hold(const os::Fd& descriptor) override;
  std::vector<wire::Printed> take_last_output() override;
  bool is_reachable() const override { return static_cast<bool>(control_); }

 private:
  void terminate() override;
  void send(char label, const std::vector<int>& descriptors);

  os::Fd output_;
  os::Fd errors_;
  os::Fd control_;
  std::optional<os::HiddenChild> process_;  // One of these two.
  std::optional<os::BorrowedChild> borrowed_;
};

}  // namespace bulkhead::supervisor
