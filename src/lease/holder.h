#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lease/record.h"
#include "lease/table.h"

// Identifies the process behind a record, for display. The text is not escaped.
namespace bulkhead::lease {

std::int64_t unix_milliseconds();
std::int64_t monotonic_milliseconds();

// Fills in this process's pid, user and command.
void set_process_identity(Record& record);

// Whether the record's process has ended. That cannot be known from another pid namespace.
bool is_known_to_have_ended(const Record& record);
// As `ps` shows it.
std::string command_of(int pid);

// The user's name in /etc/passwd, or else the number. Avoids getpwuid(), which would load NSS modules into
// the program.
std::string user_name(std::uint32_t uid);

// "pid 4242 (alice: python train.py)".
std::string describe(const Record& record);

// Whether a worker still holds this lease, although it was told to exit or its program has ended.
bool looks_stuck(const Record& record);

// The entries that still look stuck after a short wait. The wait is needed because every worker outlives its
// program by a moment.
std::vector<Entry> stuck_entries(const Table& table);

}  // namespace bulkhead::lease
