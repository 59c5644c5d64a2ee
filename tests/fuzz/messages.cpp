// The client's reading of what a worker says, or of what a kernel has left in its place.

#include <CL/cl_ext.h>

#include <cstdint>
#include <fstream>

#include "client/model/objects/features.h"
#include "client/supervisor/catalog.h"
#include "protocol/wire/ring.h"

namespace bulkhead {
namespace {

// The first byte of an input says what the rest is. A hash guards each frame, so without the second kind
// nothing would get as far as the decoder.
constexpr char kRingMemory = 'r';
constexpr char kMessageBody = 'm';

state::Bytes encoded(const wire::Notice& notice) {
  state::Bytes bytes;
  wire::Encoder(bytes).put(notice);
  return bytes;
}

void use_as_the_client_does(wire::Notice& notice) {
  const state::Bytes bytes = encoded(notice);
  wire::Notice again;
  wire::Decoder().get(bytes, again);
  if (encoded(again) != bytes) std::abort();

  auto* reply = std::get_if<wire::Reply>(&notice);
  auto* inventory = reply != nullptr ? std::get_if<wire::Inventory>(&reply->value) : nullptr;
  if (inventory == nullptr) return;
  supervisor::identities_of(*inventory);
  for (wire::Platform& platform : inventory->platforms) {
    model::hide_platform_features(platform.info);
    for (wire::Answers& device : platform.devices) model::hide_device_features(device, {});
  }
}

// Bursts of bytes, each after a byte that says how far the writer claims to have got.
void read_ring(std::string_view input) {
  wire::RingPositions positions;
  std::vector<char> storage(200);
  wire::RingReader reader(positions, storage);
  wire::Notice notice;
  while (!input.empty()) {
    const auto claimed = static_cast<unsigned char>(input.front());
    const std::string_view burst = input.substr(1, claimed);
    for (std::size_t i = 0; i < burst.size(); ++i)
      storage[(positions.written + i) % storage.size()] = burst[i];
    positions.written += claimed;
    input.remove_prefix(1 + burst.size());
    while (reader.get(notice)) use_as_the_client_does(notice);
  }
}

std::vector<wire::Notice> sample_notices() {
  const wire::Answers device{
      {CL_DEVICE_NAME, {CL_SUCCESS, "a GPU"}},
      {CL_DEVICE_TYPE, {CL_SUCCESS, wire::to_bytes(cl_device_type{CL_DEVICE_TYPE_GPU})}},
      {CL_DEVICE_UUID_KHR, {CL_SUCCESS, "0123456789abcdef"}},
      {CL_DEVICE_PCI_BUS_INFO_KHR, {CL_SUCCESS, "0123456789abcdef"}},
      {CL_DEVICE_EXTENSIONS, {CL_SUCCESS, "cl_khr_icd cl_khr_gl_sharing"}},
      {CL_DEVICE_EXTENSIONS_WITH_VERSION, {CL_SUCCESS, wire::to_bytes(cl_name_version{1, "cl_khr_icd"})}}};
  return {wire::Completed{.profile = wire::Profile()},
          wire::Reply{.value = wire::Inventory{{{device, {device, device}, 1}}}},
          wire::Reply{.value = wire::ProgramFacts{true, "why", {CL_SUCCESS}, {.binary = "binary"}}},
          wire::Reply{.value = wire::KernelFacts{{wire::KernelFacts::Parameter::kMemory}}},
          wire::Hello(),
          wire::Printed(),
          wire::DriverSaid{"text"},
          wire::Poisoned(),
          wire::Overflowed{.arguments = {1, 2}}};
}

}  // namespace
}  // namespace bulkhead

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace bulkhead;
  wire::RingPositions positions;
  std::string frames(4096, '\0');
  wire::RingWriter writer(positions, frames);
  int count = 0;
  for (const wire::Notice& notice : sample_notices()) {
    std::ofstream("seed-" + std::to_string(++count)) << kMessageBody << encoded(notice);
    writer.put(notice);
  }
  writer.flush();
  frames.resize(positions.written);
  std::ofstream ring("seed-ring");
  ring << kRingMemory;
  for (std::size_t at = 0; at < frames.size(); at += 100) {
    const std::string burst = frames.substr(at, 100);
    ring << static_cast<char>(burst.size()) << burst;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace bulkhead;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (input.starts_with(kRingMemory)) read_ring(input.substr(1));
  if (input.starts_with(kMessageBody)) {
    static wire::Notice notice;  // The client decodes into the last one's storage.
    wire::Decoder().get(input.substr(1), notice);
    use_as_the_client_does(notice);
  }
  return 0;
} catch (const bulkhead::wire::Corrupt&) {
  return 0;
}
