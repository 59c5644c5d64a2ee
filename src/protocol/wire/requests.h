#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <type_traits>
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/operations.h"

// The requests that the client sends to a worker. It sends only commands that can run to their end without
// its help: user events, and all commands that wait on them, stay in the client.
namespace bulkhead::wire {

// Names a device of the worker's driver by its indexes, which mean the same in every process. A sub-device
// also lists the partitions that lead to it.
struct DevicePath {
  // One call of clCreateSubDevices, and which of its results is meant.
  struct Partition {
    Properties properties;
    std::uint32_t index = 0;
    bool operator==(const Partition&) const = default;
    BULKHEAD_FIELDS(properties, index)
  };
  std::uint32_t platform = 0;
  std::uint32_t device = 0;
  std::vector<Partition> partitions;
  // A driver that loses a device renumbers the others. So if it now lists fewer than `devices_listed`, the
  // worker finds the device by its `serial`.
  std::uint32_t devices_listed = 0;
  Bytes serial;
  bool operator==(const DevicePath&) const = default;
  BULKHEAD_FIELDS(platform, device, partitions, devices_listed, serial)
};

// Loads the driver. The reply is an Inventory.
struct Discover {};

// Partitions a device. The reply is a Platform that lists the sub-devices.
struct PartitionDevice {
  DevicePath device;
  Properties properties;
  BULKHEAD_FIELDS(device, properties)
};

// Asks the driver a question about a platform or a device, which needs no context.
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
  Properties properties;     // Pairs, without the platform and the final zero.
  bool guard_zones = false;  // --on-fault skip has them even with no check.
  bool profiles_all_queues = false;
  settings::Checks checks;
  bool operator==(const OpenContext&) const = default;
  BULKHEAD_FIELDS(devices, properties, guard_zones, profiles_all_queues, checks)
};

// Makes a real context ahead of time, for the worker's first OpenContext on any channel. The worker releases
// it if this channel closes before then.
struct PrepareContext {
  OpenContext context;
  BULKHEAD_FIELDS(context)
};

// Gives a lent worker the environment that it would have had if this process had started it.
struct SetEnvironment {
  std::vector<std::string> entries;
  BULKHEAD_FIELDS(entries)
};

// Readies the channel for its next user. It releases everything but the real context, the regions and the
// cached programs.
struct Reset {};

// Does nothing. Its reply shows that the worker has survived all earlier requests.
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
  std::string address;  // The address of an os::Rendezvous.
  BULKHEAD_FIELDS(address)
};

struct SetDefaultDeviceQueue {
  Id queue = Id::kNone;
  DeviceIndex device = 0;
  BULKHEAD_FIELDS(queue, device)
};

// Makes a buffer from its record, with choices that hold only for this worker.
struct MakeBuffer : state::BufferRecord {
  std::optional<Place> storage;   // The region or SVM address that is to hold its bytes.
  bool has_taken_offer = false;   // The client has taken a spare for it from SpareOffers.
  bool wants_huge_pages = false;  // On a device that uses host memory, put it in the worker's huge pages.
  bool wants_zeros = false;       // So that it starts the same on every worker.
  bool replaces = false;          // It replaces the buffer of this id, whose parts are made again next.
  BULKHEAD_FIELDS(id, flags, size, properties, storage, has_taken_offer, wants_huge_pages, wants_zeros,
                  replaces)
};

// Makes an image from its record.
struct MakeImage : state::ImageRecord {
  bool wants_zeros = false;  // As for MakeBuffer.
  BULKHEAD_FIELDS(id, parent, flags, order, channel_type, type, size, layers, row_pitch, slice_pitch,
                  mip_levels, samples, properties, wants_zeros)
};

// Allocates a block of SVM. The reply is its address.
struct MakeSvm {
  Id id = Id::kNone;
  cl_svm_mem_flags flags = 0;
  std::size_t size = 0;
  cl_uint alignment = 0;
  std::size_t usable_size = 0;  // The size that the program asked for, which may be less than `size`.
  // The worker maps shared memory over the block's pages. The descriptor waits on the channel's socket.
  bool is_shared = false;
  cl_uint own_alignment = 0;  // An alignment that the worker provides itself, since clSVMAlloc may refuse it.
  BULKHEAD_FIELDS(id, flags, size, alignment, usable_size, is_shared, own_alignment)
};

// Asks for the Verdict on a built program. This worker need not have the program.
struct JudgeProgram {
  state::Recipe recipe;
  bool wants_binary = false;  // Fetch the binary of an unsaved program, however long that takes.
  BULKHEAD_FIELDS(recipe, wants_binary)
};

// Asks which files a build of the recipe would read now. The reply is a ProgramFacts whose record has those
// inputs.
struct FindInputs {
  state::Recipe recipe;
  BULKHEAD_FIELDS(recipe)
};

// Asks where buffers lie on the device. Send it while nothing is in flight. The reply has 8 bytes for each
// address.
struct LocateBuffers {
  std::vector<Id> buffers;
  BULKHEAD_FIELDS(buffers)
};

