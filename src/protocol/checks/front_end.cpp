#include "protocol/checks/front_end.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>

#include "base/os/child_process.h"
#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/os/read.h"
#include "base/os/toggles.h"
#include "base/settings/values.h"
#include "base/state/fields.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/archives.h"
#include "protocol/wire/codec.h"

namespace bulkhead::checks {
namespace {

constexpr const char* kFrontEndName = "bulkhead-frontend";

os::Fd file_in_memory() {
  return os::Fd::checked(memfd_create("bulkhead-frontend", MFD_CLOEXEC), "making a file in memory");
}

void await(os::ChildProcess& child, std::chrono::nanoseconds time_limit, const std::stop_token& stop) {
  const os::Clock::time_point deadline = os::Clock::now() + time_limit;
  while (!child.wait_status()) {
    if (os::Clock::now() >= deadline || stop.stop_requested())
      throw std::runtime_error("Clang took too long over it");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (const int status = *child.wait_status(); WIFSIGNALED(status))
    throw std::runtime_error("Clang ended on it with signal " + std::to_string(WTERMSIG(status)));
}

}  // namespace

Analysis run_front_end(const std::filesystem::path& folder, const Job& job,
                       std::chrono::nanoseconds time_limit, const std::stop_token& stop) try {
  state::Bytes question;
  wire::Writer(question).write_all(job);
  const os::Fd input = file_in_memory();
  const os::Fd output = file_in_memory();
  if (!os::write_all(input.get(), question)) os::throw_errno("passing the source to Clang");
  lseek(input.get(), 0, SEEK_SET);
  const std::string program = folder / kFrontEndName;
  const std::string toggles = "BULKHEAD_TOGGLES_OFF=" + settings::variable_value("BULKHEAD_TOGGLES_OFF");
  os::ChildProcess clang(
      {.arguments = {program}, .environment = {toggles}, .input = input.get(), .output = output.get()},
      "running " + program);
  await(clang, time_limit, stop);
  lseek(output.get(), 0, SEEK_SET);
  Analysis analysis;
  wire::Reader().read_all(os::read_to_end(output.get(), kMostMessageBytes).value_or(""), analysis);
  return analysis;
} catch (const wire::Corrupt&) {
  return {.error = "Clang gave no answer"};
} catch (const std::runtime_error& error) {
  return {.error = error.what()};
}

std::string front_end_identity(const std::filesystem::path& folder) {
  struct stat file {};
  stat((folder / kFrontEndName).c_str(), &file);
  return std::to_string(file.st_size) + ' ' + std::to_string(file.st_mtime) +
         (os::is_on("hoisted-checks") ? "" : " unhoisted");
}

}  // namespace bulkhead::checks
