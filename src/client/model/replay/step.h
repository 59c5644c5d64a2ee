#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <variant>

#include "base/state/blob.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "client/model/base/digest.h"
#include "client/model/base/transfer_box.h"
#include "protocol/wire/operations.h"

namespace bulkhead::model {

// The step in which an object was made.
struct Created {
  std::shared_ptr<const state::Record> record;
};

// The step in which an object was destroyed.
struct Released {
  state::Id id = state::Id::kNone;
};

// A command that moved none of the host's bytes.
struct Executed {
  state::Id queue = state::Id::kNone;
  wire::Operation operation;
};

// A write with its data, or a read with the hash of what the program got, and perhaps with that data too.
struct RecordedTransfer {
  state::Id queue = state::Id::kNone;  // None for any.
  TransferBox box;
  std::shared_ptr<const state::Blob> data;
  std::optional<Digest> digest;
};

// One change to a context's state, or one look at it.
using Step = std::variant<Created, Released, Executed, RecordedTransfer>;
using Steps = std::deque<Step>;

// Null if the step is not a launch.
inline const state::Launch* launch_in(const Step& step) {
  const auto* executed = std::get_if<Executed>(&step);
  return executed != nullptr ? std::get_if<state::Launch>(&executed->operation) : nullptr;
}

// All of a buffer's or an image's contents.
inline TransferBox box_of(const state::Object& object, bool to_host) {
  const state::Id id = state::id_of(*object.record);
  if (std::holds_alternative<state::ImageRecord>(*object.record))
    return TransferBox::of_image(to_host, id, {}, object.shape.extent, object.shape.element);
  return TransferBox::of_buffer(to_host, id, 0, object.shape.bytes());
}

}  // namespace bulkhead::model
