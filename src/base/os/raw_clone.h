#pragma once

// clone() under the name that sanitizers leave alone: they would take our clones for forks.
extern "C" int raw_clone(int (*body)(void*), void* stack, int flags, void* argument, ...) __asm__("__clone");

// For code that runs in another process on the starting thread's memory. It may only make system calls.
#define BULKHEAD_BARE __attribute__((no_sanitize("address", "thread", "undefined")))
