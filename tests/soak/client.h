#pragma once

#include <array>
#include <csignal>

#include "support/program.h"

namespace bulkhead::test {

// It handles these if SOAK_HANDLES_SIGNALS is set, from when it has printed its first line.
inline constexpr std::array kSignalsToJob{SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU};

// SEED THREADS MILLISECONDS: threads do random, checked work, and go on with a new context after an error.
// It prints "error STATUS" for each of those and "right COUNT" at its end, and fails only for a wrong answer.
extern const Program soak_client;

}  // namespace bulkhead::test
