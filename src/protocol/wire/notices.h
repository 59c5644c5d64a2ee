#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/report/coverage.h"
#include "base/report/finding.h"
#include "base/state/behaviour.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "protocol/wire/checksum.h"
#include "protocol/wire/fields.h"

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

// Tells a device from others of its model; empty if the driver gives nothing that does.
inline Bytes serial_in(const Answers& answers) {
  constexpr cl_uint kUuid = 0x106A;
  constexpr cl_uint kPciAddress = 0x410F;
  constexpr cl_uint kAmdTopology = 0x4037;
  constexpr std::size_t kUnusedInTopology = 21;
  return bytes_in(answers, kUuid) + bytes_in(answers, kPciAddress) +
         bytes_in(answers, kAmdTopology).erase(0, kUnusedInTopology);
}

// CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS and CL_DEVICE_SPIRV_EXTENSIONS. A driver answers with pointers to
// strings. Their Answer has the strings themselves, each with its final zero.
constexpr bool is_list_of_strings(cl_uint name) { return name == 0x12B9 || name == 0x12BA; }

// A driver's answers about one platform and its devices.
struct Platform {
  Answers info;
  std::vector<Answers> devices;
  std::optional<std::uint32_t> default_device;
  BULKHEAD_FIELDS(info, devices, default_device)
};

// All of a driver's platforms, as the reply to Discover.
struct Inventory {
  std::vector<Platform> platforms;
  BULKHEAD_FIELDS(platforms)
};

// What the worker has found out about a built program. As a notice, it comes some time after the build.
struct Verdict {
  Id program = Id::kNone;
  state::Behaviour behaviour;
  bool may_have_variables = false;  // At program scope, which no call can read back.
  Bytes binary;                     // For an unsaved program, if it has been saved now.
  BULKHEAD_FIELDS(program, behaviour, may_have_variables, binary)
};

// The worker's reply to a build: what came of it, and how to repeat it.
struct ProgramFacts {
  bool exists = false;       // A failed build still leaves a program, for its log.
  std::string unrepeatable;  // If not empty, why its recipe would not give the same program and state again.
  std::vector<cl_int> binary_statuses;
  state::BuildRecord record;
  bool alters_worker =
      false;  // The build may have left something in the driver that a later context would meet.
  std::optional<Verdict> verdict;  // For a program with kernels, unless it is still to come.
  bool is_verdict_to_come = false;
  BULKHEAD_FIELDS(exists, unrepeatable, binary_statuses, record, alters_worker, verdict, is_verdict_to_come)
};

// What the driver says of a new kernel, so that the client can check its arguments.
struct KernelFacts {
  // kUnknown is a scalar, or an image, sampler or queue that the driver does not name as such.
  enum class Parameter : std::uint8_t { kUnknown, kLocal, kMemory, kSampler, kQueue, kImage, kNumber };
  std::vector<Parameter> parameters;
  bool requires_group_size = false;
  BULKHEAD_FIELDS(parameters, requires_group_size)
};

// An offset in bytes that follows from get_global_id(0) and a kernel's integer arguments.
struct LinearOffset {
  std::int64_t constant = 0;
  std::int64_t per_item = 0;
  std::map<std::uint32_t, std::int64_t> per_argument;  // By index.
  bool operator==(const LinearOffset&) const = default;
  BULKHEAD_FIELDS(constant, per_item, per_argument)
};

// A place at which a kernel may read or write what one of its arguments leads to.
struct MemoryUse {
  report::Place place;
  bool is_write = false;
  bool is_atomic = false;
  std::optional<LinearOffset> offset;  // Without one, it may be anywhere.
  std::uint64_t width = 0;
  BULKHEAD_FIELDS(place, is_write, is_atomic, offset, width)
};

// A kernel's parameter, as its source declares it.
struct Parameter {
  std::string name;
  std::string type;  // With typedefs resolved: "uint", "float4*".
  bool is_pointer = false;
  bool is_local = false;           // A pointer to local memory.
  std::uint64_t element_size = 1;  // Of what it points to, or else of its value.
  std::vector<MemoryUse> uses;     // In the order of evaluation. Those that add nothing are left out.
  bool has_unseen_writes = false;  // It may be written in a way that checks do not follow.
  bool is_structure = false;       // These four are about an element too.
  std::uint64_t padding = 0;       // The bytes between and after a structure's members.
  std::uint64_t spare_lanes = 0;   // The bytes after vectors of three.
  bool is_computed_with = false;   // Otherwise the kernel only moves its bits, so any type would do.
  BULKHEAD_FIELDS(name, type, is_pointer, is_local, element_size, uses, has_unseen_writes, is_structure,
                  padding, spare_lanes, is_computed_with)

  bool may_be_written() const { return has_unseen_writes || std::ranges::any_of(uses, &MemoryUse::is_write); }
};

