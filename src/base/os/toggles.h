#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// Every optimisation has a name here, and BULKHEAD_TOGGLES_OFF switches it off, to find a bug or to measure
// its gain. An optimisation stays only if it makes a real program 5% faster, or keeps a promise of the
// manual. bench/README.md names the case that shows each gain, and the command that measures it.
namespace bulkhead::os {

// An optimisation that can be switched off, and the reason for having it.
struct Toggle {
  std::string_view name;
  std::string_view reason;
};

inline constexpr auto kToggles = std::to_array<Toggle>({
    // Waiting.
    {"spin", "Both ends spin before they sleep, because waking takes longer than a short command."},
    {"spin-backoff", "Spinning that fails becomes rare. On busy cores, each turn gives a time slice away."},
    {"lock-spin", "A context's lock is tried a few times, because most calls hold it for a microsecond."},
    {"full-cores", "No idle thread spins or helps to copy while the program's own need all the cores."},
    {"naps", "On full cores the worker is woken once for a batch, because it takes the waker's core."},
    {"followers", "A few waiting threads watch the worker, so that a notice does not wake them all."},
    // Commands.
    {"known-shapes", "A command or argument like one that the driver has accepted needs no round trip."},
    {"eventless-launches", "One marker speaks for a batch, because events slow a GPU's launches."},
    {"shared-guard-checks", "Under --check, launches share a check once many checks have found nothing."},
    {"hoisted-checks", "Proofs, and tests before loops, stand for checks of bounds."},
    // Transfers and the journal's copies.
    {"parallel-copies", "Several threads share a large copy, because one cannot keep up with a GPU's bus."},
    {"streaming-stores", "A write's copies bypass the cache, which spares a third of their traffic."},
    {"pinned-staging", "The worker pins shared memory, so that a GPU's driver need not copy it again."},
    {"pinned-maps", "On a GPU, maps lie in shared memory, so that they need no staging."},
    {"fault-in", "A read's destination takes its page faults while the device is still working."},
    {"huge-pages", "Bulk data takes huge pages, faulted in by several threads, to spare page faults."},
    {"recycled-blobs", "The journal uses its memory again, because fresh pages are slow to come."},
    {"log-arena", "Writes of all sizes share the journal's chunks, so that their memory can be used again."},
    {"background-checkpoints", "A GPU copies its state and goes on, so that a checkpoint's pause is short."},
    // Buffers.
    {"spare-buffers", "A GPU's released buffers serve the next, because its driver is slow to allocate."},
    {"spare-offers", "The client takes a spare without asking, which saves two round trips."},
    {"shared-buffers", "A CPU's large buffers live in shared memory, so that a map copies nothing."},
    {"temporary-sizes", "A CPU's large temporaries take huge pages, which shared memory does not have."},
    {"lend-pages", "The worker gets a host pointer's own pages once a mirror is too slow or too large."},
    // Starting.
    {"warm-workers", "A released context's worker serves the next, so that set-up loops are fast."},
    {"kept-programs", "A warm worker keeps its built programs, for the same loops."},
    {"program-cache", "Built programs are loaded from disk, because drivers are slow to compile."},
    {"early-start", "Workers load their drivers while the program is still starting."},
});

// Names a row of kToggles. The row is looked up at compile time, so a misspelt name does not compile.
class ToggleName {
 public:
  consteval ToggleName(const char* name) {  // NOLINT(google-explicit-constructor)
    while (kToggles.at(row_).name != name) ++row_;
  }
  constexpr std::uint64_t bit() const { return std::uint64_t{1} << row_; }

 private:
  unsigned row_ = 0;
};

// Has a bit set for each toggle that was off when this process loaded Bulkhead. Workers inherit the
// environment variable.
extern const std::uint64_t kTogglesOff;

inline bool is_on(ToggleName toggle) { return (kTogglesOff & toggle.bit()) == 0; }

// Reads those bits from BULKHEAD_TOGGLES_OFF as it is now. Throws std::runtime_error for a name that is not
// in the table.
std::uint64_t read_toggles_off();

}  // namespace bulkhead::os
