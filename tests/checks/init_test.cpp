// --check=init.

#include <array>

#include "rig.h"

namespace bulkhead::test {
namespace {

using InitCheck = ChecksFixture;

// Only the first 8 of the 16 elements of `half_set` have been written, and none of `fresh`.
const std::vector<KernelCase>& init_cases() {
  static const std::vector<KernelCase> cases{
      {"accumulates", "fresh[g] += 1;", "of 'fresh', which was never written"},
      {"counts", "atomic_inc(fresh);", "reads index 0 of 'fresh'"},
      {"reads_too_far", "fresh[g] = half_set[min(g, 8)] + 1;", "reads index 8 of 'half_set'"},
      {"loads_a_vector", "if (g == 0) fresh[0] = vload4(3, half_set).x + 1;", "reads index 12 of 'half_set'"},
      {"writes_first", "fresh[g] = g; fresh[g] += 1;"},
      {"reads_the_set_part", "fresh[g] = half_set[g / 2];"},
      {"writes_bytes", "global char* c = (global char*)fresh; c[g] = g; c[g + 16] = c[g] + 1;"}};
  return cases;
}

PROGRAM(runs_init_cases) {
  const KernelRig rig(source_of(init_cases(), "global int* fresh, global int* half_set"));
  for (const KernelCase& one : init_cases()) {
    const cl::Memory fresh = cl::make_buffer(rig.context, 64);
    const cl::Memory half_set = cl::make_buffer(rig.context, 64);
    cl::write(rig.queue, half_set, std::vector<cl_uint>(8));
    rig.run(rig.kernel(one.name, fresh, half_set));
  }
}

const std::vector<KernelCase>& unset_cases() {
  static const std::vector<KernelCase> cases{
      {"local_array", "local int t[4]; if (l != 2) t[l] = g; barrier(CLK_LOCAL_MEM_FENCE); out[g] = t[l];",
       "reads index 2 of 't' in local memory, which was never set"},
      {"set_by_another_group", "local int n; if (g == 0) n = 1; barrier(CLK_LOCAL_MEM_FENCE); out[g] = n;",
       "of 'n' in local memory"},
      {"variable", "int x; if (g != 6) x = 1; out[g] = twice(x);",
       "work-item 6 uses 'x' (line 5), which was never set"},
      {"private_array", "int a[4]; for (int i = 0; i < 3; i++) a[i] = i; if (a[l] > 1) out[g] = 1;",
       "reads index 3 of 'a' in private memory"},
      {"discards",
       "local int t[4]; if (l < 2) t[l] = g; barrier(CLK_LOCAL_MEM_FENCE); int x = twice(t[l]); if (l < 2) "
       "out[g] = x;"},
      {"set_through_pointers", "int x; float whole; set(&x); fract(g * .3f, &whole); out[g] = x + whole;"},
      {"copies_padding", "struct { char c; int i; } a, b; a.c = 1, a.i = g; b = a; out[g] = b.c + b.i;"}};
  return cases;
}

PROGRAM(runs_unset_cases) {
  const KernelRig rig("int twice(int x) { return 2 * x; }\nvoid set(int* x) { *x = 1; }\n" +
                      source_of(unset_cases(), "global int* out"));
  for (const KernelCase& one : unset_cases()) rig.run(rig.kernel(one.name, rig.zeros()));
}

TEST_F(InitCheck, NamesUnsetLocalAndPrivateValuesThatHaveAnEffect) {
  EXPECT_THAT(run_protected(runs_unset_cases(), {"--check=init", "--no-capsules"}).err,
              HasSubstr("checked 7 kernels in full"));
  expect_reports(unset_cases(), {"uninitialized"});
  expect_fields(report_on("local_array"),
                {{"line", "3"}, {"memory", "local"}, {"argument", "t"}, {"index", "2"}});
}

PROGRAM(loads_unaligned_halves) {
  const KernelRig rig(R"(kernel void loads(global uint* out) {
    volatile short bits[33];
    for (int i = 0; i < 33; ++i) vstore_half((float)i, i, (private half*)bits);
    vstore8(convert_uint8(vload_half8(1, (private half*)bits + 1)), 0, out);
    vstore16(convert_uint16(vload_half16(1, (private half*)bits + 1)), 0, out + 8);
  })");
  std::vector<cl_uint> values(24);
  const cl::Memory out = rig.buffer_of(values);
  rig.run(rig.kernel("loads", out), 1, 1);
  cl::check(cl::read(rig.queue, out, values), "reading");
  for (cl_uint i = 0; i < values.size(); ++i) EXPECT_EQ(values[i], i + 9);
}

TEST_F(InitCheck, WideLoadsOfHalvesNeedNoAlignment) {
  EXPECT_TRUE(succeeded(run_protected(loads_unaligned_halves(), {"--check=init"})));
  EXPECT_THAT(reports(), IsEmpty());
}

PROGRAM(reads_zeros_after_parking) {
  const KernelRig rig("kernel void reads(global int* zeros) { zeros[0] = zeros[100000] + 1; }");
  const cl::Memory zeros = cl::make_buffer(rig.context, 1 << 20);
  cl::write(rig.queue, zeros, std::vector<cl_uint>(1 << 18));
  cl::check(clFinish(rig.queue), "finishing");  // A write returns early, and a busy context is not parked.
  const cl::Context takes_its_place = cl::make_context();
  rig.run(rig.kernel("reads", zeros));
}

TEST_F(InitCheck, WrittenZerosStayWrittenOnAnotherWorker) {
  EXPECT_TRUE(succeeded(run_protected(
      reads_zeros_after_parking(), {"--check=init", "--max-live-contexts", "1", "--trace", "trace.json"})));
  EXPECT_THAT(read_file(path("trace.json")), HasSubstr("unpark"));
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(InitCheck, NamesReadsOfUnwrittenElements) {
  EXPECT_TRUE(succeeded(run_protected(runs_init_cases(), {"--check=init"})));
  expect_reports(init_cases(), {"uninitialized"});
  expect_fields(report_on("reads_too_far"),
                {{"line", "3"}, {"argument", "half_set"}, {"index", "8"}, {"access", "read"}});
}

TEST_F(InitCheck, GuardZonesSayThatTheyHideSuchReads) {
  const Outcome outcome = run_protected(runs_init_cases(), {"--check"});
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("kernel 'accumulates' may read 'fresh' before anything has written it"),
                    Not(HasSubstr("writes_first"))));
  EXPECT_THAT(reports(), IsEmpty());
}

