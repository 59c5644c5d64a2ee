#pragma once

#include <set>
#include <string>
#include <string_view>

// The files that make up a driver and its compiler.
namespace bulkhead::worker {

// The paths of the shared libraries that this process has loaded.
std::set<std::string> loaded_libraries();

// Every file whose name starts with `name` that `driver`, a handle from dlopen, might get if it asked for it.
std::set<std::string> libraries_named(std::string_view name, void* driver);

// Where Mesa's built-in functions may be, for a driver that is made of those libraries.
std::set<std::string> libclc_files(const std::set<std::string>& libraries);

// Changes whenever one of the files does. It leaves out their folders, so that nodes can share a cache.
std::string fingerprint_of(const std::set<std::string>& paths);

}  // namespace bulkhead::worker
