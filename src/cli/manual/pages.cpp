#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

#include "cli/commands/command.h"
#include "cli/manual/manual.h"

namespace bulkhead::manual {
namespace {

constexpr const char* kDescription = R"(.SH DESCRIPTION
Bulkhead runs a program's OpenCL drivers in worker processes.
When a kernel or a driver crashes or hangs, the program loses at most the affected context, and often nothing.
Bulkhead also finds bugs in kernels, says whose bug a fault is, and lets jobs queue for a node's devices.
The program needs no change, and there is no daemon.
.PP
.EX
bulkhead doctor
bulkhead run \-\-timeout 30s \-\- ./program
bulkhead explain
.EE
)";

constexpr const char* kClosingSections = R"(.SH EXIT STATUS
Every command exits with 2 for bad input.
.B run
exits with the program's status.
It exits with 75 if \fB\-\-wait\fR ran out, and with 126 or 127 if the program cannot be run.
.B doctor
exits 1 if it found a problem, and
.B replay
exits 1 if the capsule failed again.
.SH FILES
.TP
.I ~/.cache/bulkhead
Built programs.
.TP
.I ~/.local/state/bulkhead/capsules
Saved faults, with the program's source and data.
.TP
.I /dev/shm/bulkhead
The node's leases.
.SH SEE ALSO
The manual, in
.I share/doc/bulkhead
of the installation.
)";

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    escaped += letter == '\\' ? "\\e" : letter == '-' ? "\\-" : std::string(1, letter);
  }
  return escaped;
}

std::string heading(const std::string& name, const std::string& summary, const std::string& version) {
  return fmt::format(".TH {0} 1 \"\" \"Bulkhead {1}\"\n.SH NAME\n{0} \\- {2}\n.SH SYNOPSIS\n", name, version,
                     summary);
}

}  // namespace

std::string main_page(Commands commands, const std::string& version) {
  std::string page = heading("bulkhead", "a fault-tolerant OpenCL runtime", version) +
                     ".B bulkhead\n\\fICOMMAND\\fR [\\fIFLAGS\\fR]\n" + kDescription + ".SH COMMANDS\n";
  for (const cli::Command& command : commands)
    page += fmt::format(".TP\n.BR bulkhead\\-{} (1)\n{}\n", command.name, roff(command.summary));
  return page + kClosingSections;
}

std::string command_page(const cli::Command& command, const std::string& version) {
  std::string page =
      heading("bulkhead-" + command.name, command.summary.substr(0, command.summary.find('.')), version) +
      roff(command.usage()) + "\n.SH DESCRIPTION\n" + roff(command.summary) + "\n.SH OPTIONS\n";
  if (!command.settings.empty())
    page += "A flag overrides its variable. Durations and sizes need a unit, as in 30s and 256MiB.\n";
  std::string group;
  for (const cli::Option& flag : command.all_options()) {
    if (std::exchange(group, flag.group) != flag.group) page += ".SS " + group + '\n';
    page += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", flag.is_positional() ? "" : roff(flag.name),
                        roff(flag.placeholder), roff(flag.help));
    if (!flag.variable.empty()) page += ".br\nVariable: \\fB" + flag.variable + "\\fR\n";
  }
  return page + ".SH SEE ALSO\n.BR bulkhead (1)\n";
}

}  // namespace bulkhead::manual
