#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/forked_view.h"
#include "base/report/java_array.h"
#include "base/state/blob.h"
#include "base/state/byte_ranges.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/model/base/handle.h"
#include "client/model/base/ref.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/object.h"
#include "client/model/replay/step.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/staging.h"

namespace bulkhead::model {

constexpr cl_mem_flags kHostPointerFlags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
constexpr cl_mem_flags kHostAccessFlags =
    CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
// The driver never sees these: the host is in another process, and we must be able to save any object.
constexpr cl_mem_flags kClientFlags = kHostPointerFlags | kHostAccessFlags;

// An image's format and size, and how its pixels lie in host memory.
struct ImageLayout {
  cl_image_format format{};
  std::size_t pixel = 0;
  state::Size3 extent{};  // With an array's layers on the axis after its last.
  // Between steps along the second and third axes, in the host's view.
  std::size_t row_pitch = 0;
  std::size_t slice_pitch = 0;
};

// The object behind a cl_mem: a buffer, sub-buffer, image or pipe. It tracks where the bytes live, which
// parts are mapped, and which have been written.
class Memory : public Resource {
 public:
  static constexpr Kind kKind = Kind::kMemory;

  // What the program asked for.
  struct Description {
    cl_mem_object_type type = CL_MEM_OBJECT_BUFFER;
    cl_mem_flags flags = 0;
    std::size_t size = 0;
    char* host_pointer = nullptr;  // Under CL_MEM_USE_HOST_PTR.
    Ref<Memory> parent;
    std::size_t offset = 0;  // In the parent.
    state::Properties properties;
    std::optional<ImageLayout> image;
    std::size_t given_row_pitch = 0;  // Queries repeat these, whatever the layout.
    std::size_t given_slice_pitch = 0;
    std::optional<report::JavaArray> java_array;  // If a root's host pointer is to one.

    void use_host_pointer(void* pointer) {
      host_pointer = static_cast<char*>(pointer);
      java_array = report::JavaArray::at(pointer);
    }
  };

  // A pointer that the program has from a map call.
  struct Window {
    TransferBox box;
    HostRows host;
    cl_map_flags flags = 0;
    std::shared_ptr<os::ForkedView> forked_view;  // If it lies in shared memory.
  };
  using Windows = std::multimap<const char*, Window>;  // By that pointer.

  static Ref<Memory> create_buffer(Compartment& compartment, Description description);
  static Ref<Memory> create(Compartment& compartment, Description description, state::Record record);
  ~Memory() override;

  const Description& description() const { return what_; }
  cl_mem_object_type type() const { return what_.type; }
  std::size_t size() const { return what_.size; }
  // With those that it inherits.
  cl_mem_flags client_flags() const;
  Memory& root() { return what_.parent ? what_.parent->root() : *this; }
  const Memory& root() const { return what_.parent ? what_.parent->root() : *this; }
  TransferBox whole(bool to_host) const;
  state::Shape shape() const {
    return what_.image ? state::Shape{what_.image->extent, what_.image->pixel} : state::Shape{{size(), 1, 1}};
  }
  // Completes an image's description with what only the driver knew.
  void lay_out(const ImageLayout& layout, std::size_t size) {
    what_.image = layout;
    what_.size = size;
  }
  // Where the real buffer keeps its bytes, if that is memory shared with the present worker.
  char* storage() const;
  // The parts of some of that storage that may be other than zeros. Reading the rest would make it take
  // memory.
  std::vector<state::ByteRange> present_in(std::string_view stored) const {
    return root().region_->present_in(stored);
  }
  // Has the worker make a root buffer anew, `lead` bytes into a region, or with null in its own memory. Its
  // contents are lost. The context must be quiet. Throws WorkerFailed or Error.
  void rehouse(std::shared_ptr<supervisor::Region> region, std::size_t lead);
  bool is_rehoused() const { return home_ == Home::kRehoused; }
  // Whether the address is in the memory behind its CL_MEM_USE_HOST_PTR.
  bool holds_on_host(const char* address) const;
  // Runs `use`, unless that memory is a Java array which may have moved.
  bool while_host_pointer_holds(const std::function<void()>& use) const {
    return what_.java_array ? what_.java_array->while_in_place(use) : (use(), true);
  }
  // Where its first byte appears when mapped. The address outlives any worker.
  char* view(std::size_t bytes_wanted);
  Windows& windows() { return windows_; }
  // Has a forked child keep the window's bytes as they are at the fork.
  void show_to_forked_children(Window& window) const;
  void leave_worker(supervisor::Connection& connection);

