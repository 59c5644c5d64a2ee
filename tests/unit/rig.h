#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/model/objects/context.h"
#include "client/model/objects/context_lock.h"
#include "client/model/runtime/runtime.h"
#include "fake_worker.h"

namespace bulkhead::test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// A context on a FakeWorker, with one in-order queue and one buffer. The test holds its lock throughout.
class Rig : public ::testing::Test {
 protected:
  Rig();

  model::Scheduler& scheduler() { return runtime->scheduler(); }
  model::Ref<model::Queue> new_queue(cl_command_queue_properties flags = 0);
  model::Ref<model::Memory> new_buffer(std::size_t size = 1);

  // These use `queue` and `buffer` unless they are given others, and throw model::Error.
  model::Ref<model::Command> launch(const std::string& kernel,
                                    std::vector<model::Ref<model::Event>> waits = {},
                                    model::Queue* on = nullptr);
  void write(char value, model::Memory* memory = nullptr);
  char read(model::Memory* memory = nullptr);
  // The error that `call` throws, or CL_SUCCESS.
  static cl_int status_of(const std::function<void()>& call);
  // What clFinish would return.
  cl_int finish() {
    return status_of([this] { scheduler().finish(*queue); });
  }
  // Returns once the context has recovered or is lost.
  void kill_worker();
  const report::Report& last_report() { return runtime->last_report().value(); }

  FakeWorkers workers;
  model::Platform platform;
  std::shared_ptr<model::Runtime> runtime;
  std::optional<model::ContextLock> lock;
  model::Ref<model::Context> context;
  model::Ref<model::Queue> queue;
  model::Ref<model::Memory> buffer;
  model::Ref<model::Executable> program;

 private:
  void transfer(bool to_host, model::Memory& memory, char& value);
};

}  // namespace bulkhead::test
