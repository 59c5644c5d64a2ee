#pragma once

namespace bulkhead::os {

// The address of a symbol that is loaded in this process, or null. A miss leaves no error for dlerror().
void* find_symbol(const char* name);

}  // namespace bulkhead::os
