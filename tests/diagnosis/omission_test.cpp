// Capsules that omit contents: when one is saved, and what each command makes of it.

#include <fmt/format.h>

#include "capsule/format.h"
#include "capsule/omission.h"
#include "diagnosis/corpus.h"
#include "support/opencl.h"

namespace bulkhead::test {
namespace {

constexpr std::uint64_t kMiB = 1 << 20;

// Faults unless the small buffer holds 0. The large one has the MiB given, and only its end is written.
PROGRAM(fault_beside_a_large_buffer) {
  const std::size_t bytes = std::stoul(arguments.at(0)) * kMiB;
  const auto context = cl::make_context();
  const auto queue = cl::make_queue(context, cl::first_device());
  cl_int seven = 7;
  const auto large = cl::make_buffer(context, bytes);
  const auto small = cl::make_buffer(context, sizeof seven, CL_MEM_COPY_HOST_PTR, &seven);
  ASSERT_EQ(clEnqueueWriteBuffer(queue, large, CL_TRUE, bytes - 4, 4, "last", 0, nullptr, nullptr),
            CL_SUCCESS);
  const std::string source =
      "kernel void put(global int* large, global int* at) { large[(long)*at << 44] = 1; }" +
      std::string(8192, ' ');
  const auto kernel = cl::make_kernel(cl::build(context, source), "put");
  cl::set_arguments(kernel, large, small);
  cl::launch(queue, kernel, 1);
  clFinish(queue);
}

// Runs one item of the source's kernel `put`, with a buffer of the MiB given, if any.
PROGRAM(put_once) {
  const auto context = cl::make_context();
  const auto queue = cl::make_queue(context, cl::first_device());
  const auto kernel = cl::make_kernel(cl::build(context, arguments.at(0), arguments.at(1)), "put");
  cl::Memory buffer;
  if (arguments.size() > 2) {
    buffer = cl::make_buffer(context, std::stoul(arguments[2]) * kMiB);
    cl::set_arguments(kernel, buffer);
  }
  cl::launch(queue, kernel, 1);
  clFinish(queue);
}

class Omitting : public Diagnosis {
 protected:
  void SetUp() override {
    REQUIRE_POCL();
    environment()["POCL_MEMORY_LIMIT"] = "8";  // In GiB. One buffer may have a quarter.
  }

  Report fault_with(std::uint64_t mebibytes,
                    const Command& flags = {"--recover", "always", "--journal-budget", "8GiB"}) {
    EXPECT_TRUE(
        succeeded(run(under_bulkhead(fault_beside_a_large_buffer({std::to_string(mebibytes)}), flags))));
    return only_report();
  }

  Report only_report() {
    const std::vector<Report> all = reports();
    EXPECT_THAT(all, SizeIs(1));
    return all.empty() ? Report() : all.front();
  }

  static std::optional<std::uint64_t> omitted_size(const capsule::Capsule& capsule, std::size_t buffer) {
    const state::Id id = capsule.buffers().at(buffer);
    return capsule.object(id).contents ? std::nullopt : std::optional(capsule.size_of(id));
  }

  static void expect_no_contents(const Report& report, const std::string& cause) {
    EXPECT_THAT(report["advice"], AllOf(HasSubstr("omits the contents of arguments 0, 1"), HasSubstr(cause)));
    const capsule::Capsule capsule = capsule::load(report["capsule"]);
    EXPECT_THAT(capsule.program.recipe.text, HasSubstr("kernel void put"));
    EXPECT_EQ(capsule.launch.value().range(capsule.launch->global), state::Range{1});
    EXPECT_EQ(omitted_size(capsule, 1), sizeof(cl_int));
  }

