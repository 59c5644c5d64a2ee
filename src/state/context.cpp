#include "state/context.h"

#include <algorithm>
#include <variant>
#include "state/fields.h"
#include "state/records.h"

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

const Object* Context::find(Id id) const {
  const auto found =
      std::ranges::find(objects, id, [](const Object& object) { return id_of(*object.record); });
  return found == objects.end() ? nullptr : &*found;
}

}  // namespace bulkhead::state
