#include "base/state/context.h"

#include <algorithm>
#include <variant>
#include "base/state/fields.h"
#include "base/state/records.h"

namespace bulkhead::state {

Id id_of(const Record& record) {
  return std::visit(
      [](const auto& each) {
        if constexpr (requires { each.recipe; }) {
          return each.recipe.id;
        } else {
          return each.id;
        }
      },
      record);
}

Size3 ImageRecord::extent() const {
  switch (type) {
    case CL_MEM_OBJECT_IMAGE1D_ARRAY:
      return {size[0], layers, 1};
    case CL_MEM_OBJECT_IMAGE2D:
      return {size[0], size[1], 1};
    case CL_MEM_OBJECT_IMAGE2D_ARRAY:
      return {size[0], size[1], layers};
    case CL_MEM_OBJECT_IMAGE3D:
      return size;
    default:
      return {size[0], 1, 1};
  }
}

Id Object::parent() const {
  if (const auto* part = as<SubBufferRecord>()) return part->parent;
  const auto* image = as<ImageRecord>();
  return image != nullptr ? image->parent : Id::kNone;
}

bool Object::has_own_memory() const {
  return as<BufferRecord>() != nullptr || (as<ImageRecord>() != nullptr && parent() == Id::kNone);
}

const Object* Context::find(Id id) const {
  const auto found = std::ranges::find(objects, id, &Object::id);
  return found == objects.end() ? nullptr : &*found;
}

}  // namespace bulkhead::state
