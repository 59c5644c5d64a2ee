#include "worker/run/session.h"

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include "base/drivers/traits.h"
#include "base/os/fd.h"
#include "base/os/mapping.h"
#include "base/os/mutex.h"
#include "base/os/socket.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/channel.h"
#include "protocol/wire/codec.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"
#include "worker/build/build_environment.h"
#include "worker/build/checked_program.h"
#include "worker/build/real_program.h"
#include "worker/driver/crash_note.h"
#include "worker/driver/driver.h"
#include "worker/driver/output_relay.h"
#include "worker/driver/real_context.h"
#include "worker/driver/vendor.h"
#include "worker/objects/copy_locks.h"
#include "worker/objects/issue.h"
#include "worker/run/queries.h"

namespace bulkhead::worker {
namespace {

using namespace std::chrono_literals;

// After this many requests in a row, the session flushes the queues and reports the commands that have ended.
constexpr unsigned kRequestsPerBatch = 64;

wire::Reply reply_with(wire::Answer answer) {
  return {.status = answer.status, .value = std::move(answer.value)};
}

// A driver may free released memory only a moment after the last command on it has ended.
void retry_while_memory_returns(const std::function<void()>& make) {
  for (auto pause = 1ms;; pause *= 2) {
    try {
      return make();
    } catch (const DriverError& error) {
      if (error.status() != CL_MEM_OBJECT_ALLOCATION_FAILURE || pause > 32ms) throw;
    }
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

Session::SessionState::SessionState(Vendor& vendor, const wire::OpenContext& request, NoticeSender& notices,
                                    wire::Channel& channel)
    : context(vendor, request, notices),
      builder(context, notices, channel.crash),
      objects(context, channel.spares),
      tracker(context, objects, notices) {}

Session::Session(Vendor& vendor, const os::Fd& channel_memory, os::Fd region_socket)
    : vendor_(vendor),
      memory_(os::Mapping::shared(channel_memory, sizeof(wire::Channel))),
      channel_(*reinterpret_cast<wire::Channel*>(memory_.data())),
      region_socket_(std::move(region_socket)),
      crash_note_scope_(channel_.crash),
      requests_(channel_.request_positions, channel_.requests),
      notices_(channel_) {}

void Session::run() {
  notices_.send(wire::Hello{});
  wire::CallId call{};
  wire::Request request;
  for (unsigned served = 0; !stopping_;) {
    const bool has_request = requests_.get(call, request);
    if (requests_.take_writers_wish()) channel_.for_client.ring();
    if (has_request) serve(call, request);
    if (has_request && ++served % kRequestsPerBatch != 0) continue;
    if (state_) {
      state_->tracker.flush();
      state_->tracker.poll();
    }
    if (!has_request) wait_for_work();
  }
  OutputRelay::instance().remove(notices_);
  if (has_prepared_context_) vendor_.contexts().drop_prepared();
  if (state_ && !is_busy()) {
    state_->builder.join();
    if (has_cache_entries_to_store()) return state_->objects.release_all();
  }
  std::unique_ptr<SessionState> finished;
  const os::MutexLock lock(state_mutex_);
  finished.swap(state_);
}

void Session::store_cache_entries() {
  if (state_) state_->builder.cache().store_deferred();
}

void Session::stop() {
  stopping_ = true;
  channel_.for_worker.ring();
}

bool Session::is_busy() {
  const os::MutexLock lock(state_mutex_);
  return state_ && (state_->tracker.is_busy() || state_->builder.is_busy());
}

Session::SessionState& Session::opened() {
  if (!state_) throw DriverError(CL_INVALID_CONTEXT);
  return *state_;
}

template <typename Make>
wire::Reply Session::handle(const Make& request) {
  Objects& objects = opened().objects;
  const DriverCallInProgress call(true);
  try {
    objects.make(request);
  } catch (const DriverError& error) {
    const bool is_full = error.status() == CL_MEM_OBJECT_ALLOCATION_FAILURE;
    const bool released_some = is_full && objects.take_news_of_release();
    const bool freed_some = objects.make_room(error.status());
    const std::optional<CopyLock> others_held_back = is_full ? CopyLock::await_others() : std::nullopt;
    if (!released_some && !freed_some && !others_held_back) throw;
    retry_while_memory_returns([&] { objects.make(request); });
  }
  return {};
}

void Session::serve(wire::CallId call, wire::Request& request) {
  call_ = call;
  wire::Reply reply;
  try {
    reply = std::visit([this](const auto& body) { return this->handle(body); }, request);
  } catch (const DriverError& error) {
    if (state_ && may_mean_broken_context(error.status())) state_->context.survives(error.status());
    reply = {.status = error.status(), .value = error.what()};
  } catch (const wire::Corrupt&) {
    throw;
  } catch (const std::exception& error) {
    reply = {.status = CL_OUT_OF_HOST_MEMORY, .value = error.what()};
  }
  if (call_ != wire::CallId::kNone) {
    reply.call = call_;
    notices_.send(std::move(reply));
  } else if (reply.status != CL_SUCCESS) {
    notices_.send(wire::Poisoned{reply.status});  // The request has no reply to carry the error.
  }
}

wire::Reply Session::handle(const wire::Enqueue& request) {
  if (std::holds_alternative<state::Launch>(request.operation)) notices_.claim_output();
  const bool validates = call_ != wire::CallId::kNone;
  const cl_int status = opened().tracker.enqueue(request, validates);
  return {.status = validates ? status : CL_SUCCESS};
}

wire::Reply Session::handle(const wire::Awaited& request) {
  opened().tracker.note_wait(request);
  return {};
}

wire::Reply Session::handle(const wire::LookAgain& request) {
  opened().tracker.look_again(request);
  return {};
}

wire::Reply Session::handle(const wire::Release& request) {
  SessionState& current = opened();
  current.tracker.flush(request.id);  // The object may be a queue that has unflushed commands.
  if (!current.objects.release(request)) current.builder.release(request.id);
  return {};
}

wire::Reply Session::handle(const wire::Discover& /*request*/) { return {.value = vendor_.discover()}; }

wire::Reply Session::handle(const wire::PartitionDevice& request) {
  return {.value = vendor_.partition(request)};
}

wire::Reply Session::handle(const wire::AskDevice& request) { return reply_with(vendor_.answer(request)); }

wire::Reply Session::handle(const wire::OpenContext& request) {
  auto fresh = std::make_unique<SessionState>(vendor_, request, notices_, channel_);
  vendor_.note_lock_files();
  if (fresh->context.profile().has(drivers::kAbortsOnKernelFault)) explain_aborts();
  const os::MutexLock lock(state_mutex_);
  state_.swap(fresh);
  return {};
}

wire::Reply Session::handle(const wire::PrepareContext& request) {
  has_prepared_context_ = true;
  vendor_.contexts().prepare(vendor_.resolve(request.context));
  return {};
}

wire::Reply Session::handle(const wire::SetEnvironment& request) {
  replace_initial_environment(request.entries);
  return {};
}

wire::Reply Session::handle(const wire::Reset& /*request*/) {
  SessionState& current = opened();
  current.tracker.flush();
  current.tracker.poll();
  current.tracker.reset();
  current.objects.release_all_but_regions();
  current.builder.release_all();
  return {};
}

wire::Reply Session::handle(const wire::Close& /*request*/) {
  stopping_ = true;
  return {};
}

os::Fd Session::receive_file() {
  std::optional<os::FdMessage> message = os::receive_fds(region_socket_);
  if (!message || message->descriptors.empty())
    throw DriverError(CL_OUT_OF_HOST_MEMORY, "out of descriptors");
  return std::move(message->descriptors.front());
}

wire::Reply Session::handle(const wire::AttachRegion& request) {
  opened().objects.attach(request, receive_file());
  return {};
}

wire::Reply Session::handle(const wire::SetDefaultDeviceQueue& request) {
  SessionState& current = opened();
  return {.status = required(current.context.cl().clSetDefaultDeviceCommandQueue)(
              current.context.handle(), current.context.device(request.device),
              current.objects.queue(request.queue).handle.get())};
}

wire::Reply Session::handle(const wire::MakeSvm& request) {
  return {.value =
              wire::to_bytes(opened().objects.make(request, request.is_shared ? receive_file() : os::Fd()))};
}

wire::Reply Session::handle(const state::ProgramRecord& request) {
  opened().builder.start(call_, request.recipe);
  call_ = wire::CallId::kNone;
  return {};
}

wire::Reply Session::handle(const state::KernelRecord& request) {
  const DriverCallInProgress call(true);
  return {.value = opened().objects.make(request, opened().builder.program(request.program))};
}

wire::Reply Session::handle(const wire::TryArgument& request) {
  const DriverCallInProgress call(true);
  Objects& objects = opened().objects;
  objects.kernel(request.kernel).set(request.index, request.argument, objects);
  return {};
}

wire::Reply Session::handle(const wire::TryOperation& request) {
  check(dry_run(request, opened().context, opened().objects));
  return {};
}

wire::Reply Session::handle(const wire::Query& request) {
  const DriverCallInProgress call(true);
  SessionState& current = opened();
  return reply_with(answer(request, current.context, current.objects, current.builder));
}

wire::Reply Session::handle(const wire::JudgeProgram& request) {
  const DriverCallInProgress call(true);
  opened().tracker.flush();  // Judging may run a kernel, which the driver may queue behind the program's.
  return {.value = opened().builder.judge(request.recipe, request.wants_binary)};
}

wire::Reply Session::handle(const wire::FindInputs& request) {
  return {.value = wire::ProgramFacts{.record = {.inputs = opened().builder.find_inputs(request.recipe)}}};
}

wire::Reply Session::handle(const wire::LocateBuffers& request) {
  const DriverCallInProgress call(true);
  std::vector<cl_mem> buffers;
  buffers.reserve(request.buffers.size());
  for (const state::Id id : request.buffers) buffers.push_back(opened().objects.memory(id));
  state::Bytes addresses;
  for (const std::uint64_t address : opened().locator.addresses_of(buffers))
    addresses += wire::to_bytes(address);
  return {.value = std::move(addresses)};
}

wire::Reply Session::handle(const wire::CollectChecksums& /*request*/) {
  const DriverCallInProgress call(true);
  return {.value = opened().objects.checksums().collect()};
}

wire::Reply Session::handle(const wire::Reconnect& request) {
  region_socket_ = os::connect_to(request.address);
  return {};
}

wire::Reply Session::handle(const wire::ForgetFailure& request) {
  opened().tracker.forget_failure(request.ticket);
  return {};
}

wire::Reply Session::handle(const wire::CopyOnDevice& request) {
  const DriverCallInProgress call(true);
  opened().objects.make(request);
  return {};
}

wire::Reply Session::handle(const wire::DropCopy& /*request*/) {
  opened().objects.drop_copy();
  return {};
}

wire::Reply Session::handle(const wire::ExamineKernel& request) {
  SessionState& current = opened();
  const checks::Analysis* analysis = &current.examined.second;
  const std::shared_ptr<RealProgram> program = current.builder.find(request.recipe.id);
  if (request.kernel == state::Id::kNone && program && program->checked() &&
      program->checked()->analysis().error.empty()) {
    analysis = &program->checked()->analysis();
  } else if (request.kernel == state::Id::kNone) {
    if (current.examined.first != request.recipe.id)
      current.examined = {request.recipe.id, current.builder.facts_of(request.recipe)};
  } else {
    RealKernel& kernel = current.objects.kernel(request.kernel);
    if (!kernel.checks()) kernel.use_checks(current.builder.with_checks(request.recipe));
    current.tracker.begin_checks();
    analysis = &kernel.checks()->analysis();
    if (kernel.has_checks() && analysis->thorough_sources.empty())
      kernel.in_form(CheckedProgram::Form::kFast);
    if (!kernel.has_checks())
      return {.value = wire::SourceFacts{
                  kernel.facts() != nullptr ? kernel.facts()->parameters : std::vector<wire::Parameter>(), 0,
                  kernel.why_unchecked()}};
  }
  const checks::Kernel found =
      analysis->kernel(request.name) != nullptr ? *analysis->kernel(request.name) : checks::Kernel();
  return {.value = wire::SourceFacts{found.parameters, found.private_bytes, analysis->error,
                                     found.unchecked.empty()}};
}

}  // namespace bulkhead::worker
