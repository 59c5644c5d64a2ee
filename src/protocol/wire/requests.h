#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <type_traits>
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/operations.h"

// What the client sends. It sends only commands that can run to their end without it: user events, and all
// that waits on them, stay in the client.
namespace bulkhead::wire {

// A device of the worker's driver, or a sub-device as the partitions that lead to it.
struct DevicePath {
  struct Partition {
    Properties properties;
    std::uint32_t index = 0;
    bool operator==(const Partition&) const = default;
    BULKHEAD_FIELDS(properties, index)
  };
  std::uint32_t platform = 0;
  std::uint32_t device = 0;
  std::vector<Partition> partitions;
  // A driver that loses a device renumbers the others. So if it lists fewer than it did, `serial` says which
  // is meant.
  std::uint32_t devices_listed = 0;
  Bytes serial;
  bool operator==(const DevicePath&) const = default;
  BULKHEAD_FIELDS(platform, device, partitions, devices_listed, serial)
};

// Loads the driver. Replied to with an Inventory.
struct Discover {};

// Replied to with a Platform that lists the sub-devices.
struct PartitionDevice {
  DevicePath device;
  Properties properties;
  BULKHEAD_FIELDS(device, properties)
};

// A question that needs no context.
struct AskDevice {
  enum class Topic : std::uint8_t { kPlatform, kDevice, kHostTimer, kDeviceAndHostTimer, kFunction };
  Topic topic = Topic::kDevice;
  DevicePath device;
  cl_uint name = 0;
  std::string function;  // For kFunction, which succeeds if the platform has it.
  BULKHEAD_FIELDS(topic, device, name, function)
};

// Gives the channel its one real context.
struct OpenContext {
  std::vector<DevicePath> devices;
  Properties properties;  // Pairs, without the platform and the final zero.
  bool guard_zones = false;
  bool profiles_all_queues = false;
  bool operator==(const OpenContext&) const = default;
  BULKHEAD_FIELDS(devices, properties, guard_zones, profiles_all_queues)
};

// Makes a context for the worker's first OpenContext, on any channel. It goes if this channel closes first.
struct PrepareContext {
  OpenContext context;
  BULKHEAD_FIELDS(context)
};

// For a worker that another process started: the environment that it would have had from this one.
struct SetEnvironment {
  std::vector<std::string> entries;
  BULKHEAD_FIELDS(entries)
};

// Releases all but the real context, the regions and the cached programs, for the channel's next user.
struct Reset {};

// Its reply shows that the worker has lived through all requests before it.
struct Ping {};

// Ends the channel.
struct Close {};

// Maps the shared memory whose descriptor waits on the channel's socket.
struct AttachRegion {
  Id id = Id::kNone;
  std::size_t size = 0;
  bool pin = false;
  BULKHEAD_FIELDS(id, size, pin)
};

// Replaces the channel's socket, whose other end the program has closed.
struct Reconnect {
  std::string address;  // Of an os::Rendezvous.
  BULKHEAD_FIELDS(address)
};

struct SetDefaultDeviceQueue {
  Id queue = Id::kNone;
  DeviceIndex device = 0;
  BULKHEAD_FIELDS(queue, device)
};

struct MakeBuffer : state::BufferRecord {
  std::optional<Place> storage;   // A region or SVM address for it to live in.
  bool has_taken_offer = false;   // Of SpareOffers.
  bool wants_huge_pages = false;  // Of the worker's own memory, for a device that uses the host's.
  bool wants_zeros = false;       // For a replay, since the first worker may have given the program zeros.
  bool replaces = false;          // The buffer of this id, whose parts are made again next.
  BULKHEAD_FIELDS(id, flags, size, properties, storage, has_taken_offer, wants_huge_pages, wants_zeros,
                  replaces)
};

struct MakeImage : state::ImageRecord {
  bool wants_zeros = false;  // As for MakeBuffer.
  BULKHEAD_FIELDS(id, parent, flags, order, channel_type, type, size, layers, row_pitch, slice_pitch,
                  mip_levels, samples, properties, wants_zeros)
};

// Replied to with the address.
struct MakeSvm {
  Id id = Id::kNone;
  cl_svm_mem_flags flags = 0;
  std::size_t size = 0;
  cl_uint alignment = 0;
  std::size_t usable_size = 0;  // What the program asked for, which may be less.
  // Its pages are to show the shared memory whose descriptor waits on the channel's socket.
  bool is_shared = false;
  cl_uint own_alignment = 0;  // One that the worker meets itself, since clSVMAlloc may refuse it.
  BULKHEAD_FIELDS(id, flags, size, alignment, usable_size, is_shared, own_alignment)
};

// Replied to with the Verdict on a built program, whether or not this worker has it.
struct JudgeProgram {
  state::Recipe recipe;
  bool wants_binary = false;  // If it is unsaved, whatever that costs.
  BULKHEAD_FIELDS(recipe, wants_binary)
};

// Replied to with ProgramFacts whose record has the inputs that a build would read now.
struct FindInputs {
  state::Recipe recipe;
  BULKHEAD_FIELDS(recipe)
};

// Sent while nothing is in flight. Replied to with each one's address on the device, in 8 bytes.
struct LocateBuffers {
  std::vector<Id> buffers;
  BULKHEAD_FIELDS(buffers)
};

// A memory object is released only when every command that uses it has ended.
struct Release {
  Id id = Id::kNone;
  bool is_unused = false;  // Every command that used it has ended, which a replay does not wait for.
  BULKHEAD_FIELDS(id, is_unused)
};

// Asks whether the driver accepts an argument.
struct TryArgument {
  Id kernel = Id::kNone;
  cl_uint index = 0;
  state::Argument argument;
  BULKHEAD_FIELDS(kernel, index, argument)
};

// Asks whether the driver accepts an operation, without running it.
struct TryOperation {
  DeviceIndex device = 0;
  Operation operation;
  BULKHEAD_FIELDS(device, operation)
};

// One of the clGet*Info calls.
struct Query {
  enum class Topic : std::uint8_t {
    kImageFormats,
    kQueue,
    kMemory,
    kImage,
    kProgram,
    kBinary,
    kBuild,
    kKernel,
    kArgument,
    kWorkGroup,
    kSubGroup,
    kSuggestedGroupSize  // `number` is the queue, `name` the dimensions and `input` a SuggestionRanges.
  };
  Topic topic = Topic::kProgram;
  Id object = Id::kNone;
  cl_uint name = 0;
  std::optional<DeviceIndex> device;
  std::uint64_t number = 0;  // An argument's index, memory flags, or the size of the answer wanted.
  Bytes input;
  std::vector<state::Argument> arguments;  // For answers that depend on them.
  BULKHEAD_FIELDS(topic, object, name, device, number, input, arguments)
};

struct SuggestionRanges {
  Size3 offset{};
  Size3 global{};
};

// Bytes of a buffer that the program is about to look at.
struct HostRead {
  Id buffer = Id::kNone;
  std::size_t start = 0;
  std::size_t size = 0;

