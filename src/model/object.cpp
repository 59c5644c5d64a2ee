#include "model/object.h"

#include "model/context.h"
#include "settings/settings.h"

namespace bulkhead::model {

Object::Object(Compartment& compartment, Role role)
    : compartment_(compartment),
      context_(role == Role::kMember ? &compartment.context() : nullptr),
      id_(supervisor::new_id()) {}

Object::~Object() {
  if (handle_ != nullptr) handle_->close();
}

Context& Object::context() const { return compartment_.context(); }

Handle* Object::publish(Kind kind) {
  if (settings::current().leaks) made_at_ = std::make_unique<report::CallSite>(report::CallSite::capture());
  handle_ = Handle::open(kind, this, compartment_.shared_from_this());
  retain();
  return handle_;
}

void Object::retain() {
  if (retained_++ == 0) hold();
}

void Object::release() {
  const Kind kind = handle_->kind();
  if (retained_ == 0) {
    throw Misuse(invalid_code(kind),
                 std::string("the ") + name_of(kind) + " was released more often than retained");
  }
  if (--retained_ != 0) return;
  // Commands in flight may be all that holds it now, and the program may never call again.
  if (kind == Kind::kContext || kind == Kind::kQueue || kind == Kind::kMemory)
    compartment_.scheduler().see_through();
  drop();
}

Resource::~Resource() { remove_from_list(); }

wire::Reply Resource::create_in_worker(wire::Request creation) {
  wire::Reply reply = compartment().allocate(creation);
  add_to_list(std::move(creation));
  return reply;
}

void Resource::add_to_list(wire::Request creation) {
  creation_ = std::move(creation);
  listing_ = compartment().add(*this);
}

void Resource::remove_from_list() {
  if (listing_) compartment().remove(*listing_);
  listing_.reset();
}

}  // namespace bulkhead::model
