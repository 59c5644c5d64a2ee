#include "client/supervisor/early_start.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/compiler/driver_variables.h"
#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/os/clock.h"
#include "base/os/environment.h"
#include "base/os/fd.h"
#include "base/os/hidden_child.h"
#include "base/os/inherited_state.h"
#include "base/os/lent_child.h"
#include "base/os/mutex.h"
#include "base/os/socket.h"
#include "base/os/text.h"
#include "base/os/thread.h"
#include "base/report/trace.h"
#include "base/settings/loader.h"
#include "base/settings/settings.h"
#include "base/settings/table.h"
#include "client/supervisor/command_history.h"
#include "client/supervisor/connection_source.h"
#include "client/supervisor/discovery.h"
#include "client/supervisor/gpu_modes.h"
#include "client/supervisor/lender.h"
#include "client/supervisor/pool.h"
#include "client/supervisor/worker_gate.h"
#include "client/supervisor/worker_process.h"
#include "protocol/wire/channel.h"
#include "protocol/wire/hash.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::supervisor {
namespace {

// A program that is quicker to its first call has nothing to gain.
constexpr std::chrono::milliseconds kShortestLead{40};
// One that is slower to its first context would have a device's memory held for long, for little.
constexpr std::chrono::seconds kLongestLead{10};

std::string note_variable() { return settings::named("start-note").variable(); }

constexpr std::string_view kLibraryPath = "LD_LIBRARY_PATH=";

// Importing OpenCV adds one that does not.
std::string folders_that_exist(std::string_view library_path) {
  std::string found;
  for (const std::string& folder : os::split(library_path.substr(kLibraryPath.size()), ':')) {
    if (access(folder.c_str(), F_OK) == 0) found += folder + ':';
  }
  return found;
}

// The dynamic linker goes by the variables that a process began with.
std::uint64_t conditions_now(const std::vector<std::string>& for_linker) {
  const std::string note = note_variable() + '=';
  std::vector<std::string> variables;
  for (const std::string& entry : os::environment()) {
    if (compiler::may_affect_driver(entry) && !entry.starts_with(note))
      variables.push_back(entry.starts_with(kLibraryPath) ? folders_that_exist(entry) : entry);
  }
  std::erase(variables, "");
  for (const std::string& entry : for_linker) {
    if (entry.starts_with("LD_") || entry.starts_with("GLIBC_") || entry.starts_with("MALLOC_"))
      variables.push_back(entry);
  }
  std::ranges::sort(variables);
  return wire::hash(fmt::format("{}\n{}\n{}{}", wire::kProtocol, worker_path(), os::inherited_state(),
                                fmt::join(variables, "\n")));
}

std::chrono::milliseconds time_to_hold(const FirstUse& use) {
  return std::chrono::milliseconds(2 * use.milliseconds) + std::chrono::seconds(3);
}

bool is_worth_trying(const FirstUse& use) {
  return use.unconfirmed_since == 0 ||
         std::chrono::seconds(std::time(nullptr) - use.unconfirmed_since) <= time_to_hold(use);
}

bool are_all_known(const std::vector<Driver>& found) {
  drivers::Profile profile;
  for (const Driver& driver : found) {
    for (const wire::Platform& platform : driver.inventory.platforms) {
      for (const wire::Answers& device : platform.devices)
        profile.add({wire::text_in(platform.info, CL_PLATFORM_NAME), wire::text_in(device, CL_DEVICE_NAME),
                     wire::value_in<cl_device_type>(device, CL_DEVICE_TYPE)});
    }
  }
  return !profile.has(drivers::kHasUnknownEffectsOfLoading);
}

// What is kept for the command's history between discovery and the first context, in a process that could
// have been started early.
struct Observation {
  os::Mutex mutex;
  std::optional<StartNote> note GUARDED_BY(mutex);
  std::vector<Driver> drivers GUARDED_BY(mutex);
};

void borrow_from(const StartNote& note, const std::vector<std::string>& libraries) {
  const report::Span span("bulkhead", "borrow early workers");
  const WorkerGate::Pass pass;
  const os::Fd socket = os::connect_to(note.lender);
  // The peer is whoever began to listen, which was this process. Anyone could take the name of a lender that
  // has gone.
  const std::optional<ucred> peer = os::peer_of(socket);
  if (!peer || peer->pid != getpid()) return;
  send(socket.get(), "?", 1, MSG_NOSIGNAL);  // Any byte asks for the workers.
  const timeval limit{std::chrono::ceil<std::chrono::seconds>(settings::current().probe_timeout).count(), 0};
  setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  while (std::optional<os::FdMessage> message = os::receive_fds(socket)) {
    std::vector<os::Fd>& files = message->descriptors;
    if (message->label == kLentWithAllGpusShared) assume_all_gpus_are_shared();
    const std::string library = os::BorrowedChild::label_in(files.at(0));
    auto worker = std::make_shared<WorkerProcess>(std::move(files));
    if (std::ranges::count(libraries, library) != 0)
      Pool::instance().adopt(library, std::move(worker), note.deadline);
  }
}

}  // namespace

