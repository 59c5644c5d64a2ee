#include "fake_worker.h"

#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/os/socket.h"

namespace bulkhead::test {

FakeWorker::~FakeWorker() {
  terminate();
  if (thread_.joinable()) thread_.join();
}

void FakeWorker::terminate() {
  int none = 0;
  signal_.compare_exchange_strong(none, SIGKILL);
}

std::vector<std::string> FakeWorker::launches() const {
  const std::scoped_lock lock(mutex_);
  return launches_;
}

void FakeWorker::open_channel(const os::Fd& memory, const os::Fd& region_socket) {
  channel_ = os::Mapping::shared(memory, sizeof(wire::Channel));
  region_socket_ = os::Fd(dup(region_socket.get()));
  thread_ = std::thread([this] {
    serve(*reinterpret_cast<wire::Channel*>(channel_.data()));
    exit()->set({.signal = signal_});
  });
}

void FakeWorker::serve(wire::Channel& channel) {
  wire::RingReader requests(channel.request_positions, channel.requests);
  wire::RingWriter writer(channel.notice_positions, channel.notices);
  writer.put(wire::Notice(wire::Hello{}));
  wire::CallId call{};
  wire::Request request;
  while (signal_ == 0) {
    if (requests.get(call, request)) {
      std::vector<wire::Notice> notices;
      wire::Reply reply = handle(request, notices);
      reply.call = call;
      if (call != wire::CallId::kNone) writer.put(wire::Notice(reply));
      for (const wire::Notice& notice : notices) writer.put(notice);
    } else {
      channel.for_worker.sleep_unless([&] { return requests.has_news(); }, std::chrono::milliseconds(1));
    }
    writer.flush();
    channel.for_client.ring();
  }
}

wire::Reply FakeWorker::handle(const wire::Request& request, std::vector<wire::Notice>& notices) {
  if (const auto* buffer = std::get_if<wire::MakeBuffer>(&request))
    memory_[buffer->id] = os::Mapping::anonymous(buffer->size);
  if (const auto* region = std::get_if<wire::AttachRegion>(&request))
    memory_[region->id] =
        os::Mapping::shared(os::receive_fds(region_socket_)->descriptors.at(0), region->size);
  if (const auto* release = std::get_if<wire::Release>(&request)) memory_.erase(release->id);
  if (std::holds_alternative<state::ProgramRecord>(request))
    return {.value = wire::ProgramFacts{.exists = true}};
  if (const auto* kernel = std::get_if<state::KernelRecord>(&request)) {
    kernels_[kernel->id] = kernel->name;
    return {.value = wire::KernelFacts{{wire::KernelFacts::Parameter::kMemory}}};
  }
  const auto* command = std::get_if<wire::Enqueue>(&request);
  if (command == nullptr) return {};
  const cl_int status = run(command->operation);
  const bool is_refused = status == CL_INVALID_WORK_GROUP_SIZE;
  if (signal_ == 0)
    notices.emplace_back(wire::Completed{command->queue, command->ticket, is_refused ? CL_COMPLETE : status});
  return {.status = is_refused ? status : CL_SUCCESS};
}

char* FakeWorker::address(const wire::Place& place) {
  return memory_.at(place.object).data() + place.origin[0];
}

cl_int FakeWorker::run(const wire::Operation& operation) {
  if (const auto* copy = std::get_if<wire::Copy>(&operation))
    std::memcpy(address(copy->to), address(copy->from), copy->extent[0]);
  const auto* launch = std::get_if<state::Launch>(&operation);
  if (launch == nullptr) return CL_COMPLETE;
  const std::string& name = kernels_.at(launch->kernel);
  if (name == "refused") return CL_INVALID_WORK_GROUP_SIZE;
  char& byte = *address({launch->arguments.at(0).object});
  if (name == "increment") ++byte;
  if (name == "double") byte *= 2;
  if (name == "generation") byte = static_cast<char>(number_);
  if (name == "crash" || (name == "crash_once" && number_ == 0)) signal_ = SIGSEGV;
  if (name == "fatal" || (name == "fatal_later" && number_ != 0)) signal_ = SIGKILL;
  const std::scoped_lock lock(mutex_);
  launches_.push_back(name);
  return name == "fail" ? CL_OUT_OF_RESOURCES : CL_COMPLETE;
}

std::shared_ptr<supervisor::Connection> FakeWorkers::acquire(const supervisor::WorkerKey& /*key*/,
                                                             supervisor::Need /*need*/) {
  started_.push_back(std::make_shared<FakeWorker>(static_cast<int>(started_.size())));
  return supervisor::Connection::open(started_.back());
}

}  // namespace bulkhead::test