  // A launch of the kernel `put`, with its last buffer omitted.
  capsule::Capsule omitting_capsule(const std::string& source, const std::string& launch) {
    capsule::Capsule capsule = capsule_of(source, "put", launch);
    omit_buffer(capsule, capsule.buffers().size() - 1);
    capsule.omitted_because = "a test's cause";
    return capsule;
  }
};

TEST_F(Omitting, AWholeGibibyteIsKeptWithASmallBufferBesideIt) {
  const Report report = fault_with(1024);
  EXPECT_EQ(report["advice"], "");
  const capsule::Capsule capsule = capsule::load(report["capsule"]);
  EXPECT_FALSE(capsule::omission_in(capsule));
  const std::string_view large = contents_of_buffer(capsule, 0);
  EXPECT_EQ(large.size(), 1024 * kMiB);
  EXPECT_TRUE(large.ends_with("last"));
}

TEST_F(Omitting, PastTheLimitTheLargestBufferGoesAndTheRestStillFaults) {
  const Report report = fault_with(1100);
  EXPECT_EQ(report["advice"],
            "the capsule omits the contents of argument 0 (1.1 GiB): a capsule holds at most 1 GiB");
  EXPECT_LT(std::filesystem::file_size(report["capsule"]), kMiB);
  EXPECT_EQ(omitted_size(capsule::load(report["capsule"]), 0), 1100 * kMiB);
  const Outcome replayed = run(bulkhead_command({"replay", report["capsule"]}));
  EXPECT_TRUE(exited_with(1, replayed));
  EXPECT_THAT(replayed.out, AllOf(HasSubstr("SIGSEGV"), HasSubstr("zeros take their place")));
}

TEST_F(Omitting, AFaultIsReplayedOnceWhateverIsKept) {
  const auto replays_with = [&](const std::string& mebibytes) {
    const Command program =
        put_once({"kernel void put(global int* out) { out[1L << 44] = 1; }", "", mebibytes});
    EXPECT_TRUE(succeeded(run_protected(
        program, {"--recover", "always", "--journal-budget", "8GiB", "--trace", mebibytes + ".json"})));
    return count_of("\"replay\"", read_file(path(mebibytes + ".json")));
  };
  EXPECT_EQ(replays_with("1100"), 1U) << "that one is to find the line";
  EXPECT_THAT(only_report()["advice"], HasSubstr("at most 1 GiB"));
  EXPECT_EQ(replays_with("1"), 1U) << "that one gives the capsule too";
}

TEST_F(Omitting, ALaunchWithNoMemoryIsWholeWithNoJournal) {
  ASSERT_TRUE(succeeded(run_protected(put_once({"kernel void put() { *(volatile global int*)16 = 1; }", ""}),
                                      {"--recover", "off"})));
  EXPECT_FALSE(capsule::omission_in(capsule::load(only_report()["capsule"])));
}

TEST_F(Omitting, WithNoJournalAPassOnZerosClearsNothing) {
  const Report report = fault_with(1, {"--recover", "off"});
  expect_no_contents(report, "recovery is off");
  const Outcome replayed = run(bulkhead_command({"replay"}));
  EXPECT_TRUE(succeeded(replayed));
  EXPECT_THAT(replayed.out, AllOf(HasSubstr("recovery is off"), HasSubstr("a pass clears nothing")));

  const Report verdict = Report::parse(run(bulkhead_command({"explain", "--json"})).out);
  EXPECT_EQ(verdict["verdict"], "inconclusive") << verdict;
  EXPECT_THAT(verdict["summary"], AllOf(HasSubstr("with zeros"), HasSubstr("clears nothing")));
  EXPECT_THAT(verdict["not_checked/0"], HasSubstr("arguments 0, 1"));
  EXPECT_EQ(verdict["omitted/arguments/1"], "1");
  EXPECT_EQ(verdict["omitted/bytes"], std::to_string(kMiB + 4));
  EXPECT_EQ(verdict["omitted/cause"], "recovery is off");
}

TEST_F(Omitting, StateOutsideTheArgumentsNeverPassesForAWholeCapsule) {
  const std::string source = "global long at = 16; kernel void put() { *(volatile global int*)at++ = 1; }";
  ASSERT_TRUE(succeeded(run_protected(put_once({source, "-cl-std=CL2.0"}))));
  const Report report = only_report();
  EXPECT_EQ(report["capsule"], "");
  EXPECT_THAT(report["advice"], AllOf(HasSubstr("no capsule was saved"), HasSubstr("variables")));
}

// Shortages are made by mounts, in a namespace of the program's own.
class OmittingInAShortage : public Omitting {
 protected:
  void SetUp() override {
    Omitting::SetUp();
    if (run({"unshare", "--map-root-user", "--mount", "true"}).exit_code != 0)
      GTEST_SKIP() << "needs user namespaces";
  }

  // The capsules are copied out of the namespace, to where the report says they are.
  Report fault_after(const std::string& mount) {
    std::filesystem::create_directory(path("capsules"));
    Command command{
        "unshare", "--map-root-user", "--mount", "sh", "-ec", mount + "; \"$@\"; cp -r capsules kept", "sh"};
    const Command job = under_bulkhead(fault_beside_a_large_buffer({"64"}),
                                       {"--recover", "always", "--capsule-dir", "capsules"});
    command.insert(command.end(), job.begin(), job.end());
    EXPECT_TRUE(succeeded(run(command)));
    std::filesystem::remove_all(path("capsules"));
    std::filesystem::rename(path("kept"), path("capsules"));
    return only_report();
  }

