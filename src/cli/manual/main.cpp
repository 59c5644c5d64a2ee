// bulkhead-manual FOLDER VERSION: writes the man pages and shell completion, laid out as in /usr/share.

#include <filesystem>
#include <fstream>
#include <ios>
#include <ostream>
#include <string>
#include <vector>

#include "cli/commands/command.h"
#include "cli/manual/manual.h"

int main(int argc, char** argv) {
  using namespace bulkhead;
  if (argc != 3) return 2;
  const std::string version = argv[2];
  const auto write = [share = std::filesystem::path(argv[1])](const std::string& name,
                                                              const std::string& text) {
    std::filesystem::create_directories((share / name).parent_path());
    std::ofstream file(share / name);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << text << std::flush;
  };
  const std::vector<cli::Command> commands = cli::all_commands();
  write("man/man1/bulkhead.1", manual::main_page(commands, version));
  for (const cli::Command& command : commands)
    write("man/man1/bulkhead-" + command.name + ".1", manual::command_page(command, version));
  write("bash-completion/completions/bulkhead", manual::bash_completion(commands));
  write("zsh/vendor-completions/_bulkhead", manual::zsh_completion(commands));
}
