#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "report/bad_access.h"
#include "state/fields.h"
#include "state/recipe.h"
#include "wire/fields.h"

// What the worker sends.
namespace bulkhead::wire {

// A driver's answers about one object, by parameter name.
using Answers = std::map<cl_uint, Answer>;

template <typename T>
Bytes to_bytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};  // NOLINT(bugprone-sizeof-expression)
}

// Zero-extends an answer that is too short.
template <typename T>
T from_bytes(const Bytes& bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  return value;
}

// Empty or zero if the driver gave no such answer.
inline Bytes bytes_in(const Answers& answers, cl_uint name) {
  const auto found = answers.find(name);
  return found == answers.end() ? Bytes() : found->second.value;
}

inline std::string text_in(const Answers& answers, cl_uint name) {
  const Bytes bytes = bytes_in(answers, name);
  return bytes.substr(0, bytes.find('\0'));
}

template <typename T>
T value_in(const Answers& answers, cl_uint name) {
  return from_bytes<T>(bytes_in(answers, name));
}

struct Platform {
  Answers info;
  std::vector<Answers> devices;
  std::optional<std::uint32_t> default_device;
  BULKHEAD_FIELDS(info, devices, default_device)
};

struct Inventory {
  std::vector<Platform> platforms;
  BULKHEAD_FIELDS(platforms)
};

struct ProgramFacts {
  bool exists = false;       // A failed build still leaves a program, for its log.
  std::string unrepeatable;  // If not empty, why its recipe would not give the same program and state again.
  std::vector<cl_int> binary_statuses;
  state::BuildRecord record;
  bool alters_worker =
      false;  // The build may have left something in the driver that a later context would meet.
  BULKHEAD_FIELDS(exists, unrepeatable, binary_statuses, record, alters_worker)
};

struct KernelFacts {
  // kUnknown is a scalar, or an image, sampler or queue that the driver does not name as such.
  enum class Parameter : std::uint8_t { kUnknown, kLocal, kMemory, kSampler, kQueue, kImage, kNumber };
  std::vector<Parameter> parameters;
  bool requires_group_size = false;
  BULKHEAD_FIELDS(parameters, requires_group_size)
};

// A kernel's parameter, as its source declares it.
struct Parameter {
  std::string name;
  std::string type;  // With typedefs resolved: "uint", "float4*".
  bool is_pointer = false;
  bool is_local = false;  // A pointer to local memory.
  BULKHEAD_FIELDS(name, type, is_pointer, is_local)
};

struct SourceFacts {
  std::vector<Parameter> parameters;  // Empty if the source is not known.
  std::uint64_t private_bytes = 0;
  std::string unchecked_because;
  BULKHEAD_FIELDS(parameters, private_bytes, unchecked_because)
};

struct Reply {
  CallId call = CallId::kNone;
  cl_int status = CL_SUCCESS;
  std::variant<Bytes, Inventory, Platform, ProgramFacts, KernelFacts, SourceFacts> value;
  BULKHEAD_FIELDS(call, status, value)
};

// CL_PROFILING_COMMAND_QUEUED to CL_PROFILING_COMMAND_COMPLETE.
struct Profile {
  static constexpr std::size_t kCount = 5;
  std::array<cl_ulong, kCount> times{};
  std::array<cl_int, kCount> statuses{};
  std::int64_t issued_at = 0;  // When the driver got the command, in nanoseconds of the host's steady clock.
  BULKHEAD_FIELDS(times, statuses, issued_at)
};

// On an in-order queue this speaks for every earlier ticket too.
struct Completed {
  Id queue = Id::kNone;
  Ticket ticket = Ticket::kNone;
  cl_int status = CL_COMPLETE;
  std::optional<Profile> profile;
  BULKHEAD_FIELDS(queue, ticket, status, profile)
};

// The first notice on a channel.
struct Hello {};

// What the driver wrote to stdout. Sent before the completion of the command that printed.
struct Printed {
  std::string text;
  bool through_stdio = false;  // Directly, the text would have queued behind the program's own.
  BULKHEAD_FIELDS(text, through_stdio)
};

// The driver called the context's pfn_notify.
struct DriverSaid {
  std::string text;
  BULKHEAD_FIELDS(text)
};

// The real context no longer works. The worker says nothing more.
struct Poisoned {
  cl_int code = CL_SUCCESS;
  BULKHEAD_FIELDS(code)
};

// On each side of a buffer, under OpenContext::guard_zones.
constexpr std::size_t kGuardZoneBytes = 4096;

// A launch of this kernel wrote into a buffer's guard zones. Sent before the completion of that launch.
struct Overflowed {
  Id kernel = Id::kNone;
  std::vector<cl_uint> arguments;  // Those that are the buffer or part of it.
  std::size_t buffer_size = 0;
  std::size_t bytes_before = 0;  // The furthest that it went, each way.
  std::size_t bytes_after = 0;
  BULKHEAD_FIELDS(kernel, arguments, buffer_size, bytes_before, bytes_after)
};

// A checked launch has made bad accesses, at places that no earlier one on its queue did. Sent before its
// completion.
struct AccessesFailed {
  Ticket launch = Ticket::kNone;
  std::vector<Parameter> parameters;
  std::vector<report::BadAccess> accesses;
  BULKHEAD_FIELDS(launch, parameters, accesses)
};

// Under --check=bounds, a kernel runs with some or all of its accesses unchecked.
struct Unchecked {
  std::string kernel;
  bool is_partly_checked = false;
  std::string because;
  BULKHEAD_FIELDS(kernel, is_partly_checked, because)
};

using Notice = std::variant<Completed, Reply, Hello, Printed, DriverSaid, Poisoned, Overflowed,
                            AccessesFailed, Unchecked>;

}  // namespace bulkhead::wire
