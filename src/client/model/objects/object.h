#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/os/pointer_scan.h"
#include "base/report/host_stack.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/model/base/handle.h"
#include "client/model/base/ref.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

class Compartment;
class Context;

// The base class of everything that belongs to a context, with its id, handle and reference counts. An object
// lives while the program retains it or another object holds it, and is only touched under its compartment's
// lock.
class Object {  // NOLINT(cppcoreguidelines-virtual-class-destructor): only drop() may delete one.
 public:
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  Compartment& compartment() const { return compartment_; }
  Context& context() const;
  state::Id id() const { return id_; }
  Handle* handle() const { return handle_.get(); }

  // Gives it a handle, retained once, for the program.
  Handle* publish(Kind kind);
  void retain();
  void release();
  cl_uint retained() const { return retained_; }

  // For leak reports.
  virtual std::string type_name() const { return name_of(handle()->kind()); }
  virtual std::size_t bytes() const { return 0; }
  const report::HostStack& made_at() const { return made_at_; }

  // For Ref.
  void hold() { ++holders_; }
  bool has_other_holders() const { return holders_ > 1; }
  void drop() {
    if (--holders_ == 0) delete this;
  }

 protected:
  // A part is an object that the context itself holds, and which so cannot hold the context.
  enum class Role : std::uint8_t { kMember, kPart };

  explicit Object(Compartment& compartment, Role role = Role::kMember);
  virtual ~Object();

 private:
  // A wait that is stuck behind one says where it was made.
  virtual bool is_user_event() const { return false; }

  Compartment& compartment_;
  Ref<Object> context_;
  state::Id id_;
  os::HiddenPointer<Handle> handle_;  // So that only the program can be found to hold it.
  report::HostStack made_at_;
  std::size_t holders_ = 0;
  cl_uint retained_ = 0;
};

// An object with a real counterpart in the worker, which `record()` can make again on any other.
class Resource : public Object {  // NOLINT(cppcoreguidelines-virtual-class-destructor)
 public:
  const state::Record& record() const { return *record_; }
  const std::shared_ptr<const state::Record>& shared_record() const { return record_; }

 protected:
  using Object::Object;
  ~Resource() override;

  void replace_record(state::Record record) {
    record_ = std::make_shared<const state::Record>(std::move(record));
  }
  // Makes the real object, if need be at the cost of idle contexts' room on the device. Throws Error for the
  // driver's refusal.
  wire::Reply create_in_worker(state::Record record);
  // The same, with a request that says more than the record.
  wire::Reply create_in_worker(state::Record record, const wire::Request& request);
  // Notes that the real object exists, and how to make it again.
  void add_to_list(state::Record record);
  void remove_from_list();

 private:
  std::shared_ptr<const state::Record> record_;
  std::optional<std::list<Resource*>::iterator> listing_;
};

}  // namespace bulkhead::model
