// Programs that use host pointers, open maps and SVM with no map or unmap in between, as CPU drivers allow.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

#include "base/os/own_memory.h"
#include "containment/host_arrays.h"
#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

// On a CPU, on an integrated GPU, and with --copy-back on a discrete one.
class InPlace : public PoclBlackBox, public ::testing::WithParamInterface<std::string> {
 protected:
  Outcome run_in_place(const Command& command, Command flags = {}) {
    if (GetParam() != "cpu") use_test_driver({{"TEST_DRIVER_GPU", GetParam()}});
    if (GetParam() == "discrete" || !pose().empty()) flags.emplace_back("--copy-back");
    return run_protected(command, flags);
  }
};

INSTANTIATE_TEST_SUITE_P(On, InPlace, ::testing::Values("cpu", "integrated", "discrete"),
                         [](const auto& each) { return each.param; });

class InPlaceOnCpu : public BlackBox {
  void SetUp() override {
    REQUIRE_POCL();
    REQUIRE_NO_POSE();
  }
};

struct Adder : Workload {
  // Adds 1 to each of the first bytes, and does not wait.
  void add(cl_mem target, std::size_t bytes, const cl::Links& links = {}) const {
    cl::check(cl::set_arguments(kernel, target, cl_ulong{bytes}), "clSetKernelArg");
    cl::check(cl::launch(queue, kernel, 1, links), "launching");
  }
  void finish() const { cl::check(clFinish(queue), "clFinish"); }
  void add_and_finish(cl_mem target, std::size_t bytes) const {
    add(target, bytes);
    finish();
  }

  cl::Kernel kernel = cl::make_kernel(cl::build(context, R"(
      kernel void add(global uchar* bytes, ulong count) { for (ulong i = 0; i < count; ++i) ++bytes[i]; })"),
                                      "add");
};

unsigned char* bytes_of(const HostArray& array) { return reinterpret_cast<unsigned char*>(array.values); }

bool all_are(const unsigned char* bytes, std::size_t size, unsigned char value) {
  return std::all_of(bytes, bytes + size, [=](unsigned char byte) { return byte == value; });
}

// There is room for two contexts.
void park_the_others() {
  for (const Workload& work : std::vector<Workload>(2)) work.verify();
}

// Each round has the host add 2 and a kernel add 1. Some end with a kill, or with the context parked.
void take_turns(const Adder& work, cl_mem buffer, unsigned char* bytes, std::size_t size) {
  for (int round = 1; round <= 4; ++round) {
    std::for_each(bytes, bytes + size, [](unsigned char& byte) { byte += 2; });
    work.add_and_finish(buffer, size);
    ASSERT_TRUE(all_are(bytes, size, 3 * round)) << size << " bytes in round " << round;
    if (round == 2) kill_workers();
    if (round == 3) park_the_others();
  }
}

PROGRAM(takes_turns_in_a_host_pointer) {
  const Adder work;
  for (const auto& [lead, size] : {std::pair<std::size_t, std::size_t>{1, 7}, {4090, 3'000'001}}) {
    const HostArray host(lead + size + 64);
    unsigned char* const bytes = bytes_of(host) + lead;
    const cl::Memory buffer = cl::make_buffer(work.context, size, CL_MEM_USE_HOST_PTR, bytes);
    bytes[-1] = bytes[size] = 99;
    take_turns(work, buffer, bytes, size);
    EXPECT_THAT((std::array{bytes[-1], bytes[size]}), Each(99));
  }
}

TEST_P(InPlace, AHostPointerWorksBothWaysThroughKillsAndParking) {
  EXPECT_TRUE(succeeded(run_in_place(takes_turns_in_a_host_pointer(), {"--max-live-contexts", "2"})));
  EXPECT_THAT(report_kinds(), AllOf(Contains("recovered"), Each("recovered")));
}

