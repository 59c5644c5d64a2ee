// The `bulkhead` command. Every error ends here, as one line on stderr and an exit status.

#include <exception>
#include <span>
#include <string_view>

#include <sys/prctl.h>
#include <unistd.h>
#include "base/os/hidden_child.h"
#include "base/report/report.h"
#include "cli/commands/command.h"
#include "cli/commands/installation.h"
#include "cli/commands/program.h"
#include "cli/parser.h"
#include "client/supervisor/early_start.h"
#include "client/supervisor/lender.h"

int main(int argc, char** argv) {
  using namespace bulkhead;
  try {
    // `bulkhead run` starts this executable again in two hidden roles. The lender starts workers early, and
    // lends them to the program.
    if (argc == 2 && std::string_view(argv[1]) == supervisor::kLenderArgument) {
      prctl(PR_SET_NAME, os::kCompanionName);
      cli::use_installed_workers();
      supervisor::lend_workers();
      _exit(0);
    }
    // The wrapper's child turns into the user's program.
    if (argc > 2 && std::string_view(argv[1]) == cli::kBecomeArgument)
      cli::exec_program(std::span(argv, argc).subspan(2));
    return cli::parse_and_run(cli::all_commands(), std::span(argv, argc));
  } catch (const cli::Failure& failure) {
    report::say(failure.what());
    return failure.status();
  } catch (const std::exception& error) {
    report::say(error.what());
    return cli::kExitBadInput;
  }
}
