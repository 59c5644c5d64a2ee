#include "worker/driver/crash_note.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>
#include "base/drivers/failures.h"
#include "base/os/fd.h"
#include "protocol/wire/channel.h"
#include "protocol/wire/fields.h"
#include "worker/driver/output_relay.h"

namespace bulkhead::worker {
namespace {

constexpr std::size_t kSignalStackBytes = std::size_t{256} << 10;

// One worker's sessions beyond this many go without notes, and their faults are read with suspicion.
std::array<std::atomic<wire::CrashNote*>, 256> crash_notes;
thread_local const BuildInProgress* this_threads_build = nullptr;
thread_local bool this_thread_is_in_driver_call = false;

void mark_every_note(std::atomic<std::uint32_t> wire::CrashNote::*mark) {
  for (const auto& slot : crash_notes) {
    if (wire::CrashNote* note = slot) note->*mark = wire::CrashNote::kYes;
  }
}

void note_what_this_thread_was_doing() {
  if (this_threads_build != nullptr) this_threads_build->blame();
  if (this_thread_is_in_driver_call) mark_every_note(&wire::CrashNote::in_driver_call);
}

void on_fatal_signal(int signal, siginfo_t* info, void* /*context*/) {
  if (info->si_code <= 0 && info->si_pid != getpid()) {
    mark_every_note(&wire::CrashNote::sent_from_outside);
  } else {
    note_what_this_thread_was_doing();
  }
  OutputRelay::stop_for_crash();
  static_cast<void>(raise(signal));
}

void set_abort_explanation(const std::string& text) {
  for (const auto& slot : crash_notes) {
    wire::CrashNote* note = slot;
    if (note == nullptr) continue;
    auto& room = note->abort_explanation;
    room.at(text.copy(room.data(), room.size() - 1)) = '\0';
    note->explains_abort = wire::CrashNote::kYes;
  }
}

ssize_t write_to_stderr(void* /*cookie*/, const char* text, std::size_t size) {
  if (const std::string explanation = drivers::explain_abort({text, size}); !explanation.empty())
    set_abort_explanation(explanation);
  return os::write_all(STDERR_FILENO, {text, size}) ? static_cast<ssize_t>(size) : 0;
}

}  // namespace

void explain_aborts() {
  [[maybe_unused]] static const bool reads_stderr = [] {
    FILE* stream = fopencookie(nullptr, "w", {.write = write_to_stderr});
    if (stream == nullptr) return false;
    static_cast<void>(std::setvbuf(stream, nullptr, _IONBF, 0));
    stream->_fileno = STDERR_FILENO;  // For fileno().
    stderr = stream;
    return true;
  }();
  set_abort_explanation(drivers::explain_abort());
}

void install_crash_handlers() {
  struct sigaction action {};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND | SA_ONSTACK);
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS}) {
    sigaction(signal, &action, nullptr);
  }
  static_cast<void>(std::atexit(note_what_this_thread_was_doing));  // LLVM's fatal errors end in exit().
  static_cast<void>(std::atexit(OutputRelay::stop_for_crash));
}

CrashNoteScope::CrashNoteScope(wire::CrashNote& note) : note_(note) {
  for (auto& slot : crash_notes) {
    if (wire::CrashNote* none = nullptr; slot.compare_exchange_strong(none, &note_)) return;
  }
}

CrashNoteScope::~CrashNoteScope() {
  for (auto& slot : crash_notes) {
    if (slot == &note_) slot = nullptr;
  }
}

BuildInProgress::BuildInProgress(wire::CrashNote& note, wire::CallId build)
    : note_(note), build_(build), signal_stack_(kSignalStackBytes) {
  const stack_t stack{signal_stack_.data(), 0, signal_stack_.size()};
  sigaltstack(&stack, &previous_stack_);
  this_threads_build = this;
}

BuildInProgress::~BuildInProgress() {
  this_threads_build = nullptr;
  sigaltstack(&previous_stack_, nullptr);
}

void BuildInProgress::blame() const {
  mark_every_note(&wire::CrashNote::in_foreign_build);
  note_.in_foreign_build = 0;
  note_.in_build = build_;
}

DriverCallInProgress::DriverCallInProgress(bool runs_no_kernel)
    : outer_(std::exchange(this_thread_is_in_driver_call, runs_no_kernel)) {}

DriverCallInProgress::~DriverCallInProgress() { this_thread_is_in_driver_call = outer_; }

}  // namespace bulkhead::worker
