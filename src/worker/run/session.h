#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "base/os/doorbell.h"
#include "base/os/fd.h"
#include "base/os/mapping.h"
#include "base/os/mutex.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/channel.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"
#include "protocol/wire/ring.h"
#include "worker/build/builder.h"
#include "worker/driver/crash_note.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"
#include "worker/driver/vendor.h"
#include "worker/objects/objects.h"
#include "worker/run/buffer_locator.h"
#include "worker/run/tracker.h"

namespace bulkhead::worker {

// Serves one channel in a worker: it reads the client's requests, and runs them in order on one real context.
class Session {
 public:
  Session(Vendor& vendor, const os::Fd& channel_memory, os::Fd region_socket);

  // Returns once the client has closed the channel, or after stop().
  void run();

  // Other threads may call these two.
  void stop();
  bool is_busy();

  // Call these two only after run() has returned.
  bool has_cache_entries_to_store() { return state_ && state_->builder.cache().has_deferred(); }
  void store_cache_entries();

 private:
  // The parts of a session that exist once its context is open. Their order matters, since each must be
  // destroyed before those above it.
  struct SessionState {
    SessionState(Vendor& vendor, const wire::OpenContext& request, NoticeSender& notices,
                 wire::Channel& channel);

    RealContext context;
    Builder builder;
    BufferLocator locator{context};
    Objects objects;
    Tracker tracker;
    // The last program's analysis, since a program's kernels tend to be asked about in a row.
    std::pair<state::Id, checks::Analysis> examined;
  };

  void serve(wire::CallId call, wire::Request& request);
  void wait_for_work();
  bool is_disturbed() const { return requests_.has_news() || stopping_; }
  bool stay_awake();
  void nap();
  SessionState& opened();
  os::Fd receive_file();

  template <typename Make>
  wire::Reply handle(const Make& request);
  wire::Reply handle(const wire::Enqueue& request);
  wire::Reply handle(const wire::Awaited& request);
  wire::Reply handle(const wire::LookAgain& request);
  wire::Reply handle(const wire::Release& request);
  wire::Reply handle(const wire::Discover& request);
  wire::Reply handle(const wire::PartitionDevice& request);
  wire::Reply handle(const wire::AskDevice& request);
  wire::Reply handle(const wire::OpenContext& request);
  wire::Reply handle(const wire::PrepareContext& request);
  static wire::Reply handle(const wire::SetEnvironment& request);
  wire::Reply handle(const wire::Reset& request);
  wire::Reply handle(const wire::Close& request);
  wire::Reply handle(const wire::AttachRegion& request);
  wire::Reply handle(const wire::SetDefaultDeviceQueue& request);
  wire::Reply handle(const wire::MakeSvm& request);
  wire::Reply handle(const state::ProgramRecord& request);
  wire::Reply handle(const state::KernelRecord& request);
  wire::Reply handle(const wire::TryArgument& request);
  wire::Reply handle(const wire::TryOperation& request);
  wire::Reply handle(const wire::Query& request);
  wire::Reply handle(const wire::JudgeProgram& request);
  wire::Reply handle(const wire::FindInputs& request);
  wire::Reply handle(const wire::LocateBuffers& request);
  wire::Reply handle(const wire::CollectChecksums& request);
  wire::Reply handle(const wire::Reconnect& request);
  wire::Reply handle(const wire::ForgetFailure& request);
  wire::Reply handle(const wire::CopyOnDevice& request);
  wire::Reply handle(const wire::DropCopy& request);
  wire::Reply handle(const wire::ExamineKernel& request);
  static wire::Reply handle(const wire::Ping& /*request*/) { return {}; }

  Vendor& vendor_;
  os::Mapping memory_;
  wire::Channel& channel_;
  os::Fd region_socket_;
  CrashNoteScope crash_note_scope_;
  wire::RingReader requests_;
  NoticeSender notices_;
  os::Spinner spinner_;
  wire::CallId call_ =
      wire::CallId::kNone;  // The request being served. A handler that will reply later clears it.
  bool has_prepared_context_ = false;
  std::atomic<bool> stopping_{false};
  os::Mutex state_mutex_;  // Keeps is_busy() out while state_ is replaced.
  std::unique_ptr<SessionState> state_;
};

}  // namespace bulkhead::worker
