#include "client/model/objects/object.h"
#include <memory>
#include <string>
#include <utility>

#include "base/report/host_stack.h"
#include "base/settings/settings.h"
#include "base/state/records.h"
#include "client/model/base/demands.h"
#include "client/model/base/handle.h"
#include "client/model/objects/context.h"
#include "client/supervisor/staging.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

Object::Object(Compartment& compartment, Role role)
    : compartment_(compartment),
      context_(role == Role::kMember ? &compartment.context() : nullptr),
      id_(supervisor::new_id()) {}

Object::~Object() {
  if (handle() != nullptr) handle()->close();
}

Context& Object::context() const { return compartment_.context(); }

Handle* Object::publish(Kind kind) {
  if (settings::current().leaks || kind == Kind::kMemory || is_user_event())
    made_at_ = report::CallerStack::current();
  handle_ = Handle::open(kind, this, compartment_.shared_from_this());
  retain();
  return handle();
}

void Object::retain() {
  if (retained_++ == 0) hold();
}

void Object::release() {
  const Kind kind = handle()->kind();
  if (retained_ == 0) {
    throw Misuse(invalid_code(kind),
                 std::string("the ") + name_of(kind) + " was released more often than retained");
  }
  if (--retained_ != 0) return;
  // Commands in flight may be all that holds it now, and the program may never call again.
  if (kind == Kind::kContext || kind == Kind::kQueue || kind == Kind::kMemory)
    compartment_.finish_in_background();
  drop();
}

Resource::~Resource() { remove_from_list(); }

wire::Reply Resource::create_in_worker(state::Record record) {
  const wire::Request request = wire::request_for(record, demands().zeroed_memory);
  return create_in_worker(std::move(record), request);
}

wire::Reply Resource::create_in_worker(state::Record record, const wire::Request& request) {
  wire::Reply reply = compartment().call(request);
  while (compartment().make_room(reply.status)) reply = compartment().call(request);
  if (reply.status != CL_SUCCESS) throw Error(reply.status);
  add_to_list(std::move(record));
  return reply;
}

void Resource::add_to_list(state::Record record) {
  replace_record(std::move(record));
  listing_ = compartment().add(*this);
}

void Resource::remove_from_list() {
  if (listing_) compartment().remove(*listing_);
  listing_.reset();
}

}  // namespace bulkhead::model
