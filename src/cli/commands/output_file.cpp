#include "cli/commands/output_file.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace bulkhead::cli {

OutputFile::OutputFile(std::string flag, const std::filesystem::path& path)
    : flag_(std::move(flag)),
      path_(std::filesystem::weakly_canonical(std::filesystem::absolute(path.empty() ? "." : path))),
      interim_(path_.parent_path() / fmt::format(".bulkhead-{}", getpid())),
      file_(interim_) {
  if (!file_) refuse(std::generic_category().message(errno));
  if (exists(path_) && !is_regular_file(path_)) refuse("it is no plain file");
  if (path_.extension() == ".capsule" || path_.extension() == ".cl")
    refuse(fmt::format("that is the name of an input; give the file to write after {}", flag_));
}

void OutputFile::refuse(const std::string& because) const {
  throw std::runtime_error(fmt::format("{} cannot write {}: {}", flag_, path_.string(), because));
}

void OutputFile::write(const std::function<void(int)>& fill) {
  try {
    fill(file_.fd());
  } catch (const std::exception& error) {
    refuse(error.what());
  }
  if (!file_.publish_as(interim_) || rename(interim_.c_str(), path_.c_str()) != 0)
    refuse(std::generic_category().message(errno));
}

}  // namespace bulkhead::cli