  // Whether any command on it has been enqueued. Only a root's counts.
  bool is_used() const { return use_ != Use::kNone; }
  void note_use() { root().use_ = std::max(root().use_, Use::kLight); }

  // The host moves much data to or from it, which is quickest in shared memory.
  void note_heavy_transfer() { root().use_ = Use::kHeavyTransfer; }

  // Whether the driver may yet find that it has no room for it.
  bool awaits_allocation() const { return root().allocation_ == Allocation::kAtFirstUse; }
  void note_allocated() { root().allocation_ = Allocation::kDone; }

  // Where it lies in its root. All of the root for an image that is made from another object.
  state::ByteRange range_in_root() const;
  // A command has written that part of it, or any part.
  void note_written(std::optional<state::ByteRange> part = std::nullopt);
  // False for one that is part of another, or was never written.
  bool has_own_contents() const { return !written_.empty(); }
  // Those of the packed bytes that something has written.
  std::vector<state::ByteRange> written_parts_of(const TransferBox& box) const;
  // Rises with every command that writes it. Only a root's counts.
  std::uint64_t version() const { return version_; }
  // The last copy of its contents, if that is still right and still exists.
  std::shared_ptr<const state::Blob> saved_contents() const { return saved_.lock(); }
  bool has_unsaved_contents() const { return has_own_contents() && saved_.expired(); }
  // A slice is ignored, since a checkpoint that shared it would keep its whole block alive.
  void note_saved(const std::shared_ptr<const state::Blob>& contents) {
    saved_ = contents && contents->backing() != state::Blob::Backing::kSlice ? contents : nullptr;
  }
  // On a discrete GPU, whether the device has had the bytes behind a root's CL_MEM_USE_HOST_PTR.
  enum class Upload : std::uint8_t { kDone, kDue, kUnderWay };
  Upload& upload() { return upload_; }
  // The rows of that memory.
  HostRows host_rows() const;

  // Called in reverse order when it has gone.
  void on_destruction(std::function<void()> callback) { destructors_.push_back(std::move(callback)); }

  std::string type_name() const override;
  std::size_t bytes() const override { return what_.parent ? 0 : what_.size; }

 private:
  // Where the real buffer keeps its bytes. With kDriver, a region may still serve as the program's view.
  enum class Home : std::uint8_t {
    kDriver,
    kRegion,    // It was made there.
    kRehoused,  // It was made anew in a region, for the sake of its host pointer.
  };
  enum class Allocation : std::uint8_t { kDone, kAtFirstUse };
  // The most that commands have done with it so far.
  enum class Use : std::uint8_t { kNone, kLight, kHeavyTransfer };

  Memory(Compartment& compartment, Description description)
      : Resource(compartment), what_(std::move(description)) {}

  bool create_in_region(state::BufferRecord record);
  void give_up_region();
  void move_to(Home home, std::size_t lead = 0);
  void expect_allocation_at_first_use();

  Description what_;
  std::shared_ptr<supervisor::Region> region_;
  Home home_ = Home::kDriver;
  std::size_t lead_ = 0;  // Where it starts in that region.
  Allocation allocation_ = Allocation::kDone;
  Use use_ = Use::kNone;
  std::shared_ptr<char> private_view_;
  char* view_ = nullptr;
  Windows windows_;
  Upload upload_ = Upload::kDone;
  state::ByteRanges written_;
  std::uint64_t version_ = 0;
  std::weak_ptr<const state::Blob> saved_;
  std::vector<std::function<void()>> destructors_;
};

}  // namespace bulkhead::model
