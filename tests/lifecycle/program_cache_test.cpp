// A cached program is the program that a build would have given.

#include <iostream>

#include "support/black_box.h"
#include "support/common_programs.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

// Builds its first argument with the second as options, twice, and prints what kernel `get` gives.
PROGRAM(prints_a_result) {
  for (int round = 0; round < 2; ++round) {
    const Workload work;
    std::cout << work.result_of(cl::build(work.context, arguments.at(0), arguments.at(1)), "get");
  }
}

class ProgramCache : public BlackBox {
 protected:
  ProgramCache() { keep_on({"program-cache"}); }

  std::string value_after(const std::string& preamble, const std::string& options = "") {
    const Outcome outcome = run_protected(
        prints_a_result({preamble + "\nkernel void get(global uint* out) { *out = VALUE; }", options}));
    EXPECT_TRUE(succeeded(outcome));
    return outcome.out;
  }

  // Entries are stored off the program's path, and perhaps after its end.
  bool is_stored() const {
    return eventually([this] { return !entries().empty(); });
  }

  std::vector<Path> entries(const Path& kind = "programs", std::size_t over_bytes = 256) const {
    std::vector<Path> files;
    std::error_code missing;
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(path("cache/bulkhead" / kind), missing)) {
      if (entry.is_regular_file() && entry.file_size() > over_bytes) files.push_back(entry.path());
    }
    return files;
  }
};

TEST_F(ProgramCache, ALaterProcessCompilesNothing) {
  REQUIRE_POCL();
  use_test_driver();
  EXPECT_TRUE(succeeded(run_protected(healthy())));
  ASSERT_TRUE(is_stored());
  use_test_driver({{"TEST_DRIVER_LOG", path("calls")}});
  EXPECT_TRUE(succeeded(run_protected(healthy())));
  EXPECT_THAT(read_file(path("calls")),
              AllOf(HasSubstr("ProgramWithBinary"), Not(HasSubstr("ProgramWithSource"))));
}

PROGRAM(builds_and_pauses) {
  const cl::Context context = cl::make_context();
  const cl::Program program = cl::build(context, "#include \"value.h\"\nkernel void k() {}", "-I .");
  pause_at("built");
}

// Whatever Clang answers is written again.
TEST_F(ProgramCache, ALaterProcessAsksClangNothing) {
  REQUIRE_NO_POSE();
  REQUIRE_POCL();
  write_file(path("value.h"), "");
  const auto readings = [this] {
    std::map<Path, std::filesystem::file_time_type> times;
    for (const Path& entry : entries("readings", 0)) times[entry] = std::filesystem::last_write_time(entry);
    return times;
  };
  Process first = start(under_bulkhead(builds_and_pauses()));
  first.await("built");
  ASSERT_TRUE(eventually([&] { return entries("readings", 0).size() == 2; }));  // The files, and the verdict.
  ASSERT_TRUE(succeeded(first.wait()));
  const auto before = readings();
  EXPECT_TRUE(succeeded(run_protected(builds_and_pauses())));
  EXPECT_EQ(readings(), before);
  EXPECT_TRUE(succeeded(run(bulkhead_command({"cache", "clear"}))));
  EXPECT_THAT(readings(), IsEmpty());
}

TEST_F(ProgramCache, OptionsArePartOfTheKey) {
  EXPECT_EQ(value_after("", "-D VALUE=1"), "11");
  EXPECT_EQ(value_after("", "-D VALUE=2"), "22");
}

TEST_F(ProgramCache, AChangedHeaderIsSeenHoweverItIsNamed) {
  write_file(path("headers/outer.h"), "#include \"value.h\"\n");
  for (const char* preamble : {"#include \"outer.h\"", "#define NAME \"value.h\"\n#include NAME"}) {
    for (const std::string value : {"1", "2"}) {
      write_file(path("headers/value.h"), "#define VALUE " + value + '\n');
      EXPECT_EQ(value_after(preamble, "-I headers"), value + value) << preamble;
    }
  }
}

TEST_F(ProgramCache, AHeaderThatNowComesFirstIsSeen) {
  std::filesystem::create_directory(path("first"));
  write_file(path("second/value.h"), "#define VALUE 2\n");
  EXPECT_EQ(value_after("#include <value.h>", "-I first -I second"), "22");
  write_file(path("first/value.h"), "#define VALUE 1\n");
  EXPECT_EQ(value_after("#include <value.h>", "-I first -I second"), "11");
#include <map>
}

TEST_F(ProgramCache, AFileThatWasOnlyAskedAboutIsSeenWhenItAppears) {
  const std::string preamble =
      "#if __has_include(\"tuned.h\")\n#define VALUE 2\n#else\n#define VALUE 1\n#endif";
  EXPECT_EQ(value_after(preamble, "-I ."), "11");
  write_file(path("tuned.h"), "");
  EXPECT_EQ(value_after(preamble, "-I ."), "22");
}

