#include <CL/cl.h>

#include "diagnosis/corpus.h"

namespace bulkhead::test {
namespace {

class Replay : public Diagnosis {
 protected:
  void SetUp() override { REQUIRE_POCL(); }

  Outcome run_exported(const capsule::Capsule& capsule) {
    EXPECT_TRUE(succeeded(run(bulkhead_command({"export", save(capsule), "out"}))));
    return run({"sh", "-c",
                "cd out && cc -std=c99 -Wall -Wextra -Werror reproduce.c -o reproduce -lOpenCL && exec "
                "./reproduce"});
  }

  capsule::Capsule wild_write() {
    return capsule_of("kernel void put(global int* out, int n) { out[(long)n << 20] = 1; }", "put",
                      "1/1 buffer:64 int:1000000000");
  }
};

TEST_F(Replay, FailsUntilTheSourceIsFixed) {
  const std::string capsule = save(wild_write());
  const auto with_source = [&](const std::string& source) {
    return run(bulkhead_command({"replay", capsule, "--source", write_file(path("fixed.cl"), source)}));
  };
  const Outcome unfixed = run(bulkhead_command({"replay", capsule}));
  EXPECT_TRUE(exited_with(1, unfixed));
  EXPECT_THAT(unfixed.out, HasSubstr("SIGSEGV"));
  const Outcome misspelt = with_source("kernel void put(global int* out, int n) { uot[0] = n; }");
  EXPECT_TRUE(exited_with(1, misspelt));
  EXPECT_THAT(misspelt.out, HasSubstr("'uot'"));
  EXPECT_TRUE(succeeded(with_source("kernel void put(global int* out, int n) { out[0] = n; }")));
}

TEST_F(Replay, RunsOnAnotherDeviceOnlyIfOneIsSelected) {
  capsule::Capsule capsule = capsule_of("kernel void idle() {}", "idle", "1/1");
  capsule.device = {"NVIDIA CUDA", "A GPU elsewhere", "1"};
  capsule.program.recipe.steps[0].options = "-cl-nv-verbose";
  EXPECT_THAT(run(bulkhead_command({"replay", save(capsule)})).err, HasSubstr("--select"));
  EXPECT_TRUE(succeeded(run(bulkhead_command({"replay", save(capsule), "--select", "cpu"}))));
}

TEST_F(Replay, StopsAnEndlessLaunch) {
  const auto capsule =
      capsule_of("kernel void spin(volatile global int* flag) { while (!*flag); }", "spin", "1/1 buffer:4");
  const Outcome outcome = run(bulkhead_command({"replay", save(capsule), "--timeout", "200ms"}));
  EXPECT_TRUE(exited_with(1, outcome));
  EXPECT_THAT(outcome.out, HasSubstr("the launch had not finished"));
}

TEST_F(Replay, TheExportedProgramCrashesByItself) { EXPECT_EQ(run_exported(wild_write()).signal, SIGSEGV); }

TEST_F(Replay, TheExportedProgramComputesTheSameWithEveryKindOfArgument) {
  capsule::Capsule capsule = capsule_of(R"(
      #include "twice.h"
      kernel void every(global int* whole, global int* part, local int* tile, global int* none, int n,
                      read_only image2d_t image, sampler_t sampler) {
        *tile = twice(n) + (none == 0) + read_imagei(image, sampler, (int2)(5, 0)).x;
        part[get_global_id(0)] = *tile;
        printf("result %d\n", whole[32 + 3]);
      })",
                                        "every", "1/1+3 buffer:256=1 same:0 local:4 null int:20");
  capsule.what = "*/ \"?\?/\n%s\\";
  capsule.program = capsule::Program::of({source_unit(capsule.program.recipe.text, "", {"lib"}),
                                          source_unit("int twice(int n) { return 2 * n; }")},
                                         "", {{"lib/twice.h", "int twice(int);"}});
  std::vector<state::Argument>& given = capsule.launch->arguments;
  given[1] = memory_argument(add_part(capsule, given[0].object, 128, 64));
  given.push_back(memory_argument(capsule.add(
      state::ImageRecord{{}, {}, CL_MEM_READ_ONLY, CL_RGBA, CL_SIGNED_INT8, CL_MEM_OBJECT_IMAGE2D, {2, 1}},
      state::Blob::of("aaaadddd"))));
  given.push_back(add_sampler(capsule, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST));

  const Outcome replayed = run(bulkhead_command({"replay", save(capsule)}));
  ASSERT_TRUE(succeeded(replayed));
  const Outcome exported = run_exported(capsule);
  ASSERT_TRUE(succeeded(exported));
  EXPECT_THAT(replayed.out, HasSubstr("result 141"));
  EXPECT_THAT(exported.out, AllOf(HasSubstr("result 141"), HasSubstr(capsule.what),
                                  HasSubstr(replayed.out.substr(replayed.out.find("buffer 0: checksum")))));
  EXPECT_THAT(read_file(path("out/reproduce.c")), Not(HasSubstr("ulkhead")));
}

}  // namespace
}  // namespace bulkhead::test
