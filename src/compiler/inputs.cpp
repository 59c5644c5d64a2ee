#include "compiler/inputs.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/headers.h"
#include "compiler/includes.h"
#include "compiler/options.h"

namespace bulkhead::compiler {

namespace {

bool may_name_a_file(std::string_view options) {
  return has_hidden_input(options) ||
         std::ranges::any_of(std::array{"include", "imacros", "@", "-Wp,"},
                             [&](const char* sign) { return options.find(sign) != std::string_view::npos; });
}

}  // namespace

Headers headers_of(const Build& build) {
  Options options(std::string(build.options) + build.variables.options);
  std::vector<std::string>& folders = options.include_folders;
  folders.insert(folders.end(), build.variables.include_folders.begin(),
                 build.variables.include_folders.end());
  Headers headers = find_headers(build.sources, build.working_directory, folders);
  // An unknown option makes the result incomplete only if it may name a file, or if the source has includes
  // whose search it could change.

  headers.complete &= options.understood ||
                      (headers.matches.empty() && headers.all_found && !may_name_a_file(options.others));
  return headers;
}

}  // namespace bulkhead::compiler
