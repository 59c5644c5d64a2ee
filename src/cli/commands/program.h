#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace bulkhead::cli {

// Whether the name is that of an executable file, either as a path or in PATH.
bool is_program(const std::string& name);

// Returns the program's file. Throws a Failure with the shell's status, 127 or 126, if it clearly cannot be
// run. This finds a mistyped name before the job has queued for a device.
std::filesystem::path require_program(const char* name);

// With this first argument, the `bulkhead` command only calls exec_program() on the rest.
inline constexpr const char* kBecomeArgument = "--become";

// Replaces this process, or throws a Failure as above. A null pointer must follow `program`.
[[noreturn]] void exec_program(std::span<char*> program);

// Ends this process with the exit status or the signal in `wait_status`.
[[noreturn]] void exit_like(int wait_status);

}  // namespace bulkhead::cli
