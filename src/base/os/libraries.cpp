#include "base/os/libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::os {

void* find_symbol(const char* name) {
  void* const address = dlsym(RTLD_DEFAULT, name);
  if (address != nullptr) return address;
  // The first call takes the error, and the second frees it. LeakSanitizer would report it, if the program
  // ended just as this thread did.
  dlerror();  // NOLINT(concurrency-mt-unsafe): the error is the thread's own.
  dlerror();  // NOLINT(concurrency-mt-unsafe)
  return nullptr;
}

bool has_loaded(std::string_view part) {
  const auto matches = [](dl_phdr_info* library, std::size_t /*size*/, void* wanted) {
    return std::string_view(library->dlpi_name).find(*static_cast<std::string_view*>(wanted)) !=
                   std::string_view::npos
               ? 1
               : 0;
  };
  return dl_iterate_phdr(matches, &part) != 0;
}

std::vector<std::string> search_path_of(void* library) {
  Dl_serinfo sizes{};
  if (dlinfo(library, RTLD_DI_SERINFOSIZE, &sizes) != 0) return {};
  std::vector<Dl_serinfo> room(sizes.dls_size / sizeof sizes + 1, sizes);
  if (dlinfo(library, RTLD_DI_SERINFO, room.data()) != 0) return {};
  std::vector<std::string> folders;
  for (const Dl_serpath& folder : std::span(&room.front().dls_serpath[0], sizes.dls_cnt))
    folders.emplace_back(folder.dls_name);
  return folders;
}

}  // namespace bulkhead::os
