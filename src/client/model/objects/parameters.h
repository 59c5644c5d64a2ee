#pragma once

#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "client/model/base/handle.h"
#include "client/model/objects/executable.h"

namespace bulkhead::model {

// For a parameter that the driver has not described, and eight bytes that equal a handle: whether they mean
// that object, or a number. The first time, this may wait for Clang or for a build. Throws Error.
bool takes_object(KernelEntry& kernel, cl_uint index, const Handle& given);

// A second program like that one, whose kernels' parameters the driver will describe.
state::Recipe with_argument_info(state::Recipe recipe);

}  // namespace bulkhead::model
