#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "protocol/wire/notices.h"

// Writes what a driver printed to the program's stdout. That may be a pipe which the program itself empties
// between its calls, so a thread of our own does the writing.
namespace bulkhead::supervisor {

// Returns once the text has been written, or after a moment if stdout is full.
void print(const wire::Printed& printed);

// A point in that output. It is true once all before it has been written.
using PrintMark = std::shared_ptr<const std::atomic<bool>>;
inline bool is_reached(const PrintMark& mark) { return !mark || *mark; }

// Null if nothing is waiting to be written. Otherwise `wake` is called at the mark, unless it has expired.
PrintMark mark_if_stdout_is_full(std::weak_ptr<std::function<void()>> wake);

}  // namespace bulkhead::supervisor
