#include "capsule/samples.h"

#include <CL/cl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/os/fd.h"
#include "capsule/format.h"
#include "capsule/zip.h"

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
      omission && (omission->bytes == 0 || omission->bytes > memory_size_of(capsule.launch.value()) ||
                   describe(*omission).empty()))
    throw std::logic_error("an omission does not fit its launch");
  return true;
}

}  // namespace

Capsule full_capsule() {
  Capsule capsule;
  capsule.reason = Reason::kTimeout;
  capsule.what = "a \"quoted\" café";
  capsule.time_limit = std::chrono::milliseconds(1500);
  capsule.device = {"Platform", "Device", "1.2.3"};
  capsule.program.units = {{Form::kSource, "#include \"a.h\"\n\xff", "-DN=1", {".", "lib"}},
                           {Form::kIl, "\x03\x02\0\x07"s, "", {}, {{7, "\x01\0"s}}}};
  capsule.program.link_options = "";
  capsule.program.headers = {{"lib/a.h", "int a;"}};

  Launch& launch = capsule.launch.emplace();
  launch.kernel = "blur";
  launch.global = {64, 8};
  launch.local = {8, 8};
  launch.offset = {0, std::uint64_t{1} << 40};
  launch.buffers = {{Access::kReadOnly, std::string(256, 'b')}};
  launch.images = {
      {Access::kWriteOnly, CL_MEM_OBJECT_IMAGE2D, CL_RGBA, CL_UNORM_INT8, 2, 3, 1, 1, std::string(24, 'i')},
      {Access::kReadOnly, CL_MEM_OBJECT_IMAGE1D_BUFFER, CL_R, CL_FLOAT, 64, 1, 1, 1, "", BufferView{0}}};
  launch.arguments = {Value{"\x2a\0\xff\0"s},
                      LocalMemory{512},
                      NullBuffer{},
                      BufferView{0},
                      BufferView{0, SubBuffer{128, 64, Access::kReadOnly}},
                      ImageView{0},
                      ImageView{1},
                      Sampler{true, CL_ADDRESS_REPEAT, CL_FILTER_LINEAR}};
  return capsule;
}

Capsule capsule_without_contents() {
  Capsule capsule = full_capsule();
  Launch& launch = capsule.launch.value();
  launch.buffers[0] = {.access = Access::kReadOnly, .omitted_size = 256};
  launch.images[0].contents.clear();
  launch.images[0].omitted = true;
  launch.omitted_because = "a cause";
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
  const Launch& launch = full.launch.value();
  const os::Fd file = file_holding("");
  write_zip(file.get(), {{"capsule.json", manifest},
                         {"units/0", full.program.units[0].code},
                         {"units/1", full.program.units[1].code},
                         {"headers/0", full.program.headers[0].text},
                         {"buffers/0", launch.buffers[0].contents},
                         {"images/0", launch.images[0].contents}});
  return contents_of(file);
}

bool read_any_bytes(std::string_view bytes) {
  return is_accepted(bytes) || is_accepted(archive_with_manifest(bytes));
}

}  // namespace bulkhead::test