// Releases an object or a region. A memory object is released only when every command that uses it has ended.
struct Release {
  Id id = Id::kNone;
  bool is_unused = false;  // Every command that used it has ended. A replay does not wait for that.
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

// Asks one of the clGet*Info questions about an object of the context.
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

// The ranges of a launch for which a Query asks the driver to suggest a work-group size.
struct SuggestionRanges {
  Size3 offset{};
  Size3 global{};
};

// Names the bytes of a buffer that the program is about to look at, so that --check=init can test them.
struct HostRead {
  Id buffer = Id::kNone;
  std::size_t start = 0;
  std::size_t size = 0;

  BULKHEAD_FIELDS(buffer, start, size)
};

// Enqueues one operation on a real queue. If the client asks for a reply, that carries the driver's status,
// and a refused operation runs as a marker. Otherwise a refusal fails the command and those that depend on
// it.
struct Enqueue {
  Ticket ticket = Ticket::kNone;
  Id queue = Id::kNone;
  Ticket after = Ticket::kNone;  // On an in-order queue, the previous submission, if that is unfinished.
  std::vector<Ticket> waits;
  bool observed = false;  // It needs an event: the client wants its completion, or it may appear in `waits`.
  bool profiled = false;
  Operation operation;
  std::optional<HostRead> host_read;  // Under --check=init, on the first submission of a read.
  bool is_announced = false;          // For --capture: the worker sends Accepted if the driver takes it.
  BULKHEAD_FIELDS(ticket, queue, after, waits, observed, profiled, operation, host_read, is_announced)
};

// Tells the worker that a thread of the program has begun to wait for a command of this queue.
struct Awaited {
  Id queue = Id::kNone;
  BULKHEAD_FIELDS(queue)
};

// Lets the worker forget a failed submission, which no later request will name.
struct ForgetFailure {
  Ticket ticket = Ticket::kNone;
  BULKHEAD_FIELDS(ticket)
};

// Copies memory objects on the device for a checkpoint. Send it while nothing is in flight. The worker
// replies, and then passes the copy to the client through a DrainRing while it serves later requests.
struct CopyOnDevice {
  // One object to copy.
  struct Source {
    Id object = Id::kNone;
    std::optional<Size3> image_extent;
    // Its offset in the stream that goes through the ring. Sources come in this order.
    std::size_t position = 0;
    std::size_t bytes = 0;
    BULKHEAD_FIELDS(object, image_extent, position, bytes)
  };
  std::vector<Source> sources;
  Place ring;
  std::vector<Place> blocks;
  std::size_t block_bytes = 0;
  BULKHEAD_FIELDS(sources, ring, blocks, block_bytes)
};

// Releases the copy that CopyOnDevice made. After its reply, the worker no longer touches the ring or its
// blocks.
struct DropCopy {};

// Asks for a kernel's SourceFacts. If `kernel` names a real kernel of this worker, its launches are checked
// from now on.
struct ExamineKernel {
  state::Recipe recipe;
  std::string name;
  Id kernel = Id::kNone;
  BULKHEAD_FIELDS(recipe, name, kernel)
};

// Has later launches report the bad accesses that earlier ones have reported already.
struct LookAgain {
  std::uint32_t fresh_starts = 0;  // When this changes, each kernel also gets its thorough launches again.
  BULKHEAD_FIELDS(fresh_starts)
};

// Asks for the Checksums that have been taken since it was last sent. Send it while nothing is in flight.
struct CollectChecksums {};

// Sending a record makes the worker create that object. The worker builds a program while it serves later
// requests, and replies with ProgramFacts. For a kernel it replies with KernelFacts.
using Request =
    std::variant<Enqueue, Awaited, Release, Discover, PartitionDevice, AskDevice, OpenContext, Reset, Close,
                 AttachRegion, state::QueueRecord, SetDefaultDeviceQueue, MakeBuffer, state::SubBufferRecord,
                 MakeImage, state::PipeRecord, state::SamplerRecord, MakeSvm, state::ProgramRecord,
                 state::KernelRecord, TryArgument, TryOperation, Query, JudgeProgram, Reconnect,
                 ForgetFailure, CopyOnDevice, DropCopy, ExamineKernel, Ping, PrepareContext, SetEnvironment,
                 FindInputs, LocateBuffers, LookAgain, CollectChecksums>;

// The request that makes the object.
inline Request request_for(const state::Record& record, bool wants_zeros = false) {
  return std::visit(
      [&]<typename Record>(const Record& each) -> Request {
        if constexpr (std::is_same_v<Record, state::BufferRecord>) {
          MakeBuffer request{each};
          request.wants_zeros = wants_zeros;
          return request;
        } else if constexpr (std::is_same_v<Record, state::ImageRecord>) {
          return MakeImage{each, wants_zeros};
        } else {
          return each;
        }
      },
      record);
}

}  // namespace bulkhead::wire
