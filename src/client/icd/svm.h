#pragma once

#include <cstddef>

#include "client/icd/submission.h"
#include "client/model/objects/context.h"

// What shared virtual memory and unified shared memory have in common. `type` is what the event says it is.
namespace bulkhead::icd {

void free_block(model::Context& context, void* address);
void copy_by_pointers(const Submission& call, cl_command_type type, cl_bool blocking, void* to,
                      const void* from, std::size_t size);
void fill_by_pointer(const Submission& call, cl_command_type type, void* address, const void* pattern,
                     std::size_t pattern_size, std::size_t size);

}  // namespace bulkhead::icd
