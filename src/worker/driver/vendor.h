#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>
#include "base/drivers/profile.h"
#include "base/os/mutex.h"
#include "base/state/fields.h"
#include "lease/abandoned_locks.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"
#include "worker/driver/driver.h"
#include "worker/driver/driver_context.h"

namespace bulkhead::worker {

// Loads this process's one vendor library on first use, and answers questions about its platforms and
// devices.
class Vendor {
 public:
  explicit Vendor(std::string library) : library_(std::move(library)) {}

  wire::Inventory discover();
  wire::Platform partition(const wire::PartitionDevice& request);
  wire::Answer answer(const wire::AskDevice& question);

  cl_platform_id platform(const wire::DevicePath& path);
  cl_device_id device(const wire::DevicePath& path);
  DriverContext::Description resolve(const wire::OpenContext& request);
  ContextSource& contexts() { return contexts_; }
  // For --turns. A driver may make its lock file only with its first context.
  void note_lock_files();

  // Stands for the driver's files and its compiler's. Nothing if a build may depend on more than can be
  // known.
  std::optional<std::string> compiler_identity(const drivers::Profile& profile);

 private:
  // The sub-devices that one partition gave, kept so that the same request gives the same devices.
  struct Partitioned {
    cl_device_id parent;
    state::Properties properties;
    std::vector<cl_device_id> parts;
  };

  void load();
  std::vector<cl_device_id> parts_of(cl_device_id parent, const state::Properties& properties);

  std::string library_;
  os::Mutex mutex_;
  bool loaded_ GUARDED_BY(mutex_) = false;
  std::optional<lease::LockNote> lock_note_ GUARDED_BY(mutex_);
  void* handle_ = nullptr;
  std::set<std::string> own_libraries_;  // Those that loading it brought in.
  bool has_debug_settings_ = false;
  std::vector<cl_platform_id> platforms_;
  std::vector<Partitioned> partitioned_ GUARDED_BY(mutex_);
  ContextSource contexts_;
};

}  // namespace bulkhead::worker
