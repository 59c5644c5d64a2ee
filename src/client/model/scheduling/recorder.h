#pragma once

#include <cstddef>
#include <memory>

#include "base/os/clock.h"
#include "base/state/blob.h"
#include "base/state/context.h"
#include "client/model/replay/step.h"

namespace bulkhead::model {

// The interface through which the scheduler gives finished steps to the journal. All calls come under the
// context's lock.
class Recorder {
 public:
  virtual ~Recorder() = default;

  // Whether it will keep a step that moves this much data. If not, the data need not be copied or hashed.
  virtual bool admits(std::size_t bytes) = 0;
  // Memory for an admitted write's data. Null if there is none, and then the step is not kept.
  virtual std::shared_ptr<state::Blob> blob_for_write(std::size_t bytes) = 0;
  // Memory for what an admitted read has delivered. Null if its hash is to do.
  virtual std::shared_ptr<state::Blob> blob_for_read(std::size_t bytes) = 0;
  // Copying or hashing an admitted step's data has made the program this much slower than on the bare driver.
  virtual void charge(std::size_t bytes, os::Clock::duration time) = 0;
  // The same for a transfer that is staged for a GPU, where the time may be negative.
  virtual void charge_staged(std::size_t bytes, os::Clock::duration time) = 0;
  // Something that the worker has finished.
  virtual void record(Step&& step) = 0;
  // Between these two, the program can change the context's memory with no step.
  virtual void begin_lapse() = 0;
  virtual void end_lapse() = 0;

  // The context's whole state is now `context`. Null means that it is unknown.
  virtual void start_over(std::shared_ptr<const state::Context> context) = 0;
};

}  // namespace bulkhead::model
