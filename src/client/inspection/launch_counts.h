#pragma once

#include <cstddef>
#include <string>

// For --capture and --verify: how often this process has launched each kernel.
namespace bulkhead::inspection {

// Returns which of the kernel's launches this is, from 1.
std::size_t count_launch(const std::string& kernel);
bool is_to_be_captured(const std::string& kernel, std::size_t number);
// For a launch that was counted and then refused.
void take_back_launch(const std::string& kernel);

// At exit, names the launches that --capture asked for and that never came.
void mention_missed_captures();

}  // namespace bulkhead::inspection
