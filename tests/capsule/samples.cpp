#include "capsule/samples.h"

#include <CL/cl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/os/fd.h"
#include "capsule/format.h"
#include "capsule/omission.h"
#include "capsule/zip.h"
#include "protocol/wire/archives.h"

#include <algorithm>
#include <tuple>

namespace bulkhead::capsule {
namespace {

template <typename... Values>
std::string fields_of(const Values&... values) {
  std::string bytes;
  wire::Writer(bytes).write_all(values...);
  return bytes;
}

bool is_same(const state::Object& one, const state::Object& other) {
  const auto fields = [](const auto& record) { return fields_of(record); };
  return one.record->index() == other.record->index() &&
         std::visit(fields, *one.record) == std::visit(fields, *other.record) &&
         (one.contents && other.contents ? one.contents->bytes() == other.contents->bytes()
                                         : one.contents == other.contents);
}

}  // namespace

bool operator==(const Program& one, const Program& other) {
  return fields_of(one.recipe) == fields_of(other.recipe) && one.headers == other.headers;
}

bool operator==(const Capsule& one, const Capsule& other) {
  const auto plain = [](const Capsule& it) {
    return std::tie(it.reason, it.what, it.time_limit, it.device, it.launch, it.kernel, it.omitted_because);
  };
  return plain(one) == plain(other) && one.program == other.program &&
         std::ranges::equal(one.context.objects, other.context.objects, is_same);
}

}  // namespace bulkhead::capsule

