#pragma once

#include <string>
#include <string_view>
#include <vector>

// Finds the #include directives in OpenCL C, without preprocessing it.
namespace bulkhead::compiler {

struct Include {
  std::string name;
  bool quoted = false;
};

struct Includes {
  std::vector<Include> listed;  // Whether or not a comment, a string or an #if hides them.
  bool complete = true;  // False if the text may depend on more: an include through a macro, or the date.
};

Includes includes_in(std::string_view text);

// Whether `text` names something, such as __DATE__ or __has_include, that can differ between two builds.
bool has_hidden_input(std::string_view text);

}  // namespace bulkhead::compiler
