#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "client/supervisor/connection_source.h"

namespace bulkhead::test {

// Serves one connection on a thread of this process, with no driver. It runs each command as it arrives, and
// a kernel does what its name says to the first byte of its first argument:
//   increment, double  the obvious
//   generation         stores the worker's number, so that a replay differs
//   crash              ends the worker with SIGSEGV
//   crash_once         the same, but only on the first worker
//   fatal_later        ends any worker but the first with SIGKILL
//   fatal              ends any worker with SIGKILL
//   refused            is refused with CL_INVALID_WORK_GROUP_SIZE
//   fail               is accepted, and fails with CL_OUT_OF_RESOURCES
class FakeWorker final : public supervisor::Worker {
 public:
  explicit FakeWorker(int number) : number_(number) {}
  ~FakeWorker() override;

  // As if it had been killed from outside.
  void die() { terminate(); }
  // The names of the kernels that it has run.
  std::vector<std::string> launches() const;

  void open_channel(const os::Fd& memory, const os::Fd& region_socket) override;
  void hold(const os::Fd& /*descriptor*/) override {}
  std::vector<wire::Printed> take_last_output() override { return {}; }
  bool is_reachable() const override { return true; }

 private:
  void terminate() override;
  void serve(wire::Channel& channel);
  wire::Reply handle(const wire::Request& request, std::vector<wire::Notice>& notices);
  cl_int run(const wire::Operation& operation);
  char* address(const wire::Place& place);

  const int number_;
  std::atomic<int> signal_{0};
  os::Mapping channel_;
  os::Fd region_socket_;
  std::map<state::Id, os::Mapping> memory_;  // Buffers and regions.
  std::map<state::Id, std::string> kernels_;
  mutable std::mutex mutex_;
  std::vector<std::string> launches_;
  std::thread thread_;
};

class FakeWorkers final : public supervisor::ConnectionSource {
 public:
  std::shared_ptr<supervisor::Connection> acquire(const supervisor::WorkerKey& key,
                                                  supervisor::Need need) override;
  void recycle(std::shared_ptr<supervisor::Connection> /*connection*/,
               const supervisor::WorkerKey& /*key*/) override {}
  bool dismiss_idle(const std::string& /*library*/) override { return false; }

  FakeWorker& latest() const { return *started_.back(); }
  FakeWorker& at(std::size_t index) const { return *started_.at(index); }
  std::size_t count() const { return started_.size(); }

 private:
  std::vector<std::shared_ptr<FakeWorker>> started_;
};

}  // namespace bulkhead::test
