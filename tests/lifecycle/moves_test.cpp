// A move to another worker changes nothing, or does not happen.

#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "lifecycle/binaries.h"
#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

class Moves : public BlackBox {
 protected:
  // With no cache, a rebuild needs the compiler.
  Outcome run_crowded(const Command& command) {
    return run_protected(command, {"--max-live-contexts", "1", "--no-cache"});
  }
};

void crowd_out_the_rest() { do_healthy_work(); }

PROGRAM(changes_headers_after_its_builds) {
  const Workload work;
  const std::string edited = std::filesystem::absolute(write_file("edited.h", "#define A 1\n"));
  write_file("gone/gone.h", "#pragma once\n#define B 20\n");
  write_file("second/shadowed.h", "#define C 300\n");
  write_file("second/asks.h", "#if __has_include(\"late.h\")\n#define D 0\n#else\n#define D 4000\n#endif\n");
  write_file("second/branch.h", "#define E 50000\n");
  const cl::Program program = cl::build(work.context, "#include \"" + edited + R"("
      #include <gone.h>
      #include <shadowed.h>
      #include <asks.h>
      #ifdef __OPENCL_VERSION__
      #include )" + arguments.at(0) + R"(
      #endif
      kernel void k(global uint* out) { *out = A + B + C + D + E; })",
                                        "-I gone -I first -I second -D BRANCH=<branch.h>");
  write_file(edited, "#define A 2\n");
  std::filesystem::remove_all("gone");
  write_file("first/shadowed.h", "#define C 0\n");
  write_file("second/late.h", "");
  write_file("second/branch.h", "#define E 0\n");
  kill_workers();
  EXPECT_EQ(work.result_of(program, "k"), 54321U);
  crowd_out_the_rest();
  EXPECT_EQ(work.result_of(program, "k"), 54321U);
  EXPECT_THAT(cl::info<std::string>(clGetProgramBuildInfo, program, work.device, CL_PROGRAM_BUILD_OPTIONS),
              HasSubstr("-I gone"));
  std::filesystem::remove_all("first");
  std::filesystem::remove_all("second");
}

TEST_F(Moves, ARebuiltProgramKeepsItsMeaning) {
  for (const char* name : {"<branch.h>", "BRANCH"})
    EXPECT_TRUE(succeeded(run_crowded(changes_headers_after_its_builds({name})))) << name;
  EXPECT_THAT(report_kinds(), ElementsAre("recovered", "recovered"));
}

PROGRAM(tests_for_a_header_and_changes_another) {
  const Workload work;
  const std::string& name = arguments.at(0);
  write_file("edited.h", "#define A 10\n");
  const cl::Program program =
      cl::build(work.context, "#include \"edited.h\"\n#if __has_include(\"" + name + R"(")
      #undef A
      #define A 11
      #endif
      kernel void k(global uint* out) { *out = A; })",
                "-I .");
  write_file("edited.h", "#define A 20\n");
  write_file("late.h", "");
  kill_workers();
  if (work.try_verify() == CL_SUCCESS) std::cout << work.result_of(program, "k");
}

TEST_F(Moves, AHeaderThatAppearsAfterTheBuildIsNotTakenForTheDrivers) {
  EXPECT_EQ(run_protected(tests_for_a_header_and_changes_another({"late.h"})).out, "10");
}

TEST_F(Moves, AHeaderThatAppearsAtAnAbsolutePathIsNotTakenForTheDrivers) {
  EXPECT_EQ(run_protected(tests_for_a_header_and_changes_another({path("late.h")})).out, "10");
}

// PoCL compiles in its cache's folder, so only PoCL finds a header there. A cached binary would need no
// rebuild. The program writes a late.h of its own after the build.
TEST_F(Moves, AProgramIsNotRebuiltWithoutTheDriversOwnHeader) {
  environment()["POCL_CACHE_DIR"] = path("pocl");
  for (const std::string name : {"late.h", "private.h"}) {
    write_file(path("pocl/" + name), "");
    const Outcome outcome = run_protected(tests_for_a_header_and_changes_another({name}), {"--no-cache"});
    EXPECT_EQ(outcome.out, "") << name;
    EXPECT_THAT(outcome.err, HasSubstr("a header has changed since the build")) << name;
  }
}

constexpr const char* kStoresAnAddress = R"(
    kernel void link(global ulong* table, global uint* out) { *table = (ulong)out; }
    kernel void check(global ulong* table, global uint* out) { *out = (global uint*)*table == out; })";