  std::string mount_to_leave(std::uint64_t mebibytes) {
    std::string meminfo = read_file("/proc/meminfo");
    const std::size_t start = meminfo.find("MemAvailable:");
    meminfo.replace(start, meminfo.find('\n', start) - start,
                    fmt::format("MemAvailable: {} kB", mebibytes * 1024));
    write_file(path("meminfo"), meminfo);
    return "mount --bind meminfo /proc/meminfo";
  }
};

TEST_F(OmittingInAShortage, OfDiskSpace) {
  expect_no_contents(fault_after("mount -t tmpfs -o size=1m none capsules"),
                     "the capsule folder has only 1 MiB free");
}

// There is room for the contents, so only the write can find that the source does not fit beside them.
TEST_F(OmittingInAShortage, OfDiskSpaceThatShowsWhileWriting) {
  const std::uint64_t size = 64 * kMiB + 4096;
  expect_no_contents(fault_after(fmt::format("mount -t tmpfs -o size={} none capsules", size)),
                     "No space left");
}

TEST_F(OmittingInAShortage, OfMemoryForTheScratchWorker) {
  expect_no_contents(fault_after(mount_to_leave(300)), "takes 320 MiB of memory, and 300 MiB is available");
}

TEST_F(OmittingInAShortage, OfMemoryForAFolderInMemory) {
  expect_no_contents(fault_after(mount_to_leave(350) + "; mount -t tmpfs none capsules"),
                     "takes 384 MiB of memory");
}

TEST_F(Omitting, ADefectOnZerosIsOnlyASuspect) {
  const capsule::Capsule capsule =
      omitting_capsule("kernel void put(global int* out, global int* counts) {\n  out[counts[0] - 1] = 1;\n}",
                       "1/1 buffer:64 buffer:4=3");
  const Report verdict = explain(capsule);
  EXPECT_EQ(verdict["verdict"], "inconclusive") << verdict;
  EXPECT_EQ(verdict["line"], "");
  EXPECT_EQ(verdict["suspect/line"], "2");
  EXPECT_EQ(verdict["suspect/index"], "-1");
  EXPECT_THAT(run(bulkhead_command({"explain", save(capsule)})).out,
              AllOf(HasSubstr("with zeros"), HasSubstr(">    2 |"), HasSubstr("a test's cause")));
}

TEST_F(Omitting, ReplayAndTheExportedProgramPutZerosInBuffersAndImages) {
  capsule::Capsule capsule = omitting_capsule(R"(
      kernel void put(global int* kept, global int* part, read_only image2d_array_t image) {
        printf("result %d\n", kept[0] + part[15] + read_imagei(image, (int4)(1, 0, 2, 0)).x);
      })",
                                              "1/1 buffer:4=5 part:9000000:128:64");
  capsule.launch->arguments.push_back(memory_argument(capsule.add(state::ImageRecord{
      {}, {}, CL_MEM_READ_ONLY, CL_RGBA, CL_SIGNED_INT8, CL_MEM_OBJECT_IMAGE2D_ARRAY, {2, 1}, 3})));
  environment()["MALLOC_PERTURB_"] = "1";  // So that new memory is not zero by chance.
  const auto ran_on_zeros = AllOf(HasSubstr("result 5\n"), HasSubstr("omits the contents of arguments 1, 2"),
                                  HasSubstr(fmt::format("buffer 1: checksum {:016x}",
                                                        capsule::checksum_of(std::string(9'000'000, '\0')))));

  EXPECT_THAT(run(bulkhead_command({"replay", save(capsule)})).out, ran_on_zeros);
  EXPECT_THAT(run(bulkhead_command({"export", save(capsule), "out"})).out,
              HasSubstr("zeros take their place"));
  const Outcome exported =
      run({"sh", "-c", "cd out && cc -std=c99 -Wall -Wextra -Werror *.c -lOpenCL && ./a.out"});
  EXPECT_TRUE(succeeded(exported));
  EXPECT_THAT(exported.out, ran_on_zeros);
}

TEST_F(Omitting, SizesThatTheDeviceCannotHoldAreRefusedBeforeAnyIsAllocated) {
  capsule::Capsule capsule = capsule_of("kernel void put(global int* out) {}", "put", "1/1");
  capsule.launch->arguments = {
      memory_argument(capsule.add(state::BufferRecord{.size = capsule::kMaxObjectBytes}))};
  const Outcome replayed = run(bulkhead_command({"replay", save(capsule)}));
  EXPECT_TRUE(exited_with(1, replayed));
  EXPECT_THAT(replayed.out,
              AllOf(HasSubstr("could not run: its buffers and images take"), HasSubstr("has room for")));
  EXPECT_THAT(explain(capsule)["summary"], HasSubstr("has room for"));
}

}  // namespace
}  // namespace bulkhead::test
