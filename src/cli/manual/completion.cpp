#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/report.h"
#include "base/settings/values.h"
#include "cli/commands/command.h"
#include "cli/manual/manual.h"

namespace bulkhead::manual {
namespace {

// In the script, `takes` maps each flag, and the index of each positional argument, to its placeholder.
constexpr const char* kBashScript = R"sh(_bulkhead() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} pending= program= index position=0
  local -A takes
  case ${{COMP_WORDS[1]}} in
{cases}    *)
      mapfile -t COMPREPLY < <(compgen -W '{names} --help --version' -- "$word")
      return
      ;;
  esac
  if ((COMP_CWORD == 1)); then
    COMPREPLY=("$word")
    return
  fi
  for ((index = 2; index < COMP_CWORD; index++)); do
    local earlier=${{COMP_WORDS[index]}}
    # bash breaks words at = and :, so these are followed by more of a value.
    if [[ $earlier == = && ${{COMP_WORDS[index - 1]}} == --check ]]; then
      pending='{checks}'
    elif [[ $earlier == [=:] ]]; then
      pending=${{pending:-VALUE}}
    elif [[ $pending ]]; then
      pending=
    elif [[ $earlier == -?* && $earlier != -- ]]; then
      pending=${{takes[$earlier]-}}
    elif [[ ${{takes[0]-}} == PROGRAM ]]; then
      [[ $earlier == -- ]] && program=$((index + 1)) || program=$index
      break
    else
      position=$((position + 1))
    fi
  done
  if [[ $program ]] && declare -F _command_offset >/dev/null; then
    _command_offset "$program"
    return
  fi

  if [[ $word == = ]]; then
    word=
    [[ ${{COMP_WORDS[COMP_CWORD - 1]}} == --check ]] && pending='{checks}'
    pending=${{pending:-VALUE}}
  fi
  local wanted=${{pending:-${{takes[$position]-}}}}
  if [[ $program ]]; then
    ((program == COMP_CWORD)) || wanted=FILE
  elif [[ ! $pending && $word == -* ]]; then
    wanted="--help|${{!takes[*]}}"
  fi
  case $wanted in
    *'|'*) mapfile -t COMPREPLY < <(compgen -W "${{wanted//|/ }}" -- "$word") ;;
    COMMAND) mapfile -t COMPREPLY < <(compgen -W '{names}' -- "$word") ;;
    PROGRAM) mapfile -t COMPREPLY < <(compgen -c -- "$word") ;;
    FILE | FOLDER | LIBRARY | CAPSULE) compopt -o default 2>/dev/null ;;
  esac
  return 0
}}
complete -F _bulkhead bulkhead
)sh";

constexpr const char* kZshScript = R"sh(#compdef bulkhead

if ((CURRENT == 2)) || [[ $CURRENT == 3 && $words[2] == help ]]; then
  local -a subcommands=({summaries})
  _describe command subcommands
  return
fi
shift words
((CURRENT--))
case $words[1] in
{cases}esac
)sh";

std::string zsh_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view("[]:\\$`").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string zsh_action(std::string placeholder) {
  if (placeholder == "FOLDER") return "_directories";
  if (placeholder == "FILE" || placeholder == "LIBRARY" || placeholder == "CAPSULE") return "_files";
  if (placeholder.find('|') == std::string::npos) return " ";
  std::ranges::replace(placeholder, '|', ' ');
  return '(' + placeholder + ')';
}

std::string zsh_specification(const cli::Option& flag) {
  std::string value = fmt::format(":{}:{}", zsh_text(flag.placeholder), zsh_action(flag.placeholder));
  if (flag.is_positional()) return value;
  const std::string help = '[' + zsh_text(flag.help) + ']';
  if (flag.name == "--check")
    return fmt::format("*--check=-{}::LIST:({})", help, fmt::join(settings::check_names(), " "));
  return '*' + flag.name + (flag.placeholder.empty() ? help : '=' + help + value);
}

}  // namespace

std::string bash_completion(Commands commands) {
  std::vector<std::string> names;
  std::string cases;
  for (const cli::Command& command : commands) {
    std::string takes = command.takes_program ? " [0]=PROGRAM" : "";
    int position = 0;
    for (const cli::Option& flag : command.all_options()) {
      takes += fmt::format(" [{}]='{}'", flag.is_positional() ? std::to_string(position++) : flag.name,
                           flag.placeholder);
    }
    cases += fmt::format("    {}) takes=({} ) ;;\n", names.emplace_back(command.name), takes);
  }
  return fmt::format(fmt::runtime(kBashScript), fmt::arg("cases", cases),
                     fmt::arg("names", fmt::to_string(fmt::join(names, " "))),
                     fmt::arg("checks", fmt::to_string(fmt::join(settings::check_names(), "|"))));
}

std::string zsh_completion(Commands commands) {
  std::string summaries;
  std::string cases;
  for (const cli::Command& command : commands) {
    summaries += ' ' + report::shell_quoted(command.name + ':' + command.summary);
    cases += fmt::format("  {}) _arguments -S", command.name);
    for (const cli::Option& flag : command.all_options())
      cases += " \\\n    " + report::shell_quoted(zsh_specification(flag));
    cases += command.takes_program ? " '(-)*::program:_normal' ;;\n" : " ;;\n";
  }
  return fmt::format(fmt::runtime(kZshScript), fmt::arg("summaries", summaries), fmt::arg("cases", cases));
}

}  // namespace bulkhead::manual
