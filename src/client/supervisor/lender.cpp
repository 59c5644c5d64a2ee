#include "client/supervisor/lender.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/os/hidden_child.h"
#include "base/os/lent_child.h"
#include "base/os/privilege.h"
#include "base/os/socket.h"
#include "base/settings/loader.h"
#include "base/settings/settings.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/catalog.h"
#include "client/supervisor/command_history.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/discovery.h"
#include "client/supervisor/early_start.h"
#include "client/supervisor/gpu_modes.h"
#include "client/supervisor/worker.h"
#include "client/supervisor/worker_process.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::supervisor {
namespace {

constexpr std::chrono::milliseconds kLeaseLookInterval{10};
constexpr std::chrono::milliseconds kBorrowerLookInterval{250};
constexpr std::chrono::milliseconds kTimeToAsk{1000};

// A worker that the lender has started, and that has loaded its driver.
struct LoadedWorker {
  Driver driver;
  std::shared_ptr<WorkerProcess> process;
  std::shared_ptr<Connection> connection;
};

// Nothing if the driver fails or prints. The program then starts a worker of its own, and sees that happen.
std::optional<LoadedWorker> load_driver(const std::string& library) try {
  const auto process = std::make_shared<WorkerProcess>(library);
  const std::shared_ptr<Connection> connection = Connection::open(process);
  const wire::Reply reply = connection->call(wire::Discover{}, settings::current().probe_timeout);
  if (connection->has_printed()) return std::nullopt;
  return LoadedWorker{{library, value_of<wire::Inventory>(reply)}, process, connection};
} catch (const std::exception&) {
  return std::nullopt;
}

std::vector<LoadedWorker> load_drivers(const FirstUse& use) {
  settings::follow_loaders({use.loader});
  std::vector<std::future<std::optional<LoadedWorker>>> loading;
  for (const std::string& library : settings::real_drivers(settings::current())) {
    if (std::ranges::count(use.libraries, library) != 0)
      loading.push_back(std::async(std::launch::async, load_driver, library));
  }
  std::vector<LoadedWorker> loaded;
  for (auto& each : loading) {
    if (std::optional<LoadedWorker> worker = each.get()) loaded.push_back(std::move(*worker));
  }
  for (const LoadedWorker& worker : loaded) catalogue({worker.driver});
  return loaded;
}

// Has a worker make the program's first context ahead of time. That context has no lease, so it is dropped as
// soon as the program could not get one. Once the program has taken the context, this object has no effect.
class PreparedContext {
 public:
  PreparedContext(const LoadedWorker& worker, const FirstUse::Context& last)
      : library_(last.library), devices_(visible_devices(worker.driver, last.platform)) {
    const auto is_restricted = [this](const wire::DevicePath& device) {
      return is_in_exclusive_mode(identity_of(library_, device));
    };
    if (devices_.size() != last.devices || std::ranges::any_of(devices_, is_restricted) || !may_stay())
      return;
    connection_ = worker.connection;
    connection_->post(wire::PrepareContext{{devices_, last.properties}});
  }

  bool has_printed() {
    if (connection_) connection_->receive();
    return connection_ && connection_->has_printed();
  }

  // Says whether it is still there.
  bool give_way() {
    if (connection_ && !may_stay()) connection_.reset();
    return connection_ != nullptr;
  }

 private:
  bool may_stay() const { return std::ranges::all_of(devices_, std::bind_front(is_available, library_)); }

  std::string library_;
  std::vector<wire::DevicePath> devices_;
  std::shared_ptr<Connection> connection_;  // The context goes when this closes.
};

// A program that has no use for the workers hangs up without a word.
bool asks_for_workers(const os::Fd& borrower) {
  pollfd request{borrower.get(), POLLIN, 0};
  char word = 0;
  return poll(&request, 1, kTimeToAsk.count()) == 1 && read(borrower.get(), &word, 1) == 1;
}

// Hands the worker over, and carries out the borrower's orders until it has ended.
void lend(const std::string& library, const std::shared_ptr<WorkerProcess>& worker,
          std::shared_ptr<os::Fd> borrower, char label) try {
  using Order = os::ChildLoan::Order;
  const auto loan = std::make_shared<os::ChildLoan>(library);
  if (!worker->lend(*std::exchange(borrower, nullptr), label, loan->file())) return worker->dismiss();
  Worker::Exit& exit = *worker->exit();
  const auto wake = std::make_shared<std::function<void()>>([&] { loan->wake(); });
  exit.subscribe(wake);
  const auto has_ended = [&] { return exit.ending().has_value(); };
  while (!has_ended()) {
    const Order order = loan->order();
    if (order == Order::kKill) worker->kill();
    if (order == Order::kDismiss) worker->dismiss();
    loan->sleep(order, has_ended, kBorrowerLookInterval);
  }
  exit.await({});  // Subscribers have been called by the time that this gets the lock.
  loan->set_ending(exit.ending().value_or(os::Ending()));
} catch (const std::exception&) {
  worker->dismiss();
}

void offer_workers(std::vector<std::jthread>& loans) try {
  auto rendezvous = std::make_optional<os::Rendezvous>(os::Fd(os::HiddenChild::kSocketDescriptor));
  const std::optional<StartNote> note = StartNote::from(settings::current());
  const CommandHistory history(settings::current());
  std::optional<FirstUse> use = note ? history.load(note->command) : std::nullopt;
  if (!note || !use) return;
  if (use->unconfirmed_since == 0) {
    use->unconfirmed_since = std::time(nullptr);
    history.store(note->command, *use);
  }

  prefetch_gpu_modes(use->libraries);
  std::vector<LoadedWorker> workers = load_drivers(*use);
  std::optional<PreparedContext> context;
  for (LoadedWorker& worker : workers) {
    if (use->context && use->context->library == worker.driver.library)
      context.emplace(worker, *use->context);
    worker.connection.reset();
  }

  while (((context && context->give_way()) || !workers.empty()) && os::Clock::now() < note->deadline) {
    os::follow_programs_privilege();
    if (!workers.empty() && context && context->has_printed()) return;
    pollfd listener{rendezvous ? rendezvous->listener().get() : -1, POLLIN, 0};
    if (poll(&listener, 1, kLeaseLookInterval.count()) != 1 || !rendezvous) continue;
    const auto borrower = std::make_shared<os::Fd>(rendezvous->accept());
    if (!*borrower) continue;
    if (!asks_for_workers(*borrower)) return;
    const char label = are_all_gpus_known_to_be_shared() ? kLentWithAllGpusShared : kLent;
    for (LoadedWorker& worker : std::exchange(workers, {}))
      loans.emplace_back(lend, worker.driver.library, std::move(worker.process), borrower, label);
    rendezvous.reset();
  }
} catch (const std::exception&) {
  return;  // The program starts its own workers, and is told if that fails too.
}

}  // namespace

void lend_workers() {
  std::vector<std::jthread> loans;
  offer_workers(loans);
  // Our monitor lasts as long as the program, and learns from us when to give up its privilege.
  while (os::follow_programs_privilege()) std::this_thread::sleep_for(os::kPrivilegeLookInterval);
}

}  // namespace bulkhead::supervisor
