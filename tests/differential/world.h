#pragma once

// The state of a random OpenCL program. It orders commands just enough that the specification allows one
// result, so two runs from one seed must print the same trace however the implementation schedules them.

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "support/opencl.h"

namespace bulkhead::test::differential {

using Bytes = std::span<unsigned char>;
using Triple = std::array<std::size_t, 3>;

struct Queue {
  cl::Queue handle;
  bool out_of_order = false;
  int gate = 0;  // The last user event that one of its commands had to wait for.
};

// Memory that two commands must not touch at once, and the last command that did.
struct Storage {
  Queue* queue = nullptr;  // Null if that command is known to be over.
  cl::Event event;         // Empty if it was given none.
  int gate = 0;
  bool mapped = false;
};

struct HostBlock {
  Bytes bytes;
  Storage storage;
};

// A buffer, a sub-buffer or an image.
struct Memory {
  cl::Memory handle;
  std::shared_ptr<Storage> storage = std::make_shared<Storage>();
  cl_mem_flags flags = 0;
  std::size_t size = 0;
  bool derived = false;
  cl_mem_object_type type = CL_MEM_OBJECT_BUFFER;
  Triple extent{};
  std::size_t pixel = 0;
  unsigned char* in_place = nullptr;  // Where a CPU driver has a buffer's bytes, if the program knows.
};

struct Mapping {
  std::shared_ptr<Memory> memory;
  unsigned char* pointer = nullptr;
  cl_map_flags flags = 0;
  Triple extent{};  // The first is in bytes.
  std::size_t row_pitch = 0;
  std::size_t slice_pitch = 0;
};

struct SharedAllocation {
  unsigned char* pointer = nullptr;
  std::size_t size = 0;
  Storage storage;
};

// The arguments that every enqueue takes.
struct Slot {
  cl_command_queue queue;
  cl_bool blocking;
  cl_uint count;
  const cl_event* waits;
  cl_event* event;
};

enum class Blocking : std::uint8_t { kNever, kSometimes };

class World {
 public:
  static constexpr std::size_t kLargest = 2 << 20;  // Of buffers, and the size of each host block.

  explicit World(std::uint64_t seed);

  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::size_t between(std::size_t least, std::size_t most) { return least + below(most - least + 1); }
  bool one_in(std::size_t chances) { return below(chances) == 0; }
  template <typename Value>
  Value any_of(std::initializer_list<Value> values) {
    return values.begin()[below(values.size())];
  }
  // Between 1 and `most`, and of every order of magnitude.
  std::size_t any_size(std::size_t most);
  unsigned char* noise(std::size_t size);

  // Null if the choice fell on something that is mapped now.
  std::shared_ptr<Memory> any(const std::vector<std::shared_ptr<Memory>>& pool);
  // Adds to a pool, or replaces and so releases one of its members, whose commands may be pending.
  void keep(std::vector<std::shared_ptr<Memory>>& pool, std::shared_ptr<Memory> memory);
  HostBlock& any_host_block();
  // Random bytes that outlive every object, for CL_MEM_USE_HOST_PTR.
  unsigned char* lasting_noise(std::size_t size);

  // Makes `call` on some queue, after the last commands that touched the same storage.
  void enqueue(const std::string& what, const std::vector<Storage*>& touched, Blocking blocking,
               const std::function<cl_int(const Slot&)>& call);

  // Each first completes the pending user event if it would wait for that.
  void await(Storage& storage);
  void finish(Queue& queue);
  void open_gate();
  void await_callbacks();

  // What the destructors below still need is declared first.
  std::atomic<int> callbacks_run = 0;
  int callbacks_set = 0;
  std::deque<std::vector<unsigned char>> lasting;

  cl_device_id device = cl::first_device();
  std::string version = cl::info<std::string>(clGetDeviceInfo, device, CL_DEVICE_VERSION).substr(7, 3);
  bool on_cpu = cl::info<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_CPU;
  cl::Context context = cl::make_context(device);
  std::array<Queue, 3> queues;
  cl::Memory pinned;  // Stays mapped, as the last host block.
  std::array<HostBlock, 3> host_blocks;
  std::vector<std::shared_ptr<Memory>> buffers;
  std::vector<std::shared_ptr<Memory>> images;
  std::vector<Mapping> mappings;
  std::vector<std::shared_ptr<Memory>> kept_mapped;
  std::vector<std::unique_ptr<SharedAllocation>> shared;
  cl::Program program;

 private:
  bool is_gated(int gate) const { return gate_.get() != nullptr && gate == gates_made_; }
  void observe(cl_event event, cl_command_queue queue);

  std::mt19937_64 random_;
  std::vector<unsigned char> noise_;
  cl::Event gate_;  // A user event that is not complete yet.
  int gates_made_ = 0;
};

// Lines of the trace.
void trace(const std::string& line);
void trace_status(const std::string& what, cl_int status);
void trace_bytes(const std::string& what, Bytes bytes);

// Traces a call that is valid, and ends the program if it failed: what follows would be undefined.
void require(const std::string& what, cl_int status);

// `name` followed by the numbers, for a line of the trace.
std::string with(std::string name, std::initializer_list<std::size_t> numbers);

// Traces the code, size and bytes of an answer that holds no handle or address.
template <typename Function, typename... Arguments>
void trace_query(const std::string& what, Function function, const Arguments&... arguments) {
  std::array<unsigned char, 4096> answer{};
  std::size_t size = 0;
  const cl_int status = function(arguments..., answer.size(), answer.data(), &size);
  trace_status(what, status);
  if (status == CL_SUCCESS) trace_bytes(what, Bytes(answer).first(size));
}

}  // namespace bulkhead::test::differential
