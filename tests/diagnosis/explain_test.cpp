#include "capsule/gather.h"
#include "diagnosis/corpus.h"
#include "support/build_inputs.h"

namespace bulkhead::test {
namespace {

constexpr const char* kFill =
    "kernel void fill(global int* out, int n) {\n"
    "\tout[get_global_id(0)] = n;  // \x1b[2J\n"
    "}\n";

class Explain : public Diagnosis {
 protected:
  void SetUp() override { REQUIRE_POCL(); }

  void fail_at_launch(const std::string& how) {
    use_test_driver({{"TEST_DRIVER_FAIL", how}, {"TEST_DRIVER_FAIL_AT", "kernel:fill"}});
  }

  capsule::Capsule correct_fill() { return capsule_of(kFill, "fill", "128/64 buffer:512 int:128"); }
};

TEST_F(Explain, ShowsTheLineInPlace) {
  const Outcome outcome =
      run(bulkhead_command({"explain", save(capsule_of(kFill, "fill", "128/64 buffer:400 int:100"))}));
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(
      outcome.out,
      AllOf(
          HasSubstr("kernel-bug: in kernel 'fill', work-item 100 writes index 100 of 'out', which holds 100"),
          HasSubstr(">    2 |  out[get_global_id(0)] = n;"), HasSubstr("if (get_global_id(0) < n)"),
          Not(HasSubstr("\x1b"))));
  EXPECT_THAT(outcome.err, HasSubstr("of 2m] checking every access"));
  EXPECT_THAT(reports(), IsEmpty());
  EXPECT_TRUE(std::filesystem::is_empty(path("tmp")));
}

TEST_F(Explain, FollowsALineDirectiveInAHeaderOfALinkedProgram) {
  write_file(path("lib/put.h"), "#line 500 \"other.c\"\nvoid put(global int* to) {\n  to[9] = 1;\n}\n");
  capsule::Capsule capsule = capsule_of("-", "start", "1/1 buffer:16");
  capsule.program = capsule::gather_program(
      {.origin = state::Recipe::Origin::kLink,
       .inputs = {{.text = "void put(global int*);\nkernel void start(global int* out) { put(out); }",
                   .steps = {{.options = "-cl-nv-verbose"}}},
                  {.text = "#include <put.h>",
                   .steps = {{.options = "-I lib"}},
                   .record = {.inputs = {inputs_of("#include <put.h>", "-I lib", path())}}}},
       .steps = {{state::BuildStep::Action::kLink}}},
      0);
  std::filesystem::remove_all(path("lib"));
  const Report verdict = explain(capsule);
  EXPECT_EQ(verdict["file"], "other.c") << verdict;
  EXPECT_EQ(verdict["line"], "501");
  EXPECT_EQ(verdict["source"], "  to[9] = 1;");
}

TEST_F(Explain, FollowsALineDirectiveForARaceToo) {
  const Report verdict =
      explain(capsule_of("#line 70 \"made.py\"\nkernel void k(global int* out) {\n*out = get_global_id(0); }",
                         "k", "8/4 buffer:4"));
  EXPECT_EQ(verdict["defect"] + ' ' + verdict["file"] + ':' + verdict["line"], "race made.py:71") << verdict;
}

TEST_F(Explain, FindsABugInTheMiddleOfAHugeLaunchAndNamesTheGivenFile) {
  write_file(path("mine.cl"),
             "\nkernel void k(global int* out) { if (get_global_id(0) == 33554433) out[0] = out[1]; }");
  const Path file = save(capsule_of("kernel void k(global int* out) {}", "k", "67108864/64 buffer:4"));
  const Report verdict =
      Report::parse(run(bulkhead_command({"explain", "--json", "--source", "mine.cl", file})).out);
  EXPECT_EQ(verdict["file"] + ':' + verdict["line"] + ' ' + verdict["work_item/0"], "mine.cl:2 33554433")
      << verdict;
}

TEST_F(Explain, BlamesNoDriverForAKernelThatExhaustsItsMemory) {
  REQUIRE_POCL();
  const Report on_stack =
      explain(capsule_of("kernel void k(global int* o) { int big[8000000]; for (int i = 0; i < 8000000; i += "
                         "1000) big[i] = i; o[1] = big[o[0] * 1000]; }",
                         "k", "1/1 buffer:8"));
  EXPECT_EQ(on_stack["verdict"], "kernel-bug") << on_stack;
  EXPECT_THAT(on_stack["hint"], HasSubstr("30.5 MiB of private variables"));
  const Report in_group =
      explain(capsule_of("kernel void k(global int* o, local int* t) { t[o[0]] = 1; o[1] = t[0]; }", "k",
                         "1/1 buffer:8 local:1000000000"));
  EXPECT_THAT(in_group["summary"], HasSubstr("of local memory, and the device has")) << in_group;
}

TEST_F(Explain, FindsABugAtTheEndOfAHugeLaunchFromAnotherMachine) {
  capsule::Capsule capsule = capsule_of(
      "kernel void last(global int* out) { if (get_global_id(0) == get_global_size(0) - 1) out[1] = 1; }",
      "last", "67108864/64 buffer:4");
  capsule.device.name = "A GPU elsewhere";
  const Report verdict = explain(capsule);
  EXPECT_EQ(verdict["work_item/0"], "67108863") << verdict;
  EXPECT_THAT(verdict["not_checked/0"], HasSubstr("A GPU elsewhere"));
}

TEST_F(Explain, APartialCheckClearsNothing) {
  fail_at_launch("crash");
  const Report verdict = explain(
      capsule_of("kernel void fill(global int* out) { if (get_global_id(0) == 4000000000) out[1] = 1; }",
                 "fill", "4294967296/64 buffer:4"),
      {"--time-budget", "3s"});
  EXPECT_EQ(verdict["verdict"], "inconclusive") << verdict;
  EXPECT_NE(verdict["not_checked/0"], "");
}

TEST_F(Explain, SaysWhatOclgrindWouldAdd) {
  fail_at_launch("crash");
  const capsule::Capsule capsule = correct_fill();
  environment()["PATH"] = path("nothing");
  const Report verdict = explain(capsule);
  EXPECT_EQ(verdict["verdict"], "inconclusive") << verdict;
  EXPECT_THAT(verdict["not_checked/1"], HasSubstr("installing Oclgrind"));
}

TEST_F(Explain, FindsAnUnsetValueThatIsOnlyStored) {
  const Report verdict = explain(capsule_of(R"(kernel void k(global float* in, global float* out) {
    local float tile[17]; int i = get_local_id(0);
    tile[i] = in[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tile[i] + tile[i + 1]; })",
                                            "k", "16/16 buffer:64 buffer:64"));
  EXPECT_EQ(verdict["verdict"] + ' ' + verdict["defect"] + ' ' + verdict["line"],
            "kernel-bug uninitialized 5")
      << verdict;
  EXPECT_EQ(verdict["summary"], "work-item 15 stores a value that was never set, in 'out'");
}

TEST_F(Explain, AnUnsetLaneIsOnlyASuspect) {
  const Report verdict =
      explain(capsule_of("kernel void k(global float* out) { float4 v; v.x = out[0]; vstore4(v, 0, out); }",
                         "k", "1/1 buffer:16"));
  EXPECT_EQ(verdict["verdict"], "not-reproducible") << verdict;
  EXPECT_EQ(verdict["suspect/defect"], "uninitialized");
}

TEST_F(Explain, ClaimsNoMoreThanItLookedFor) {
  const Path file =
      save(capsule_of("typedef struct { int set, unset; } Pair;\nkernel void k(global Pair* out) { Pair p; "
                      "p.set = 1; *out = p; }",
                      "k", "1/1 buffer:8"));
  EXPECT_THAT(
      run(bulkhead_command({"explain", file})).out,
      AllOf(HasSubstr("with bounds checks: no access is out of bounds or misaligned"),
            HasSubstr("private values in all work-groups, except in structures that are copied whole")));
}

TEST_F(Explain, SaysThatTheDeviceDidNotFinishItsCheck) {
  fail_at_launch("crash");
  EXPECT_THAT(explain(correct_fill())["not_checked/0"], AllOf(HasSubstr("bounds on "), HasSubstr("failed")));
}

TEST_F(Explain, ACorrectLaunchIsNotReproducible) {
  const Report verdict = explain(correct_fill());
  EXPECT_EQ(verdict["verdict"], "not-reproducible") << verdict;
}

TEST_F(Explain, ALaunchThatOutlastsItsLimitIsTooSlow) {
  capsule::Capsule capsule = correct_fill();
  capsule.reason = capsule::Reason::kTimeout;
  capsule.time_limit = std::chrono::milliseconds(0);
  const Report verdict = explain(capsule);
  EXPECT_EQ(verdict["verdict"], "too-slow") << verdict;
}

TEST_F(Explain, ACompilerCrashIsTheDriversBug) {
  const Report verdict = explain(capsule_of("#pragma clang __debug crash\n"));
  EXPECT_EQ(verdict["verdict"], "driver-bug") << verdict;
  EXPECT_THAT(verdict["summary"], HasSubstr("compiler"));
}

TEST_F(Explain, RefusesBadInputInOneLine) {
  const std::string whole = read_file(save(correct_fill()));
  write_file(path("cut.capsule"), whole.substr(0, whole.size() / 2));
  for (const auto& [arguments, cause] : std::vector<std::pair<Command, std::string>>{
           {{"explain"}, "holds no capsule"},
           {{"explain", "cut.capsule"}, "truncated"},
           {{"explain", "a.capsule", "--time-budget", "soon"}, "--time-budget cannot be 'soon'"},
           {{"replay", "a.capsule", "--source", "absent.cl"}, "absent.cl"},
           {{"export", "a.capsule", "."}, "new or empty folder"}}) {
    const Outcome outcome = run(bulkhead_command(arguments));
    EXPECT_TRUE(exited_with(2, outcome));
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
  }
}

}  // namespace
}  // namespace bulkhead::test