constexpr const char* kInitKernels = R"(typedef struct { char tag; long value; } Item;
kernel void bump(global int* x) { x[get_global_id(0)]++; }
kernel void set_some(global int* x, int count) { if (get_global_id(0) < count) x[get_global_id(0)] = 1; }
kernel void set_items(global Item* x) { x[get_global_id(0)].tag = 1; x[get_global_id(0)].value = 2; }
kernel void copy_items(global Item* to, global Item* from) { to[get_global_id(0)] = from[get_global_id(0)]; }
kernel void copy_words(global int* to, global int* from) { to[get_global_id(0)] = from[get_global_id(0)]; })";

PROGRAM(writes_in_every_way) {
  const KernelRig rig(kInitKernels);
  std::vector<cl_uint> values(16);
  const cl::Memory source = rig.zeros();
  const auto after = [&](const auto& write) {
    const cl::Memory buffer = cl::make_buffer(rig.context, 64);
    cl::check(write(buffer.get()), "writing");
    rig.run(rig.kernel("bump", buffer));
    cl::read(rig.queue, buffer, values);
  };
  const std::array<std::size_t, 3> origin{};
  const std::array<std::size_t, 3> region{16, 4, 1};
  after([&](cl_mem to) {
    return clEnqueueFillBuffer(rig.queue, to, values.data(), 4, 0, 64, 0, nullptr, nullptr);
  });
  after([&](cl_mem to) { return clEnqueueCopyBuffer(rig.queue, source, to, 0, 0, 64, 0, nullptr, nullptr); });
  after([&](cl_mem to) {
    return clEnqueueWriteBufferRect(rig.queue, to, CL_TRUE, origin.data(), origin.data(), region.data(), 0, 0,
                                    0, 0, values.data(), 0, nullptr, nullptr);
  });
  after([&](cl_mem to) {
    return clEnqueueCopyBufferRect(rig.queue, source, to, origin.data(), origin.data(), region.data(), 0, 0,
                                   0, 0, 0, nullptr, nullptr);
  });
  after([&](cl_mem to) {
    return clEnqueueUnmapMemObject(rig.queue, to, cl::map(rig.queue, to, CL_MAP_WRITE, 64), 0, nullptr,
                                   nullptr);
  });
  after([&](cl_mem to) { return cl::write(rig.queue, rig.part_of(to, 0, 64), values); });
  after([&](cl_mem to) {
    rig.run(rig.kernel("set_some", to, 16));
    kill_workers();
    return CL_SUCCESS;
  });
}

TEST_F(InitCheck, KnowsEveryWayToWriteABufferEvenAcrossARecovery) {
  EXPECT_TRUE(succeeded(run_protected(writes_in_every_way(), {"--check=init", "--recover", "always"})));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered"));
}

PROGRAM(copies_padding) {
  const KernelRig rig(kInitKernels);
  const std::array items{cl::make_buffer(rig.context, 256), cl::make_buffer(rig.context, 256),
                         cl::make_buffer(rig.context, 256)};
  rig.run(rig.kernel("set_items", items[0]));
  rig.run(rig.kernel("copy_items", items[1], items[0]));
  rig.run(rig.kernel("copy_words", items[2], items[0]), 64);
  std::vector<cl_uint> values(64);
  for (const cl::Memory& buffer : items) cl::read(rig.queue, buffer, values);
}

TEST_F(InitCheck, CopyingPaddingIsNoError) {
  EXPECT_TRUE(succeeded(run_protected(copies_padding(), {"--check=init"})));
  EXPECT_THAT(reports(), IsEmpty());
}

PROGRAM(reads_back_too_much) {
  const KernelRig rig(kInitKernels);
  const cl::Memory computed = cl::make_buffer(rig.context, 64);
  const cl::Memory copy = cl::make_buffer(rig.context, 64);
  rig.run(rig.kernel("set_some", computed, 10));
  clEnqueueCopyBuffer(rig.queue, computed, copy, 0, 0, 64, 0, nullptr, nullptr);
  std::vector<cl_uint> values(16);
  cl::read(rig.queue, copy, values);
  EXPECT_THAT(read_file("reports.jsonl"), Not(IsEmpty()));
}

TEST_F(InitCheck, FollowsUnwrittenBytesThroughACopyToTheHost) {
  EXPECT_TRUE(succeeded(run_protected(reads_back_too_much(), {"--check=init"})));
  ASSERT_THAT(report_kinds(), ElementsAre("uninitialized"));
  EXPECT_THAT(reports()[0]["what"],
              HasSubstr("clEnqueueReadBuffer reads 24 bytes that nothing has written, from offset 40"));
}

}  // namespace
}  // namespace bulkhead::test
