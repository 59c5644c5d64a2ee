#include "cli/diagnosis/files.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <ios>
#include <string>
#include <string_view>
#include <system_error>

#include "base/os/fd.h"
#include "base/state/recipe.h"
#include "capsule/capsule.h"

namespace bulkhead::diagnosis {

ScratchFolder::ScratchFolder(const Path& parent) {
  std::string name = std::filesystem::absolute(parent / "bulkhead-XXXXXX");
  if (mkdtemp(name.data()) == nullptr) os::throw_errno("cannot make " + name + " (TMPDIR chooses the place)");
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string read_start(const Path& file, std::size_t limit) {
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  std::array<char, 16384> chunk{};
  while (stream && text.size() < limit) {
    stream.read(chunk.data(), static_cast<std::streamsize>(std::min(chunk.size(), limit - text.size())));
    text.append(chunk.data(), stream.gcount());
  }
  return text;
}

void write_new_file(const Path& file, std::string_view contents) {
  const std::string doing = "cannot write " + file.string();
  const os::Fd fd = os::Fd::checked(open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), doing);
  if (!os::write_all(fd.get(), contents)) os::throw_errno(doing);
}

void unpack_headers(const capsule::Program& program, const Path& folder) {
  const Path root = folder / capsule::kHeaderFolder;
  // A folder that holds no header may still be passed through by an #include "../name".
  for (const state::Recipe& unit : program.units()) {
    for (const std::string& searched : capsule::include_folders_of(unit))
      std::filesystem::create_directories(root / searched);
  }
  for (const state::Header& header : program.headers) {
    std::filesystem::create_directories((root / header.name).parent_path());
    write_new_file(root / header.name, header.source);
  }
}

}  // namespace bulkhead::diagnosis
