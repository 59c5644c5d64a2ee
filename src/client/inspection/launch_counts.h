#pragma once

#include <cstddef>
#include <string>

// For --capture: how often this process has launched each kernel.
namespace bulkhead::inspection {

// Returns which of the kernel's launches this is, from 1, or zero if --capture does not name it.
std::size_t count_launch(const std::string& kernel);
// For a launch that was counted and then refused.
void take_back_launch(const std::string& kernel);

// At exit, names the launches that --capture asked for and that never came.
void mention_missed_captures();

}  // namespace bulkhead::inspection