TEST_F(ProgramCache, AHeaderThatOnlyTheDriversMacrosLeadToIsSeen) {
  for (const std::string value : {"1", "2"}) {
    write_file(path("value.h"), "#define VALUE " + value + '\n');
    EXPECT_EQ(value_after("#ifdef __OPENCL_VERSION__\n#include \"value.h\"\n#endif", "-I ."), value + value);
  }
}

PROGRAM(describes_its_programs) {
  for (int round = 0; round < 2; ++round) {
    cl_device_id device = cl::first_device();
    const cl::Context context = cl::make_context(device);
    const cl::Program program =
        cl::build(context, "#warning mind the gap\nkernel void k(global const float* apples) {}",
                  "-cl-kernel-arg-info");
    const cl::Kernel kernel = cl::make_kernel(program, "k");
    std::cout << cl::info<std::string>(clGetProgramInfo, program, CL_PROGRAM_SOURCE) << '\n'
              << cl::info<std::string>(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_OPTIONS)
              << '\n'
              << cl::info<std::string>(clGetKernelArgInfo, kernel, 0, CL_KERNEL_ARG_NAME) << '\n'
              << cl::info<std::string>(clGetKernelArgInfo, kernel, 0, CL_KERNEL_ARG_TYPE_NAME) << '\n'
              << count_of("mind the gap", cl::build_log(program, device)) << '\n';
    const cl::Program broken = cl::make_program(context, "kernel void k() { pears; }");
    EXPECT_EQ(clBuildProgram(broken, 0, nullptr, "", nullptr, nullptr), CL_BUILD_PROGRAM_FAILURE);
    EXPECT_THAT(cl::build_log(broken, device), HasSubstr("pears"));
  }
}

TEST_F(ProgramCache, LogsSourceAndArgumentInfoReadAsTheyWouldHave) {
  const Outcome direct = run(describes_its_programs());
  ASSERT_TRUE(succeeded(direct));
  for (const char* cache : {"cold", "warm"}) {
    EXPECT_EQ(run_protected(describes_its_programs()).out, direct.out) << cache;
    ASSERT_TRUE(is_stored());
  }
}

TEST_F(ProgramCache, ADamagedEntryIsOnlyAMiss) {
  EXPECT_TRUE(succeeded(run_protected(healthy())));
  ASSERT_TRUE(is_stored());
  for (const Path& entry : entries()) {
    std::string bytes = read_file(entry);
    bytes[bytes.size() / 2] ^= 1;
    write_file(entry, bytes);
  }
  const Outcome outcome = run_protected(healthy());
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(outcome.err, "");
}

TEST_F(ProgramCache, ManyProcessesFillItAtOnce) {
  const Command eight_ranks{"sh", "-c", R"(seq 8 | xargs -P 8 -I {} "$@")", "sh"};
  EXPECT_TRUE(succeeded(run_protected(joined(eight_ranks, healthy()))));
  ASSERT_TRUE(is_stored());
  EXPECT_THAT(entries(), SizeIs(1));
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(ProgramCache, ItCanBeTurnedOff) {
  EXPECT_TRUE(succeeded(run_protected(healthy(), {"--no-cache"})));
  EXPECT_THAT(entries(), IsEmpty());
}

PROGRAM(uses_one_kernel_of_three) {
  write_file("value.h", "#define VALUE 1\n");
  const Workload work;
  for (const char* options : {"-I .", "-I . -cl-std=CL2.0"}) {
    const cl::Program program = cl::build(work.context, R"(#include "value.h"
        kernel void used(global uint* out) { *out = VALUE; }
        kernel void idle(global uint* out) { *out = 2; }
        kernel void unused(global uint* out) { *out = 3; })",
                                          options);
    EXPECT_EQ(work.result_of(program, "used"), 1U);
  }
  pause_at("done");
}

TEST_F(ProgramCache, AColdRunCompilesOnlyTheKernelsThatItLaunches) {
  REQUIRE_NO_POSE();
  REQUIRE_POCL();
  environment()["POCL_CACHE_DIR"] = path("pocl");
  Process program = start(under_bulkhead(uses_one_kernel_of_three()));
  program.await("done");
  std::vector<std::string> compiled;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path("pocl"))) {
    if (entry.path().extension() == ".so") compiled.push_back(entry.path().stem());
  }
  EXPECT_THAT(compiled, ElementsAre("used", "used"));
  const std::vector<pid_t> helpers = descendants(program.pid());
  EXPECT_TRUE(succeeded(program.wait()));
  EXPECT_TRUE(all_end(helpers));
}

}  // namespace
}  // namespace bulkhead::test
