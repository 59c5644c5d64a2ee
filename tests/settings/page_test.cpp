#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>

#include "base/os/text.h"
#include "base/settings/table.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

constexpr std::string_view kIntroduction = R"(# Settings

<!-- Generated from src/base/settings/table.cpp by `UPDATE_PAGES=1 ./dev test -R SettingsPage`. -->

Each setting is a flag of `bulkhead run`, and also a variable: `--on-fault` is `BULKHEAD_ON_FAULT`, and so on.
A flag overrides its variable, and an empty variable counts as unset. An unknown `BULKHEAD_` variable gets a warning.

Settings marked *wrapper* need `bulkhead run` around the program. The others also work with `bulkhead env`, Python and
Java, and a nested run inherits them. If a launcher filters the environment, let it pass on `OCL_ICD_VENDORS` and
every `BULKHEAD_` variable.

## Values

| Value | Written as |
|---|---|
| `DURATION` | `500ms`, `30s`, `5min`, `1h30m` or `2d`. The unit is required. |
| `SIZE` | `512B`, `64K` or `1.5GB`. The unit is required, and `1G`, `1GB` and `1GiB` are the same. |
| `LIBRARY` | A library's path or name, or an `.icd` file. Bulkhead also looks for that file in `/etc/OpenCL/vendors`. |
| a switch | `--leaks` turns it on, and `--leaks=0` off. A value needs the `=`. In a variable, write `1` or `0`. |
| a list, shown with `...` | Repeat the flag, or join the values with the separator shown. |
)";

// Flags and paths are code. Otherwise Markdown would take their * and $ for markup.
std::string with_code_marked(std::string_view help) {
  std::vector<std::string> words = os::split(help, ' ');
  for (std::string& word : words) {
    if (!word.starts_with("--") && word.find_first_of("$/*") == std::string::npos) continue;
    word.insert(word.find_last_not_of(".,") + 1, "`").insert(0, "`");
  }
  return fmt::to_string(fmt::join(words, " "));
}

std::string page_row(const settings::Setting& setting) {
  std::string flag = setting.flag();
  if (!setting.type.placeholder.empty()) flag += ' ';
  for (const char letter : setting.type.placeholder) flag += letter == '|' ? "\\|" : std::string(1, letter);
  if (setting.type.separator != '\0')
    flag += fmt::format(fmt::runtime(setting.type.placeholder.empty() ? "[=LIST{}...]" : "{}..."),
                        setting.type.separator);
  std::string help = with_code_marked(setting.help);
  if (!setting.default_value.empty()) help += fmt::format(" Default: `{}`.", setting.default_value);
  if (setting.scope == settings::Scope::kWrapper) help += " *Wrapper.*";
  return fmt::format("| `{}` | {} |\n", flag, help);
}

std::string settings_page() {
  std::string page(kIntroduction);
  std::string_view group;
  for (const settings::Setting& setting : settings::table()) {
    if (setting.scope == settings::Scope::kInternal) continue;
    if (std::exchange(group, setting.group) != setting.group)
      page += fmt::format("\n## {}\n\n| Flag | Meaning |\n|---|---|\n", group);
    page += page_row(setting);
  }
  return page;
}

TEST(SettingsPage, IsCurrent) {
  if (!std::filesystem::exists(Path(SETTINGS_PAGE).parent_path()))
    GTEST_SKIP() << "the sources are elsewhere";
  if (std::getenv("UPDATE_PAGES") != nullptr) write_file(SETTINGS_PAGE, settings_page());
  EXPECT_EQ(read_file(SETTINGS_PAGE), settings_page()) << "run `UPDATE_PAGES=1 ./dev test -R SettingsPage`";
}

}  // namespace
}  // namespace bulkhead::test