// The kernel writes only if the condition holds. Any second argument becomes PoCL's extra options, too late
// for PoCL to see them.
PROGRAM(writes_in_one_branch) {
  const Workload work;
  if (arguments.size() > 1) setenv("POCL_EXTRA_BUILD_FLAGS", arguments[1].c_str(), 1);
  const cl::Kernel kernel =
      cl::make_kernel(cl::build(work.context, "kernel void k(global uint* out) {\n#if " + arguments.at(0) +
                                                  "\n*out = 5;\n#endif\n}"),
                      "k");
  kill_workers();  // A recovery waits for Clang's verdict.
  const HostArray host(64);
  const cl::Memory buffer = cl::make_buffer(work.context, host.bytes, CL_MEM_USE_HOST_PTR, host.values);
  cl::check(cl::set_arguments(kernel, buffer), "clSetKernelArg");
  cl::check(cl::launch(work.queue, kernel, 1), "launching");
  cl::check(clFinish(work.queue), "clFinish");
  std::vector<cl_uint> on_device(1);
  const cl_uint on_host = host.values[0];
  cl::check(cl::read(work.queue, buffer, on_device), "reading");
  EXPECT_EQ(on_host, on_device[0]);
  std::cout << on_host;
}

TEST_F(InPlaceOnCpu, AWriteInABranchOfTheDriversCompilerReachesTheHost) {
  const Outcome outcome = run_protected(
      writes_in_one_branch({"__has_builtin(__builtin_ia32_pause) || __has_builtin(__builtin_arm_yield)"}));
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(outcome.out, "5");
}

// The first run leaves a verdict in the cache that is right only if the driver has the option.
TEST_F(InPlaceOnCpu, AVerdictIsNotTrustedOnceTheDriversVariablesHaveChanged) {
  environment()["POCL_EXTRA_BUILD_FLAGS"] = "-DQUIET";
  EXPECT_EQ(run_protected(writes_in_one_branch({"!defined(QUIET)"})).out, "0");
  environment()["POCL_EXTRA_BUILD_FLAGS"] = "-DLOUD";
  EXPECT_TRUE(
      succeeded(run_protected(writes_in_one_branch({"!defined(QUIET)", "-DQUIET"}), {"--recover=always"})));
}

PROGRAM(takes_turns_in_a_kept_mapping) {
  const Adder work;
  const std::size_t size = std::stoul(arguments.at(0));
  const cl::Memory buffer = cl::make_buffer(work.context, size, CL_MEM_ALLOC_HOST_PTR);
  auto* const bytes = reinterpret_cast<unsigned char*>(cl::map(work.queue, buffer, CL_MAP_WRITE, size));
  std::memset(bytes, 0, size);
  take_turns(work, buffer, bytes, size);
  bytes[0] = 50;
  ASSERT_EQ(clEnqueueUnmapMemObject(work.queue, buffer, bytes, 0, nullptr, nullptr), CL_SUCCESS);
  std::vector<cl_uint> first(1);
  cl::check(cl::read(work.queue, buffer, first), "reading");
  EXPECT_EQ(first[0], 0x0c0c0c32U);
}

TEST_P(InPlace, AKeptMappingWorksBothWaysThroughKillsAndParking) {
  EXPECT_TRUE(succeeded(run_in_place(takes_turns_in_a_kept_mapping({"4096"}), {"--max-live-contexts", "2"})));
  EXPECT_TRUE(succeeded(run_in_place(takes_turns_in_a_kept_mapping({"2000000"}),
                                     {"--max-live-contexts", "2", "--recover", "always"})));
  EXPECT_THAT(report_kinds(), Each("recovered"));
}

TEST_F(InPlaceOnCpu, AKeptMappingOfSharedStorageIsNeverReplayedWithoutTheProgramsWrites) {
  EXPECT_FALSE(succeeded(run_protected(takes_turns_in_a_kept_mapping({"2000000"}))));
  ASSERT_THAT(reports(), SizeIs(1));
  EXPECT_THAT(reports()[0]["outcome"], HasSubstr("host memory that the program can change"));
}

