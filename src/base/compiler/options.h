#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Reads the options of clBuildProgram and its like.
namespace bulkhead::compiler {

// Splits at blanks outside double quotes. The quotes stay, so the words can be joined again.
std::vector<std::string> split_options(std::string_view options);

// The -I option for that folder, quoted if need be.
std::string include_option(const std::string& folder);
// Whether a word is, or begins, a -D, -U or -I option.
bool is_for_preprocessor(std::string_view word);

// The options for source that has been preprocessed and added to: those of the preprocessor, and those about
// warnings, are left out.
std::string options_for_generated_source(std::string_view options);

// Leaves out the words that begin with any of those prefixes.
std::string without_options(std::string_view options, std::span<const char* const> prefixes);
// For another driver: leaves out those that only one vendor's compiler knows.
std::string without_vendor_options(std::string_view options);

// A build's options, parsed for what decides which files the build reads and which language it uses.
struct Options {
  explicit Options(std::string_view text);

  std::vector<std::string> include_folders;
  std::string others;  // The text without its -I options.
  // The value of each -cl-std, such as "CL1.2". Given several, PoCL takes the first and NVIDIA the last.
  std::vector<std::string> languages;
  // False if the options might make some driver read a file other than through the include folders.
  bool understood = true;
  bool may_name_a_file = false;  // That is read even if the source includes nothing.
};

}  // namespace bulkhead::compiler