std::optional<StartNote> StartNote::from(const settings::Settings& settings) {
  std::istringstream words(settings.start_note);
  StartNote note;
  os::Clock::rep ticks = 0;
  os::Clock::rep ticks_to_hold = 0;
  if (!(words >> note.pid >> note.command.high >> note.command.low >> note.conditions >> ticks >>
        ticks_to_hold))
    return std::nullopt;
  note.time += os::Clock::duration(ticks);
  note.deadline = note.time + os::Clock::duration(ticks_to_hold);
  words >> note.lender;
  return note;
}

std::string StartNote::text() const {
  return fmt::format("{} {} {} {} {} {} {}", pid, command.high, command.low, conditions,
                     time.time_since_epoch().count(), (deadline - time).count(), lender);
}

bool start_early(const std::filesystem::path& bulkhead, std::span<const std::string> command) noexcept try {
  // NOLINTBEGIN(concurrency-mt-unsafe): the program has not begun.
  unsetenv(note_variable().c_str());
  const settings::Settings settings = settings::from_environment();
  if (settings.no_early_start || settings.no_cache || settings.turns) return false;
  StartNote note{getpid(), CommandHistory::key_of(command), conditions_now(os::environment()),
                 os::Clock::now()};
  const std::optional<FirstUse> use = CommandHistory(settings).load(note.command);
  note.deadline = note.time + time_to_hold(use.value_or(FirstUse()));
  std::optional<os::Rendezvous> rendezvous;
  if (use && is_worth_trying(*use)) note.lender = rendezvous.emplace().address();
  setenv(note_variable().c_str(), note.text().c_str(), 1);
  // NOLINTEND(concurrency-mt-unsafe)
  if (rendezvous) os::start_companion({bulkhead, kLenderArgument}, rendezvous->listener());
  return rendezvous.has_value();
} catch (const std::exception&) {
  return false;
}

void borrow_early_workers(const std::vector<std::string>& libraries) try {
  const std::optional<StartNote> note = StartNote::from(settings::current());
  if (!note || note->pid != getpid()) return;
  const bool is_late = os::Clock::now() - note->time >= kShortestLead;
  if (!is_late && note->lender.empty()) return;
  if (note->conditions != conditions_now(os::initial_environment())) {
    if (!note->lender.empty()) os::connect_to(note->lender);  // Hanging up ends its workers.
    return;
  }
  if (is_late) {
    auto& seen = os::per_process<Observation>();
    const os::MutexLock lock(seen.mutex);
    seen.note = note;
  }
  if (!note->lender.empty()) borrow_from(*note, libraries);
} catch (const std::exception&) {
  return;  // Discovery starts the workers that are missing.
}

void note_discovery(const std::vector<Driver>& drivers) {
  auto& seen = os::per_process<Observation>();
  const os::MutexLock lock(seen.mutex);
  if (seen.note) seen.drivers = drivers;
}

void note_context(const WorkerKey& key) {
  auto& seen = os::per_process<Observation>();
  const os::MutexLock lock(seen.mutex);
  const std::optional<StartNote> note = std::exchange(seen.note, std::nullopt);
  const std::vector<Driver> drivers = std::exchange(seen.drivers, {});
  if (!note) return;
  const auto lead = std::chrono::ceil<std::chrono::milliseconds>(os::Clock::now() - note->time);
  if (lead > kLongestLead || !are_all_known(drivers)) return;

  FirstUse use{.loader = settings::loaders().front(), .milliseconds = lead.count()};
  const std::vector<wire::DevicePath>& devices = key.context.devices;
  const auto is_same = [](const wire::DevicePath& one, const wire::DevicePath& other) {
    return one.device == other.device && one.partitions == other.partitions;
  };
  for (const Driver& driver : drivers) {
    use.libraries.push_back(driver.library);
    if (driver.library == key.library &&
        std::ranges::equal(devices, visible_devices(driver, devices.front().platform), is_same))
      use.context = {key.library, devices.front().platform, devices.size(), key.context.properties};
  }
  CommandHistory(settings::current()).store(note->command, use);
}

}  // namespace bulkhead::supervisor