// What a kernel's source says of it, as the reply to ExamineKernel.
struct SourceFacts {
  std::vector<Parameter> parameters;  // Empty if the source is not known.
  std::uint64_t private_bytes = 0;
  std::string unchecked_because;
  bool has_only_checked_accesses = false;
  BULKHEAD_FIELDS(parameters, private_bytes, unchecked_because, has_only_checked_accesses)
};

// The worker's answer to a request that was sent with a CallId.
struct Reply {
  CallId call = CallId::kNone;
  cl_int status = CL_SUCCESS;
  std::variant<Bytes, Inventory, Platform, ProgramFacts, KernelFacts, SourceFacts, Verdict, Checksums> value;
  BULKHEAD_FIELDS(call, status, value)
};

// A command's times, from CL_PROFILING_COMMAND_QUEUED to CL_PROFILING_COMMAND_COMPLETE.
struct Profile {
  static constexpr std::size_t kCount = 5;
  std::array<cl_ulong, kCount> times{};
  std::array<cl_int, kCount> statuses{};
  std::int64_t issued_at = 0;  // When the driver got the command, in nanoseconds of the host's steady clock.
  BULKHEAD_FIELDS(times, statuses, issued_at)
};

// Tells the client that a submission has ended. On an in-order queue it covers every earlier ticket too.
struct Completed {
  Id queue = Id::kNone;
  Ticket ticket = Ticket::kNone;
  cl_int status = CL_COMPLETE;
  std::optional<Profile> profile;
  BULKHEAD_FIELDS(queue, ticket, status, profile)
};

// The first notice on a channel.
struct Hello {};

// What the driver wrote to stdout or stderr. Sent before the completion of a kernel that printed.
struct Printed {
  std::string text;
  bool through_stdio = false;  // Directly, the text would have queued behind the program's own.
  bool to_stderr = false;
  BULKHEAD_FIELDS(text, through_stdio, to_stderr)
};

// The driver called the context's pfn_notify.
struct DriverSaid {
  std::string text;
  BULKHEAD_FIELDS(text)
};

// The real context no longer works. The worker says nothing more.
struct Poisoned {
  enum class Symptom : std::uint8_t {
    kContextFails,
    kQueueFails,  // Other queues still work.
    kHangs,       // A command stayed unfinished, but a wait for it failed.
  };
  cl_int code = CL_SUCCESS;
  Symptom symptom = Symptom::kContextFails;
  std::string explanation;  // What that means on this driver, if it is known.
  BULKHEAD_FIELDS(code, symptom, explanation)
};

// On each side of a buffer, under OpenContext::guard_zones.
constexpr std::size_t kGuardZoneBytes = 4096;

// A launch of this kernel wrote into a buffer's guard zones. Sent before the completion of that launch.
struct Overflowed {
  struct Writer {
    Id kernel = Id::kNone;
    std::vector<cl_uint> arguments;
    bool operator==(const Writer&) const = default;
    BULKHEAD_FIELDS(kernel, arguments)
  };

  Id kernel = Id::kNone;
  std::vector<cl_uint> arguments;  // Those that are the buffer or part of it.
  std::size_t buffer_size = 0;
  std::size_t bytes_before = 0;  // The furthest that it went, each way.
  std::size_t bytes_after = 0;
  // If kernels shared the check that found it, all that have had the buffer. `kernel` is then only one of
  // them.
  std::vector<Writer> candidates;
  BULKHEAD_FIELDS(kernel, arguments, buffer_size, bytes_before, bytes_after, candidates)

  bool may_have_passed_zone() const { return std::max(bytes_before, bytes_after) >= kGuardZoneBytes; }
};

// A checked launch has made bad accesses, at places that no earlier one on its queue did. Sent before its
// completion.
struct AccessesFailed {
  Ticket launch = Ticket::kNone;
  std::vector<Parameter> parameters;
  std::vector<report::Finding> accesses;
  BULKHEAD_FIELDS(launch, parameters, accesses)
};

// An Enqueue::host_read takes in bytes that nothing has written. Sent before its completion.
struct UnwrittenRead {
  Ticket read = Ticket::kNone;
  std::size_t start = 0;  // Of the first such run, in the buffer that is read.
  std::size_t size = 0;
  BULKHEAD_FIELDS(read, start, size)
};

// The driver has accepted a launch that has Enqueue::is_announced. Sent before its completion.
struct Accepted {
  Ticket launch = Ticket::kNone;
  BULKHEAD_FIELDS(launch)
};

// The session has begun or ended a build with checks that a launch needs. It does nothing else meanwhile.
struct Building {
  bool has_begun = false;
  BULKHEAD_FIELDS(has_begun)
};

// The notices that lead to reports or capsules.
using Finding = std::variant<Overflowed, AccessesFailed, UnwrittenRead, Accepted>;

using Notice =
    std::variant<Completed, Reply, Hello, Printed, DriverSaid, Poisoned, Overflowed, AccessesFailed,
                 report::KernelCoverage, UnwrittenRead, Accepted, Verdict, Building>;

}  // namespace bulkhead::wire
