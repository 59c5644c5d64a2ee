#pragma once

#include <atomic>
#include "base/os/mutex.h"
#include "protocol/wire/channel.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/ring.h"

namespace bulkhead::worker {

// Sends notices to the client, from any thread.
class NoticeSender {
 public:
  explicit NoticeSender(wire::Channel& channel);
  NoticeSender(const NoticeSender&) = delete;
  NoticeSender& operator=(const NoticeSender&) = delete;
  ~NoticeSender();

  // Blocks while the ring is full. What the driver has printed so far is sent first.
  void send(const wire::Notice& notice);
  // The same, with no regard for output.
  void deliver(const wire::Notice& notice);
  // Unless some program may print, completions spare themselves the system call that looks for output.
  void expect_output() { ++printing_programs_; }
  void expect_less_output() { --printing_programs_; }
  // A launch is about to run, so whatever is printed next is likely to be this session's.
  void claim_output();
  void ring_urgently();
  void republish();

 private:
  wire::Channel& channel_;
  os::Mutex mutex_;
  wire::RingWriter writer_ GUARDED_BY(mutex_);

  std::atomic<long> printing_programs_{0};
  bool silenced_ GUARDED_BY(mutex_) = false;
};

}  // namespace bulkhead::worker
