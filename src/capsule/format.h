#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "base/state/context.h"
#include "base/state/fields.h"
#include "capsule/capsule.h"

// A capsule as a file. docs/contributing/capsules.md describes the format.
namespace bulkhead::capsule {

// Contents that a capsule's value omits and its file is to have. They go to the file in parts, so that
// saving gigabytes takes no memory.
struct StreamedContents {
  std::vector<state::Id> memories;
  std::function<void(const state::Object&, const std::function<void(std::string_view)>& append)> read;
};

// Writes to an empty, seekable file. Throws Error with the cause, or what `streamed` throws.
void write(const Capsule& capsule, int fd, const StreamedContents& streamed = {});

// Gives a valid capsule or throws Error with the cause, whatever the bytes are.
Capsule read(int fd);

// The same for a path; the error names it and says what to do.
Capsule load(const std::filesystem::path& path);

}  // namespace bulkhead::capsule
