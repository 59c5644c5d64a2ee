#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// One launch or one build, with all that is needed to run it again anywhere. Numbers that OpenCL defines
// (flags, formats, modes) have OpenCL's values.
namespace bulkhead::capsule {

// The most that a capsule holds of buffers and images: 1 GiB, and room for small ones beside that.
inline constexpr std::uint64_t kMaxContentsBytes = std::uint64_t{1024 + 64} << 20;

// The most that a capsule may hold, all its parts together.
inline constexpr std::uint64_t kMaxBytes = std::uint64_t{1024 + 256} << 20;

// No device has a buffer or an image this large, and the sizes in a manifest cannot add up to an overflow.
inline constexpr std::uint64_t kMaxObjectBytes = std::uint64_t{1} << 44;

// Its text is one line for the user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class Reason : std::uint8_t { kFault, kTimeout, kOverflow, kNoFault };

struct Device {
  std::string platform;
  std::string name;
  std::string driver_version;
  bool operator==(const Device&) const = default;
};

enum class Form : std::uint8_t { kSource, kBinary, kIl };

struct SpecializationConstant {
  std::uint32_t id = 0;
  std::string bytes;
  bool operator==(const SpecializationConstant&) const = default;
};

// What was given to one clCreateProgramWith* call, and how it was built or compiled.
struct Unit {
  Form form = Form::kSource;
  std::string code;
  std::string options;
  std::vector<std::string> include_folders;  // Among the headers, in the order of search.
  std::vector<SpecializationConstant> constants;
  bool operator==(const Unit&) const = default;
};

struct Header {
  std::string path;
  std::string text;
  bool operator==(const Header&) const = default;
};

struct Program {
  std::vector<Unit> units;
  std::optional<std::string> link_options;  // Present if the units were compiled one by one and linked.
  std::vector<Header> headers;
  bool operator==(const Program&) const = default;
};

// What a kernel may do with a memory object.
enum class Access : std::uint8_t { kReadWrite, kReadOnly, kWriteOnly };

struct Buffer {
  Access access = Access::kReadWrite;
  std::string contents;
  std::optional<std::uint64_t> omitted_size;  // Present if the contents are left out.
  bool operator==(const Buffer&) const = default;
};

struct SubBuffer {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  Access access = Access::kReadWrite;
  bool operator==(const SubBuffer&) const = default;
};

// A buffer or a part of one. Views of the same buffer alias, as they did in the program.
struct BufferView {
  std::size_t buffer = 0;
  std::optional<SubBuffer> part;
  bool operator==(const BufferView&) const = default;
};

struct Image {
  Access access = Access::kReadWrite;
  std::uint32_t type = 0;
  std::uint32_t channel_order = 0;
  std::uint32_t channel_type = 0;
  std::uint64_t width = 1;
  std::uint64_t height = 1;  // This and the next two are 1 where the type has no such dimension.
  std::uint64_t depth = 1;
  std::uint64_t layers = 1;
  std::string contents;             // Pixels with no padding; empty for an image made from a buffer.
  std::optional<BufferView> store;  // That buffer,
  std::uint64_t row_pitch = 0;      // and the pitch within it.
  bool omitted = false;             // It has pixels of its own, and they are left out.
  bool operator==(const Image&) const = default;
};

struct Value {
  std::string bytes;
  bool operator==(const Value&) const = default;
};

struct LocalMemory {
  std::uint64_t size = 0;
  bool operator==(const LocalMemory&) const = default;
};

struct NullBuffer {
  bool operator==(const NullBuffer&) const = default;
};

struct ImageView {
  std::size_t image = 0;
  bool operator==(const ImageView&) const = default;
};

struct Sampler {
  bool normalized = false;
  std::uint32_t addressing = 0;
  std::uint32_t filter = 0;
  bool operator==(const Sampler&) const = default;
};

using Argument = std::variant<Value, LocalMemory, NullBuffer, BufferView, ImageView, Sampler>;

// One number for each dimension of a launch.
using Range = std::vector<std::uint64_t>;

struct Launch {
  std::string kernel;
  Range global;
  Range local;   // Empty if the program left it to the driver.
  Range offset;  // Empty for none.
  std::vector<Argument> arguments;
  std::vector<Buffer> buffers;  // These two hold the contents before the launch.
  std::vector<Image> images;
  std::string omitted_because;  // Why contents are left out, if any are.
  bool operator==(const Launch&) const = default;
};

struct Capsule {
  Reason reason = Reason::kFault;
  std::string what;                                     // As the report said it.
  std::optional<std::chrono::milliseconds> time_limit;  // The one that was missed.
  Device device;
  Program program;
  std::optional<Launch> launch;  // Absent if the build itself failed.
  bool operator==(const Capsule&) const = default;
};

// Throws Error unless every index, region and size is consistent and every path is contained.
// What passes may be used with no further checks.
void validate(const Capsule& capsule);

// True for a relative path that stays in its folder: no empty, "." or ".." part and no control character.
bool is_contained_path(std::string_view path);

// Bytes in one pixel; 0 for a format that core OpenCL does not define.
std::uint64_t pixel_size(std::uint32_t channel_order, std::uint32_t channel_type);

// The bytes of its own that it has on a device, whether or not the capsule holds them.
std::uint64_t size_of(const Buffer& buffer);
std::uint64_t size_of(const Image& image);
// Those of all its buffers and images.
std::uint64_t memory_size_of(const Launch& launch);

// The size that the kernel sees.
std::uint64_t size_of(const BufferView& view, const Launch& launch);

// "kernel.cl" for the only unit of source, "kernel-2.cl" for the second of several, and so on.
std::string file_name_of_unit(const Program& program, std::size_t index);

// FNV-1a, which an exported reproducer can compute too. `sum` is that of the bytes before these.
inline constexpr std::uint64_t kChecksumOfNothing = 0xcbf29ce484222325;
std::uint64_t checksum_of(std::string_view contents, std::uint64_t sum = kChecksumOfNothing);

// For std::visit.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace bulkhead::capsule
