#include <fmt/format.h>

#include <cstdlib>

#include "base/settings/table.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

constexpr std::string_view kIntroduction = R"(# Settings

<!-- Generated from src/base/settings/table.cpp by `UPDATE_PAGES=1 ./dev test -R SettingsPage`. -->

Each setting is a flag of `bulkhead run` and `bulkhead env`, and a variable. The flag wins, and an empty
variable counts as unset. A run inside another inherits the outer one's settings, except those marked
*wrapper*: they need `bulkhead run` around the program, and `bulkhead env` refuses them.

| Value | Written as |
|---|---|
| `DURATION` | `500ms`, `.5s`, `5min`, `1h30m`, `2 days`; at most `10000h`. The units are `d`, `h`, `m`, `s`, `ms`, `us` and `ns`, or their names |
| `SIZE` | `512B`, `64K`, `256MiB`, `1.5GB`, `1Ti`; at most `1024TiB`. Every unit is a power of 1024, so `1G`, `1GB` and `1GiB` are the same |
| a switch | `--leaks` or `--leaks=0`; in a variable, `1` or `0`. `true`, `on`, `yes` and their opposites work too |
| `LIBRARY` | a path, a name for `dlopen` to search for, or an `.icd` file |

Units, switches and choices ignore case and the blanks around them. Paths and the texts of `--select` keep their blanks.
A number other than 0 needs its unit, so `30` and `1h30` are errors, as is a comma in a number.

A value follows its flag after a space or `=`. One that starts with `--` needs the `=`: `--report --check` is an
error, and `--report=--check` names a file. A switch takes a value only after `=`.

An `.icd` file with no folder in its name is sought in the working directory, and then in `/etc/OpenCL/vendors` or
`$OPENCL_VENDOR_PATH`. Its first line names the library. A relative path there, such as `lib/libx.so`, is taken from
the file's folder if the library is there, and otherwise from the working directory.
)";

std::string page_row(const settings::Setting& setting) {
  std::string flag = setting.flag();
  if (!setting.type.placeholder.empty()) flag += ' ';
  for (const char letter : setting.type.placeholder) flag += letter == '|' ? "\\|" : std::string(1, letter);
  std::string help(setting.help);
  if (setting.type.separator != '\0')
    help += fmt::format(" Repeatable; `{}` separates values.", setting.type.separator);
  if (setting.scope == settings::Scope::kWrapper) help += " *Wrapper.*";
  const std::string fallback =
      setting.default_value.empty() ? "" : fmt::format("`{}`", setting.default_value);
  return fmt::format("| `{}` | `{}` | {} | {} |\n", flag, setting.variable(), fallback, help);
}

std::string settings_page() {
  std::string page(kIntroduction);
  std::string internal;
  std::string_view group;
  for (const settings::Setting& setting : settings::table()) {
    if (setting.scope == settings::Scope::kInternal) {
      internal += fmt::format("| `{}` | {} |\n", setting.variable(), setting.help);
      continue;
    }
    if (std::exchange(group, setting.group) != setting.group) {
      page += fmt::format("\n## {}\n\n| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n", group);
    }
    page += page_row(setting);
  }
  return page + R"(
## Set by `bulkhead run`

Pass these on to child processes, with `OCL_ICD_VENDORS`. Their contents may change between versions.

| Variable | Holds |
|---|---|
)" + internal;
}

TEST(SettingsPage, IsCurrent) {
  if (!std::filesystem::exists(Path(SETTINGS_PAGE).parent_path()))
    GTEST_SKIP() << "the sources are elsewhere";
  if (std::getenv("UPDATE_PAGES") != nullptr) write_file(SETTINGS_PAGE, settings_page());
  EXPECT_EQ(read_file(SETTINGS_PAGE), settings_page()) << "run `UPDATE_PAGES=1 ./dev test -R SettingsPage`";
}

}  // namespace
}  // namespace bulkhead::test