PROGRAM(keeps_a_pointer_after_its_unmap) {
  const Adder work;
  for (const std::size_t size : {100, 100'000}) {
    const cl::Memory buffer = cl::make_buffer(work.context, size, CL_MEM_ALLOC_HOST_PTR);
    auto* const bytes = reinterpret_cast<unsigned char*>(cl::map(work.queue, buffer, CL_MAP_WRITE, 1));
    cl::check(clEnqueueUnmapMemObject(work.queue, buffer, bytes, 0, nullptr, nullptr), "unmapping");
    std::memset(bytes, 1, size);
    work.add_and_finish(buffer, size);
    EXPECT_TRUE(all_are(bytes, size, 2)) << size;
  }
}

TEST_F(InPlaceOnCpu, MemoryThatWasAskedForOutlivesItsMap) {
  EXPECT_TRUE(succeeded(run_protected(keeps_a_pointer_after_its_unmap())));
}

PROGRAM(takes_turns_in_svm) {
  const Adder work;
  constexpr std::size_t kSize = 10'000;
  auto* const bytes = static_cast<unsigned char*>(clSVMAlloc(work.context, CL_MEM_READ_WRITE, kSize, 0));
  std::memset(bytes, 4, kSize);
  ASSERT_EQ(clSetKernelArgSVMPointer(work.kernel, 0, bytes), CL_SUCCESS);
  ASSERT_EQ(cl::set_argument(work.kernel, 1, cl_ulong{kSize}), CL_SUCCESS);
  ASSERT_EQ(cl::launch(work.queue, work.kernel, 1), CL_SUCCESS);
  work.finish();
  EXPECT_TRUE(all_are(bytes, kSize, 5));
  clSVMFree(work.context, bytes);
}

TEST_P(InPlace, SvmNeedsNoMap) { EXPECT_TRUE(succeeded(run_in_place(takes_turns_in_svm()))); }

PROGRAM(takes_turns_in_an_image) {
  const Workload work;
  constexpr std::size_t kWidth = 5;
  constexpr std::size_t kPitch = 8;
  std::vector<cl_uint> pixels(3 * kPitch);
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
  const cl_image_desc shape{CL_MEM_OBJECT_IMAGE2D, kWidth, 3, 0, 0, kPitch * sizeof(cl_uint)};
  const cl::Memory image(
      cl::create(clCreateImage, work.context, CL_MEM_USE_HOST_PTR, &format, &shape, pixels.data()));
  pixels[kPitch + 1] = 7;
  pixels[kWidth] = 99;
  const std::array<std::size_t, 3> from{1, 1, 0};
  const std::array<std::size_t, 3> to{4, 2, 0};
  const std::array<std::size_t, 3> one{1, 1, 1};
  ASSERT_EQ(
      clEnqueueCopyImage(work.queue, image, image, from.data(), to.data(), one.data(), 0, nullptr, nullptr),
      CL_SUCCESS);
  clFinish(work.queue);
  EXPECT_EQ(pixels[2 * kPitch + 4], 7U);
  EXPECT_EQ(pixels[kWidth], 99U);
}

TEST_P(InPlace, AnImageKeepsItsPitch) { EXPECT_TRUE(succeeded(run_in_place(takes_turns_in_an_image()))); }

PROGRAM(passes_bytes_on_without_waiting) {
  const Adder work;
  const HostArray host(8192);
  const cl::Memory first = cl::make_buffer(work.context, host.bytes, CL_MEM_USE_HOST_PTR, host.values);
  const cl::Memory alias = cl::make_buffer(work.context, host.bytes, CL_MEM_USE_HOST_PTR, host.values);
  const cl::Memory plain = cl::make_buffer(work.context, host.bytes);
  const cl::Event gate = cl::make_user_event(work.context);
  work.add(first, host.bytes, {.after = {gate}});
  work.add(alias, host.bytes);
  clEnqueueWriteBuffer(work.queue, plain, CL_FALSE, 0, host.bytes, host.values, 0, nullptr, nullptr);
  work.add(plain, host.bytes);
  clEnqueueReadBuffer(work.queue, plain, CL_FALSE, 0, host.bytes, host.values, 0, nullptr, nullptr);
  work.add(first, host.bytes);
  std::memset(host.values, 10, host.bytes);
  clSetUserEventStatus(gate, CL_COMPLETE);
  work.finish();
  EXPECT_TRUE(all_are(bytes_of(host), host.bytes, 14));
}

TEST_P(InPlace, AliasesAndTransfersSeeEachOtherInTheQueuesOrder) {
  EXPECT_TRUE(succeeded(run_in_place(passes_bytes_on_without_waiting())));
}

PROGRAM(writes_beside_a_running_kernel) {
  const Adder work;
  const HostArray host(4096);
  const cl::Memory buffer = cl::make_buffer(work.context, host.bytes, CL_MEM_USE_HOST_PTR, host.values);
  for (int round = 1; round <= 50; ++round) {
    work.add(buffer, 3);
    ++bytes_of(host)[3];
    // By then a CPU's buffer has moved to shared memory.
    if (round > 25) work.finish();
    if (round == 40) kill_workers();
  }
  EXPECT_TRUE(all_are(bytes_of(host), 4, 50));
}

TEST_P(InPlace, BothSidesMayWriteOneWord) {
  EXPECT_TRUE(succeeded(run_in_place(writes_beside_a_running_kernel())));
}

PROGRAM(passes_two_buffers_on_one_array) {
  const Workload work;
  const cl::Kernel kernel = cl::make_kernel(
      cl::build(work.context, "kernel void twice(global uint* a, global uint* b) { ++*a; ++*b; }"), "twice");
  const HostArray host(8192);
  const cl::Memory first = cl::make_buffer(work.context, 4096, CL_MEM_USE_HOST_PTR, host.values);
  const cl::Memory second =
      cl::make_buffer(work.context, 4096, CL_MEM_USE_HOST_PTR, bytes_of(host) + std::stoul(arguments.at(0)));
  cl::check(cl::set_arguments(kernel, first.get(), second.get()), "clSetKernelArg");
  cl::check(cl::launch(work.queue, kernel, 1), "launching");
  cl::check(clFinish(work.queue), "clFinish");
}

TEST_P(InPlace, AliasesInOneLaunchGetALine) {
  const auto line = HasSubstr("kernel 'twice' got two buffers on the same host memory");
  EXPECT_THAT(run_in_place(passes_two_buffers_on_one_array({"4092"})).err, line);
  EXPECT_THAT(run_in_place(passes_two_buffers_on_one_array({"4096"})).err, Not(line));
}

// Its kernel ends only once it has seen the flag.
PROGRAM(signals_to_a_running_kernel) {
  const Workload work;
  const cl::Kernel kernel = cl::make_kernel(
      cl::build(work.context, "kernel void wait(volatile global uint* flag) { while (*flag == 0); }"),
      "wait");
  const std::size_t size = std::stoul(arguments.at(0));
  const cl::Memory buffer = cl::make_buffer(work.context, size, CL_MEM_ALLOC_HOST_PTR);
  volatile cl_uint* const flag = cl::map(work.queue, buffer, CL_MAP_WRITE, size);
  *flag = 0;
  cl::check(cl::set_arguments(kernel, buffer.get()), "clSetKernelArg");
  cl::check(cl::launch(work.queue, kernel, 1), "launching");
  *flag = 1;
  cl::check(clFinish(work.queue), "clFinish");
}

TEST_F(InPlaceOnCpu, ASignalThatCannotArriveGetsALineWhoseCureWorks) {
  for (const char* recover : {"auto", "off"})
    start(under_bulkhead(signals_to_a_running_kernel({"4"}), {"--recover", recover}))
        .await("memory that kernel 'wait' is using");
  EXPECT_TRUE(succeeded(run_protected(signals_to_a_running_kernel({"65536"}))));
}

PROGRAM(writes_against_the_flags_of_its_maps) {
  const Workload work;
  for (const std::size_t bytes : {4096, 2 << 20}) {
    const cl::Memory buffer = cl::make_buffer(work.context, bytes, CL_MEM_ALLOC_HOST_PTR);
    std::vector<cl_uint> values(bytes / sizeof(cl_uint), 1);
    cl::check(cl::write(work.queue, buffer, values), "writing");
    for (const cl_map_flags flags : {CL_MAP_WRITE_INVALIDATE_REGION, CL_MAP_READ}) {
      cl_uint* const mapped = cl::map(work.queue, buffer, flags, bytes);
      mapped[flags == CL_MAP_READ ? 0 : 1] = 2;
      clEnqueueUnmapMemObject(work.queue, buffer, mapped, 0, nullptr, nullptr);
    }
    clFinish(work.queue);
    kill_workers();
    values.resize(3);
    cl::check(cl::read(work.queue, buffer, values), "reading");
    EXPECT_THAT(values, ElementsAre(2, 2, 1)) << bytes;
  }
}

TEST_P(InPlace, AMapsFlagsLoseNoBytes) {
  EXPECT_TRUE(succeeded(run_in_place(writes_against_the_flags_of_its_maps())));
}

PROGRAM(reads_its_host_pointer_unmapped) {
  const Filler work;
  static const HostArray host(8 << 20);
  cl::Memory buffer = cl::make_buffer(work.context, host.bytes, CL_MEM_USE_HOST_PTR, host.values);
  cl::Event event;

  // The second launch ends while the first is being copied back.
  for (cl_uint round = 1; round <= 10; ++round) {
    work.fill(buffer, host.items(), 100 + round, 0, {.done = &event});
    work.fill(buffer, host.items(), round, round * 100'000);
    cl::wait_for(event);
    clFinish(work.queue);
    ASSERT_TRUE(host.is_all(round)) << "after clFinish";
  }

  work.fill(buffer, host.items(), 11, 0, {.done = &event});
  ASSERT_TRUE(eventually([&] { return cl::status_of(event) == CL_COMPLETE; }));
  EXPECT_TRUE(host.is_all(11)) << "after polling";

  static std::atomic<cl_uint> seen_by_callback = 0;
  work.fill(buffer, host.items(), 12, kSlow, {.done = &event});
  clSetEventCallback(
      event, CL_COMPLETE, [](cl_event, cl_int, void*) { seen_by_callback = host.values[0]; }, nullptr);
  ASSERT_TRUE(eventually([] { return seen_by_callback != 0; }));
  EXPECT_EQ(seen_by_callback, 12U);

  const cl::Event gate = arguments.at(0) == "gated" ? cl::make_user_event(work.context) : cl::Event();
  work.fill(buffer, host.items(), 13, kSlow,
            gate.get() != nullptr ? cl::Links{.after = {gate}} : cl::Links());
  buffer.reset();
  if (gate.get() != nullptr) clSetUserEventStatus(gate, CL_COMPLETE);
  clFinish(work.queue);
  EXPECT_TRUE(host.is_all(13)) << "after an early release";
  host.give_back();
  work.verify();
}

TEST_P(InPlace, ResultsAreThereHoweverTheProgramLearnsOfTheirEnd) {
  for (const char* last_launch : {"free", "gated"})
    EXPECT_TRUE(succeeded(run_in_place(reads_its_host_pointer_unmapped({last_launch}))));
}

PROGRAM(writes_one_half_while_a_kernel_writes_the_other) {
  const Filler work;
  const HostArray host(8192);
  const cl::Memory whole = cl::make_buffer(work.context, host.bytes, CL_MEM_USE_HOST_PTR, host.values);
  const auto half_at = [&](std::size_t origin) {
    const cl_buffer_region region{origin, 4096};
    return cl::Memory(cl::create(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region));
  };
  const cl::Memory first = half_at(0);
  const cl::Memory second = half_at(4096);
  *cl::map(work.queue, first, CL_MAP_WRITE, 4096) = 3;
  work.fill(second, 1024, 4);
  clFinish(work.queue);
  EXPECT_EQ(host.values[0], 3U);
  EXPECT_EQ(host.values[1024], 4U);
}

TEST_P(InPlace, WhatIsMappedForWritingIsSpared) {
  EXPECT_TRUE(succeeded(run_in_place(writes_one_half_while_a_kernel_writes_the_other())));
}

PROGRAM(commits_an_arena_bit_by_bit) {
  const Adder work;
  const HostArray arena(32 << 20);
  arena.give_back();
  const cl::Memory buffer = cl::make_buffer(work.context, arena.bytes, CL_MEM_USE_HOST_PTR, arena.values);
  for (const std::size_t committed : {1 << 16, 1 << 20}) {
    mprotect(arena.values, committed, PROT_READ | PROT_WRITE);
    bytes_of(arena)[committed - 1] = 7;
    work.add_and_finish(buffer, committed);
    EXPECT_EQ(bytes_of(arena)[committed - 1], 8);
  }
  work.add(buffer, 2 << 20);
  EXPECT_EQ(clFinish(work.queue), CL_OUT_OF_RESOURCES) << "directly, this is a crash";
}

TEST_P(InPlace, OnlyCommittedPagesAreTouched) {
  EXPECT_TRUE(succeeded(run_in_place(commits_an_arena_bit_by_bit())));
  ASSERT_THAT(reports(), SizeIs(1));
  EXPECT_THAT(reports()[0]["what"], HasSubstr("read-only, or has been freed"));
}

PROGRAM(frees_its_host_pointer_too_early) {
  const Adder work;
  const HostArray host(8192);
  const cl::Memory buffer = cl::make_buffer(work.context, host.bytes, CL_MEM_USE_HOST_PTR, host.values);
  if (arguments.at(0) != "unused") work.add_and_finish(buffer, 1);
  if (arguments.at(0) == "busy") work.add(work.buffer, 0);
  host.give_back();
  std::vector<cl_uint> values(1);
  EXPECT_EQ(cl::read(work.queue, buffer, values), CL_OUT_OF_RESOURCES);
}

TEST_F(InPlaceOnCpu, MemoryThatHasBeenFreedIsAnErrorAndNotOldBytes) {
  for (const char* state : {"unused", "used", "busy"}) {
    const Outcome outcome = run_protected(frees_its_host_pointer_too_early({state}));
    EXPECT_TRUE(succeeded(outcome)) << state;
    EXPECT_THAT(outcome.err, HasSubstr("has been freed")) << state;
  }
  EXPECT_THAT(reports(), SizeIs(3));
}

// A buffer that is far larger than its kernel's work, so that its pages are soon lent.
struct Loan : Adder {
  static constexpr std::size_t kLead = 100;
  static constexpr std::size_t kSize = 16 << 20;

  Loan() { lend(); }
  bool is_lent() const {
    return std::ranges::any_of(os::mapped_areas(reinterpret_cast<char*>(bytes) + kSize / 2, 1),
                               [](const os::MappedArea& area) { return !area.is_private; });
  }
  void lend() const {
    while (!is_lent()) add_and_finish(buffer, 0);
  }
  // The first and last bytes lie in partial pages.
  void take_a_turn(unsigned char value) const {
    std::memset(bytes, value, kSize);
    add_and_finish(buffer, kSize);
    EXPECT_TRUE(all_are(bytes, kSize, value + 1));
    EXPECT_THAT((std::array{bytes[-1], bytes[kSize]}), Each(0));
  }

  HostArray host{kSize + 4096};
  unsigned char* bytes = bytes_of(host) + kLead;
  cl::Memory buffer = cl::make_buffer(context, kSize, CL_MEM_USE_HOST_PTR, bytes);
  cl_buffer_region region{1 << 20, 4096};
  cl::Memory part{cl::create(clCreateSubBuffer, buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region)};
};

PROGRAM(lives_with_a_loan) {
  Loan loan;
  loan.take_a_turn(1);
  loan.add_and_finish(loan.part, 1);
  EXPECT_EQ(loan.bytes[1 << 20], 3);

  if (fork() == 0) {
    const bool is_inherited = loan.bytes[2 << 20] == 2;
    loan.bytes[2 << 20] = 77;
    _exit(is_inherited ? 0 : 1);
  }
  int status = -1;
  wait(&status);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(loan.bytes[2 << 20], 2);

  ASSERT_NE(mmap(bytes_of(loan.host) + (4 << 20), 1 << 20, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
            MAP_FAILED);
  loan.take_a_turn(10);
  loan.lend();
  park_the_others();
  loan.take_a_turn(15);
  loan.lend();

  EXPECT_NE(madvise(loan.host.values, loan.host.bytes, MADV_DONTNEED), 0) << "it cannot give zeros";
  loan.take_a_turn(20);

  loan.part.reset();
  loan.buffer.reset();
  EXPECT_TRUE(all_are(loan.bytes, Loan::kSize, 21));
  madvise(loan.host.values, loan.host.bytes, MADV_DONTNEED);
  EXPECT_TRUE(loan.host.is_all(0)) << "allocators count on that";
}

TEST_F(InPlaceOnCpu, LentPagesSurviveForksRemappingParkingAndTheirBuffer) {
  keep_on({"lend-pages"});
  EXPECT_TRUE(succeeded(run_protected(lives_with_a_loan(), {"--max-live-contexts", "2"})));
  EXPECT_THAT(reports(), IsEmpty());
}

PROGRAM(grows_its_array_after_a_loan) {
  Loan loan;
  loan.take_a_turn(1);
  loan.part.reset();
  loan.buffer.reset();
  constexpr std::size_t kKept = 1 << 20;
  constexpr std::size_t kGrown = 3 * Loan::kSize;
  void* const grown = mremap(bytes_of(loan.host) + Loan::kSize - kKept, kKept, kGrown, MREMAP_MAYMOVE);
  ASSERT_NE(grown, MAP_FAILED);
  EXPECT_TRUE(all_are(static_cast<unsigned char*>(grown), kKept, 2));
  EXPECT_TRUE(all_are(static_cast<unsigned char*>(grown) + kKept, kGrown - kKept, 0));
}

TEST_F(InPlaceOnCpu, PagesThatWereLentCanGrow) {
  keep_on({"lend-pages"});
  EXPECT_TRUE(succeeded(run_protected(grows_its_array_after_a_loan())));
}

PROGRAM(is_killed_during_a_loan) {
  const Loan loan;
  loan.take_a_turn(1);
  kill_workers();
  EXPECT_EQ(loan.try_verify(), CL_OUT_OF_RESOURCES);
  EXPECT_TRUE(all_are(loan.bytes, Loan::kSize, 2));
}

TEST_F(InPlaceOnCpu, AKillDuringALoanIsLoudAndLeavesTheProgramItsBytes) {
  keep_on({"lend-pages"});
  EXPECT_TRUE(succeeded(run_protected(is_killed_during_a_loan())));
  ASSERT_THAT(reports(), SizeIs(1));
  EXPECT_THAT(reports()[0]["outcome"], HasSubstr("host memory that the program can change"));
}

}  // namespace
}  // namespace bulkhead::test
