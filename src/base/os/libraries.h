#pragma once

#include <string>
#include <string_view>
#include <vector>

// What the dynamic linker knows of this process's shared libraries.
namespace bulkhead::os {

// The address of a symbol that is loaded in this process, or null. A miss leaves no error for dlerror().
void* find_symbol(const char* name);

// Whether the path of a loaded library has that part.
bool has_loaded(std::string_view part);

// The folders in which a dlopen by `library` looks, in order. It is a handle from dlopen, or a link map.
std::vector<std::string> search_path_of(void* library);

}  // namespace bulkhead::os