  BULKHEAD_FIELDS(buffer, start, size)
};

// If a reply is asked for, it is the driver's status, and a refused operation runs as a marker.
// If not, a refusal fails the command and those behind it.
struct Enqueue {
  Ticket ticket = Ticket::kNone;
  Id queue = Id::kNone;
  Ticket after = Ticket::kNone;  // The one before it on an in-order queue, if that is unfinished.
  std::vector<Ticket> waits;
  bool observed = false;  // Its own completion matters, or it may appear in `waits`.
  bool profiled = false;
  Operation operation;
  std::optional<HostRead> host_read;  // Under --check=init, on the first submission of a read.
  bool is_announced = false;          // For --capture.
  BULKHEAD_FIELDS(ticket, queue, after, waits, observed, profiled, operation, host_read, is_announced)
};

// A thread has begun to wait for a command of this queue.
struct Awaited {
  Id queue = Id::kNone;
  BULKHEAD_FIELDS(queue)
};

// No later request will name this failed submission.
struct ForgetFailure {
  Ticket ticket = Ticket::kNone;
  BULKHEAD_FIELDS(ticket)
};

// Copies memory objects on the device, while nothing is in flight, and replies. The worker then passes the
// copy to the client through a DrainRing, beside later requests.
struct CopyOnDevice {
  struct Source {
    Id object = Id::kNone;
    std::optional<Size3> image_extent;
    std::size_t position = 0;  // In the stream of bytes that goes through the ring. It rises.
    std::size_t bytes = 0;
    BULKHEAD_FIELDS(object, image_extent, position, bytes)
  };
  std::vector<Source> sources;
  Place ring;
  std::vector<Place> blocks;
  std::size_t block_bytes = 0;
  BULKHEAD_FIELDS(sources, ring, blocks, block_bytes)
};

// Releases that copy. Once this is replied to, the worker no longer touches the ring or its blocks.
struct DropCopy {};

// Replied to with the SourceFacts of that kernel. If the worker has it as `kernel`, its launches are checked
// from now on.
struct ExamineKernel {
  state::Recipe recipe;
  std::string name;
  Id kernel = Id::kNone;
  BULKHEAD_FIELDS(recipe, name, kernel)
};

// A record, as a request, has the worker make that object. A program is built beside later requests, and
// replied to with ProgramFacts. A kernel is replied to with KernelFacts.
using Request =
    std::variant<Enqueue, Awaited, Release, Discover, PartitionDevice, AskDevice, OpenContext, Reset, Close,
                 AttachRegion, state::QueueRecord, SetDefaultDeviceQueue, MakeBuffer, state::SubBufferRecord,
                 MakeImage, state::PipeRecord, state::SamplerRecord, MakeSvm, state::ProgramRecord,
                 state::KernelRecord, TryArgument, TryOperation, Query, JudgeProgram, Reconnect,
                 ForgetFailure, CopyOnDevice, DropCopy, ExamineKernel, Ping, PrepareContext, SetEnvironment,
                 FindInputs, LocateBuffers>;

// The request that makes the object.
inline Request request_for(const state::Record& record) {
  return std::visit(
      []<typename Record>(const Record& each) -> Request {
        if constexpr (std::is_same_v<Record, state::BufferRecord>) {
          return MakeBuffer{each};
        } else if constexpr (std::is_same_v<Record, state::ImageRecord>) {
          return MakeImage{each};
        } else {
          return each;
        }
      },
      record);
}

}  // namespace bulkhead::wire
