#pragma once

#include <functional>
#include <list>
#include <memory>

#include "base/drivers/profile.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "client/model/binding/binding.h"
#include "client/model/binding/context_mutex.h"
#include "client/model/objects/device.h"
#include "client/model/objects/object.h"
#include "client/model/objects/temporary_sizes.h"
#include "client/model/objects/verdicts.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/connection_source.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

// The part of a context that its objects share: the lock, the binding to a worker, and the list of objects. A
// fault in one compartment does not reach the others.
//
// Objects reach the layers above them through the virtual members, which Runtime implements. Call every
// member under a ContextLock, unless its comment says otherwise.
class Compartment : public std::enable_shared_from_this<Compartment> {
 public:
  using Listing = std::list<Resource*>::iterator;

  virtual ~Compartment() = default;

  ContextMutex& mutex() { return mutex_; }  // Needs no lock.
  Binding& binding() { return binding_; }
  const Binding& binding() const { return binding_; }
  bool is_lost() const { return binding_.is<Binding::Lost>(); }

  // These four need no lock, except for the checks in the key.
  const Devices& devices() const { return devices_; }
  const supervisor::WorkerKey& key() const { return key_; }
  const drivers::Profile& profile() const { return profile_; }
  // Whether its devices are CPUs or integrated GPUs, whose drivers work in the program's memory.
  bool shares_host_memory() const { return shares_host_memory_; }

  const settings::Checks& checks() const { return key_.context.checks; }
  // They take effect on the next worker, so the context must have none.
  void set_checks(const settings::Checks& checks);

  Context& context() const { return *context_; }
  bool has_context() const { return context_ != nullptr; }
  // Null means that the context has been destroyed, so its worker may serve another context.
  void set_context(Context* context);

  // The objects that have a real counterpart in the worker, in the order that they were made.
  const std::list<Resource*>& resources() const { return resources_; }
  Listing add(Resource& resource);
  void remove(Listing listing);
  Verdicts& verdicts() { return verdicts_; }
  const Verdicts& verdicts() const { return verdicts_; }
  TemporarySizes& temporary_sizes() { return temporary_sizes_; }

  // Returns the connection, and first restores the context if it is parked. Throws CL_OUT_OF_RESOURCES if the
  // context is lost.
  virtual supervisor::Connection& connection() = 0;
  // Sends a request and waits for the reply. If a recovery comes between the two, it sends the request again.
  // Throws as connection() does, or CompilerFault.
  virtual wire::Reply call(const wire::Request& request) = 0;
  // Calls `use` with a temporary connection that has no objects yet. This works on a lost context too.
  virtual void with_scratch_connection(const std::function<void(supervisor::Connection&)>& use) = 0;
  // If `status` says that the device ran short, ends idle workers or parks an idle context. True if trying
  // again may help.
  virtual bool make_room(cl_int status) = 0;
  // Gives the journal a chance to save the context, since a compiler may crash.
  virtual void prepare_for_build() = 0;
  // Finishes the commands whose ends the worker has reported. Never waits for a command.
  virtual void take_in_completions() = 0;
  // Makes sure that all commands finish, even if the program never calls OpenCL again.
  virtual void finish_in_background() = 0;
  // Releases the lock, and runs the work that was deferred until then. Only ContextLock calls this.
  virtual void unlock() = 0;

 protected:
  Compartment(Devices devices, state::Properties driver_properties);

 private:
  virtual void on_added(const Resource& resource) = 0;
  virtual void on_removed(state::Id id) = 0;
  virtual void on_closed() = 0;

  const Devices devices_;
  supervisor::WorkerKey key_;
  drivers::Profile profile_;
  bool shares_host_memory_ = false;
  ContextMutex mutex_;
  Binding binding_;
  Verdicts verdicts_{binding_};
  Context* context_ = nullptr;
  std::list<Resource*> resources_;
  TemporarySizes temporary_sizes_;
};

}  // namespace bulkhead::model
