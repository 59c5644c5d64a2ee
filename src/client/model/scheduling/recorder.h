#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/state/blob.h"
#include "base/state/context.h"
#include "client/model/replay/step.h"

namespace bulkhead::model {

// The interface through which the scheduler gives finished steps to the journal. All calls come under the
// context's lock.
class Recorder {
 public:
  // How long a write's data is likely to be needed. A buffer's first contents often stay, and then every
  // checkpoint shares that blob.
  enum class Lifetime : std::uint8_t { kOfLog, kOfBuffer };

  virtual ~Recorder() = default;

  // Whether it keeps steps now. If not, their data need not be copied or hashed.
  virtual bool is_recording() const = 0;
  // Memory for a write's data. Null if there is none, and then the step is not kept.
  virtual std::shared_ptr<state::Blob> blob_for_write(std::size_t bytes, Lifetime lifetime) = 0;
  // Memory for what a read has delivered. Null if its hash is to do.
  virtual std::shared_ptr<state::Blob> blob_for_read(std::size_t bytes) = 0;
  // A map or an unmap is starting, for which the driver moves none of these bytes.
  virtual void note_map_in_place(std::size_t bytes) = 0;
  // Something that the worker has finished.
  virtual void record(Step&& step) = 0;
  // Between these two, the program can change the context's memory with no step.
  virtual void begin_lapse() = 0;
  virtual void end_lapse() = 0;

  // The context's whole state is now `context`. Null means that it is unknown.
  virtual void start_over(std::shared_ptr<const state::Context> context) = 0;
};

}  // namespace bulkhead::model