// The program that stores the address is released at once, perhaps before its verdict.
PROGRAM(stores_an_address) {
  const Workload work;
  const cl::Memory table = cl::make_buffer(work.context, 8);
  const cl::Memory out = cl::make_buffer(work.context, 4);
  const auto run = [&](const char* name) {
    cl::Program program = cl::build(work.context, arguments.at(0) + kStoresAnAddress);
    if (arguments.at(2) == "binary") program = cl::from_binary_of(program, work.context, work.device);
    const cl::Kernel kernel = cl::make_kernel(program, name);
    ASSERT_EQ(cl::set_arguments(kernel, table, out), CL_SUCCESS);
    ASSERT_EQ(cl::launch(work.queue, kernel, 1), CL_SUCCESS);
    ASSERT_EQ(clFinish(work.queue), CL_SUCCESS);
  };
  run("link");
  if (arguments.at(1) == "crowd") {
    crowd_out_the_rest();
    run("check");
    std::vector<cl_uint> is_same(1);
    ASSERT_EQ(cl::read(work.queue, out, is_same), CL_SUCCESS);
    EXPECT_EQ(is_same[0], 1U);
  }
  if (arguments.at(1) == "pause") pause_at("paused");
  kill_workers();
  EXPECT_EQ(work.try_verify(), CL_OUT_OF_RESOURCES);
}

TEST_F(Moves, AStoredAddressTiesTheContextToItsWorker) {
  // A question for the driver delays the verdict.
  for (const char* preamble : {"", "#ifdef cl_vendor_thing\n#endif\n"}) {
    for (const char* then : {"crowd", "kill"}) {
      const Outcome outcome = run_crowded(stores_an_address({preamble, then, "source"}));
      EXPECT_TRUE(succeeded(outcome)) << preamble << then;
      EXPECT_THAT(outcome.err, HasSubstr("kernel 'link' may store a buffer's address (kernel.cl:"));
    }
  }
}

// With no cache, a binary's source is not remembered.
TEST_F(Moves, WithNoSourceTheDataIsSearchedForAddresses) {
  const Outcome outcome = run_crowded(stores_an_address({"", "crowd", "binary"}));
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("a buffer holds a buffer's address"));
}

// Its arguments are the source of a kernel `k`, and its options.
PROGRAM(is_killed_after_a_pause) {
  const Workload work;
  const cl::Program program = cl::build(work.context, arguments.at(0), arguments.at(1));
  const cl::Kernel kernel = cl::make_kernel(program, "k");
  const cl_uint first = work.result_of(kernel);
  pause_at("paused");
  kill_workers();
  std::cout << (work.try_verify() == CL_SUCCESS && work.result_of(kernel) == first ? "recovered" : "lost");
}

class Protection : public PoclBlackBox {
 protected:
  // Lets the program go on once `bulkhead status` has shown that text.
  Outcome after_status(Process program, const std::string& shown) {
    program.await("paused");
    std::string status;
    EXPECT_TRUE(eventually([&] {
      status = run(bulkhead_command({"status", "--json", std::to_string(program.pid())})).out;
      return status.find(shown) != std::string::npos;
    })) << status;
    const Outcome outcome = program.wait();
    EXPECT_TRUE(succeeded(outcome));
    return outcome;
  }

  std::string outcome_after(const std::string& shown, const std::string& source,
                            const std::string& options = "") {
    return after_status(start(under_bulkhead(is_killed_after_a_pause({source, options}))), shown).out;
  }
};

TEST_F(Protection, EndsWhenACheckpointShowsAnAddress) {
  const Command command = under_bulkhead(stores_an_address({"", "pause", "binary"}), {"--no-cache"});
  EXPECT_THAT(after_status(start(command), "holds a buffer's address").err, HasSubstr("cannot be replayed"));
}

TEST_F(Protection, HoldsForASourceThatReadsTheClock) {
  for (const std::string macro : {"__DATE__", "__TIME__"}) {
    const std::string source =
        "constant char c[] = " + macro + "; kernel void k(global uint* out) { *out = c[7]; }";
    EXPECT_THAT(outcome_after(R"("protected": true)", source), HasSubstr("recovered")) << macro;
  }
}

TEST_F(Protection, IsNotClaimedWhereAReplayWouldBeRefused) {
  REQUIRE_NO_POSE();
  std::string many_kernels = "constant char c[] = __TIME__; kernel void k(global uint* out) { *out = c[7]; }";
  for (int i = 0; i < 8; ++i) many_kernels += "kernel void k" + std::to_string(i) + "() {}";
  EXPECT_THAT(outcome_after("binary has not been saved", many_kernels), HasSubstr("lost"));
  EXPECT_THAT(
      outcome_after("program-scope variables",
                    "global uint n; kernel void k(global uint* out) { *out = ++n; }", "-cl-std=CL2.0"),
      HasSubstr("lost"));
  EXPECT_THAT(
      outcome_after("may store a buffer's address", "kernel void k(global uint* out) { *out = (ulong)out; }"),
      HasSubstr("lost"));
}

}  // namespace
}  // namespace bulkhead::test
