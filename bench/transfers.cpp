// Moving bytes between the program and a buffer.

#include <numeric>

#include "cases.h"
#include "steps.h"

namespace bulkhead::bench {
namespace {

using namespace test;

constexpr cl_map_flags kBothWays = CL_MAP_READ | CL_MAP_WRITE;

cl_int write_from(const Workload& work, cl_mem buffer, std::span<cl_uint> host) {
  return clEnqueueWriteBuffer(work.queue, buffer, CL_TRUE, 0, host.size_bytes(), host.data(), 0, nullptr,
                              nullptr);
}

cl_int read_into(const Workload& work, cl_mem buffer, std::span<cl_uint> host) {
  return clEnqueueReadBuffer(work.queue, buffer, CL_TRUE, 0, host.size_bytes(), host.data(), 0, nullptr,
                             nullptr);
}

// Times the transfers of one buffer. The name of each figure ends in `suffix`.
struct Transfers {
  void heap() const {
    std::vector<cl_uint> host(bytes / sizeof(cl_uint));
    write_and_read(host, "heap");
  }

  // Returns the pinned buffer, unmapped.
  cl::Memory pinned() const {
    cl::Memory staging = cl::make_buffer(work.context, bytes, CL_MEM_ALLOC_HOST_PTR);
    cl_uint* const mapped = cl::map(work.queue, staging, kBothWays, bytes);
    write_and_read({mapped, bytes / sizeof(cl_uint)}, "pinned");
    unmap(work, staging, mapped);
    return staging;
  }

  void map(cl_mem which, const std::string& figure) const {
    record(figure + suffix,
           median_seconds([&] { unmap(work, which, cl::map(work.queue, which, kBothWays, bytes)); }));
  }

  void write_and_read(std::span<cl_uint> host, const std::string& kind) const {
    std::iota(host.begin(), host.end(), 1);
    // A blocking write may return before the data lands.
    record(kind + "-write" + suffix, median_seconds([&] { complete(work, write_from(work, buffer, host)); }));
    std::ranges::fill(host, 0);
    record(kind + "-read" + suffix,
           median_seconds([&] { cl::check(read_into(work, buffer, host), "reading"); }));
    cl_uint expected = 0;
    if (!std::ranges::all_of(host, [&](cl_uint value) { return value == ++expected; }))
      throw std::runtime_error("bytes changed in transfer");
  }

  const Workload& work;
  std::size_t bytes;
  std::string suffix;
  cl::Memory buffer = cl::make_buffer(work.context, bytes);
};

// Each round uploads what the last one downloaded, so no two move the same bytes.
void stream(std::size_t bytes) {
  const Workload work;
  const cl::Memory buffer = cl::make_buffer(work.context, bytes);
  const cl::Memory staging = cl::make_buffer(work.context, bytes, CL_MEM_ALLOC_HOST_PTR);
  const std::span host(cl::map(work.queue, staging, kBothWays, bytes), bytes / sizeof(cl_uint));
  std::ranges::fill(host, 0);
  cl_uint expected = 0;
  record("stream", mean_seconds([&] {
           cl::check(write_from(work, buffer, host), "writing");
           launch_mix(work, buffer, bytes);
           cl::check(read_into(work, buffer, host), "reading");
           expected = mixed(expected);
         }));
  expect_all(host, expected);
  unmap(work, staging, host.data());
}

// Each part has its own context, because one that has given protection up no longer pays for a journal.
void transfer() {
  constexpr std::size_t kLarge = 256 << 20;
  constexpr std::size_t kMedium = 32 << 20;
  stream(kMedium);
  for (const std::size_t bytes : {kMedium, kLarge}) {
    const Workload work;
    const Transfers transfers{work, bytes, bytes == kLarge ? "" : '-' + size_name(bytes)};
    if (bytes == kLarge) transfers.heap();
    transfers.map(transfers.pinned(), "map-pinned");
    transfers.map(transfers.buffer, "map-plain");
  }
}

void sizes() {
  const Workload work;
  const auto limit = cl::info<cl_ulong>(clGetDeviceInfo, work.device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  for (std::size_t bytes = 1 << 10; bytes <= 1 << 30 && bytes <= limit; bytes *= 4) {
    const Transfers transfers{work, bytes, '-' + size_name(bytes)};
    transfers.heap();
    transfers.pinned();
    transfers.map(transfers.buffer, "map-plain");
  }
}

}  // namespace

std::vector<Case> transfer_cases() { return {{"transfer", transfer}, {"sizes", sizes, Group::kSweeps}}; }

}  // namespace bulkhead::bench