namespace bulkhead::test {
namespace {

using namespace capsule;
using namespace std::string_literals;

os::Fd file_holding(std::string_view bytes) {
  os::Fd file = os::Fd::checked(memfd_create("capsule", MFD_CLOEXEC), "making a file");
  if (!os::write_all(file.get(), bytes)) os::throw_errno("writing a file");
  return file;
}

std::string contents_of(const os::Fd& file) {
  std::string bytes(lseek(file.get(), 0, SEEK_END), '\0');
  if (pread(file.get(), bytes.data(), bytes.size(), 0) < 0) os::throw_errno("reading a file");
  return bytes;
}

bool is_accepted(std::string_view archive) {
  Capsule capsule;
  try {
    capsule = from_bytes(archive);
  } catch (const Error&) {
    return false;
  }
  if (from_bytes(to_bytes(capsule)) != capsule) throw std::logic_error("a round trip changed a capsule");
  if (const auto omission = omission_in(capsule);
      omission && (omission->bytes == 0 || omission->bytes > capsule.size_of(capsule.memories()) ||
                   describe(*omission).empty()))
    throw std::logic_error("an omission does not fit its launch");
  return true;
}

}  // namespace

state::Recipe source_unit(std::string source, std::string options, std::vector<std::string> folders) {
  return make_unit(state::Recipe::Origin::kSource, std::move(source), std::move(options), std::move(folders));
}

state::Launch launch_over(const state::Range& global, const state::Range& local, const state::Range& offset) {
  const auto sizes = [](const state::Range& range) {
    std::optional<state::Size3> given;
    if (!range.empty()) std::ranges::copy(range, given.emplace().begin());
    return given;
  };
  return {.dimensions = static_cast<cl_uint>(global.size()),
          .offset = sizes(offset),
          .global = sizes(global),
          .local = sizes(local)};
}

state::Argument value_argument(std::string bytes) {
  return {.form = state::Argument::Form::kBytes, .bytes = std::move(bytes)};
}

state::Argument local_argument(std::uint64_t size) {
  return {.form = state::Argument::Form::kNoValue, .number = size};
}

state::Argument memory_argument(state::Id memory) { return {state::Argument::Form::kMemory, memory}; }

state::Id add_buffer(Capsule& capsule, std::string contents, cl_mem_flags access) {
  const state::BufferRecord buffer{.flags = access, .size = contents.size()};
  return capsule.add(buffer, state::Blob::of(std::move(contents)));
}

state::Id add_part(Capsule& capsule, state::Id buffer, std::size_t offset, std::size_t size,
                   cl_mem_flags access) {
  return capsule.add(state::SubBufferRecord{{}, buffer, access, offset, size});
}

state::Argument add_sampler(Capsule& capsule, cl_bool normalized, cl_addressing_mode addressing,
                            cl_filter_mode filter) {
  return {state::Argument::Form::kSampler,
          capsule.add(state::SamplerRecord{{}, normalized, addressing, filter})};
}

void omit_buffer(Capsule& capsule, std::size_t index) {
  std::ranges::find(capsule.context.objects, capsule.buffers().at(index), &state::Object::id)
      ->contents.reset();
}

std::string_view contents_of_buffer(const Capsule& capsule, std::size_t index) {
  const state::Object& buffer = capsule.object(capsule.buffers().at(index));
  if (!buffer.contents) throw std::logic_error("a buffer's contents are omitted");
  return buffer.contents->bytes();
}

Capsule full_capsule() {
  Capsule capsule;
  capsule.reason = Reason::kTimeout;
  capsule.what = "a \"quoted\" café";
  capsule.time_limit = std::chrono::milliseconds(1500);
  capsule.device = {"Platform", "Device", "1.2.3"};
  state::Recipe il = make_unit(state::Recipe::Origin::kIl, "\x03\x02\0\x07"s);
  il.constants = {{7, "\x01\0"s}};
  capsule.program = Program::of({source_unit("#include \"a.h\"\n\xff", "-DN=1", {".", "lib"}), il}, "",
                                {{"lib/a.h", "int a;"}});

  capsule.kernel = "blur";
  capsule.launch = launch_over({64, 8}, {8, 8}, {0, std::uint64_t{1} << 40});
  const state::Id buffer = add_buffer(capsule, std::string(256, 'b'), CL_MEM_READ_ONLY);
  const state::Id image = capsule.add(
      state::ImageRecord{
          {}, {}, CL_MEM_WRITE_ONLY, CL_RGBA, CL_UNORM_INT8, CL_MEM_OBJECT_IMAGE2D, {2, 3, 1}, 1},
      state::Blob::of(std::string(24, 'i')));
  const state::Id image_of_buffer = capsule.add(state::ImageRecord{
      {}, buffer, CL_MEM_READ_ONLY, CL_R, CL_FLOAT, CL_MEM_OBJECT_IMAGE1D_BUFFER, {64, 1, 1}, 1});
  capsule.launch->arguments = {value_argument("\x2a\0\xff\0"s),
                               local_argument(512),
                               memory_argument(),
                               memory_argument(buffer),
                               memory_argument(add_part(capsule, buffer, 128, 64, CL_MEM_READ_ONLY)),
                               memory_argument(image),
                               memory_argument(image_of_buffer),
                               add_sampler(capsule, CL_TRUE, CL_ADDRESS_REPEAT, CL_FILTER_LINEAR)};
  return capsule;
}

Capsule capsule_without_contents() {
  Capsule capsule = full_capsule();
  for (state::Object& object : capsule.context.objects) object.contents.reset();
  capsule.omitted_because = "a cause";
  return capsule;
}

std::string to_bytes(const Capsule& capsule, const StreamedContents& streamed) {
  const os::Fd file = file_holding("");
  write(capsule, file.get(), streamed);
  return contents_of(file);
}

Capsule from_bytes(std::string_view bytes) { return read(file_holding(bytes).get()); }

std::string manifest_of(const Capsule& capsule) {
  const os::Fd file = file_holding(to_bytes(capsule));
  return ZipReader(file.get()).take("capsule.json", kMaxBytes);
}

std::string archive_with_manifest(std::string_view manifest) {
  const Capsule full = full_capsule();
  const os::Fd file = file_holding("");
  write_zip(file.get(), {{"capsule.json", manifest},
                         {"units/0", full.program.units()[0].text},
                         {"units/1", full.program.units()[1].text},
                         {"headers/0", full.program.headers[0].source},
                         {"buffers/0", contents_of_buffer(full, 0)},
                         {"images/0", full.object(full.images()[0]).contents->bytes()}});
  return contents_of(file);
}

bool read_any_bytes(std::string_view bytes) {
  return is_accepted(bytes) || is_accepted(archive_with_manifest(bytes));
}

}  // namespace bulkhead::test
