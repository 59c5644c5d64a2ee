// The capsule reader.

#include <cstdint>
#include <fstream>

#include "capsule/samples.h"

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const auto sample = bulkhead::test::full_capsule();
  std::ofstream("seed.capsule") << bulkhead::test::to_bytes(sample);
  std::ofstream("seed.json") << bulkhead::test::manifest_of(sample);
  const auto omitting = bulkhead::test::capsule_without_contents();
  std::ofstream("seed-2.capsule") << bulkhead::test::to_bytes(omitting);
  std::ofstream("seed-2.json") << bulkhead::test::manifest_of(omitting);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  bulkhead::test::read_any_bytes({reinterpret_cast<const char*>(data), size});
  return 0;
}
