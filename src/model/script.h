#pragma once

#include <deque>
#include <functional>

#include "model/digest.h"
#include "model/transfer_box.h"
#include "supervisor/link.h"

// The one operation behind parking, recovery and diagnosis: make a context's state on a worker.
namespace bulkhead::model {

class Compartment;

// Bytes in the client's own memory, or in a file, where no worker can reach them.
class Blob {
 public:
  explicit Blob(std::size_t size) : memory_(new char[size]), data_(memory_.get()), size_(size) {}
  Blob(std::shared_ptr<os::Mapping> file, std::size_t offset, std::size_t size)
      : file_(std::move(file)), data_(file_->data() + offset), size_(size) {}

  char* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  std::unique_ptr<char[]> memory_;  // NOLINT(modernize-avoid-c-arrays): a vector would zero it first.
  std::shared_ptr<os::Mapping> file_;
  char* data_;
  std::size_t size_;
};

using BlobMaker = std::function<std::shared_ptr<Blob>(std::size_t)>;

// A write with its data, or a read with the hash of what the program got.
struct RecordedTransfer {
  wire::Id queue = wire::Id::kNone;  // None for any.
  TransferBox box;
  std::shared_ptr<const Blob> data;
  std::optional<Digest> digest;
};

// Of an Enqueue only the queue and the operation count, as steps happen one after another.
using Step = std::variant<wire::Request, RecordedTransfer>;
using Script = std::deque<Step>;

// A replay did not go as the original did.
class Diverged : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Runs steps on a link that has nothing else in flight. Its members block, and throw WorkerFailed for a
// fault, Error for the driver's refusal, or Diverged.
class Replayer {
 public:
  // `patience` is for each command.
  explicit Replayer(supervisor::Link& link, os::Timeout timeout = {}) : link_(link), timeout_(timeout) {}

  // A command may still be running when these return.
  void play(const Step& step);
  void play(const Script& script);
  // Waits for all that was played.
  void wait();
  // The same, and releases what the player made for itself.
  void finish();

  // Passes the packed bytes to `use`, in parts.
  void read(const TransferBox& box, const std::function<void(std::string_view)>& use,
            wire::Id queue = wire::Id::kNone);

 private:
  void make(const wire::Request& request);
  void write(const RecordedTransfer& recorded);
  void enqueue(wire::Id queue, wire::Operation operation);
  supervisor::Staging::Block block_for(const TransferBox::Part& part);

  supervisor::Link& link_;
  os::Timeout timeout_;
  wire::Id own_queue_ = wire::Id::kNone;
  wire::Id busy_queue_ = wire::Id::kNone;
  wire::Ticket last_ = wire::Ticket::kNone;
  int outstanding_ = 0;
};

// The script that makes a quiet compartment's present state. Throws as Replayer does.
Script snapshot(Compartment& compartment, const BlobMaker& new_blob);

}  // namespace bulkhead::model
