// --check=bounds with every way of making a program, and of giving a kernel its memory.

#include <iostream>

#include "bounds_rig.h"

namespace bulkhead::test {
namespace {

using BoundsBuilds = BoundsFixture;

const std::string kOverrun = kernel_with("k", "out[g + 9] = 1;");

PROGRAM(builds_and_runs) {
  const BoundsRig rig;
  const cl::Program program = cl::build(rig.context, arguments.at(0), arguments.at(1));
  for (std::size_t name = 2; name < arguments.size(); ++name) std::cout << rig.run(program, arguments[name]);
}

TEST_F(BoundsBuilds, ReportsNameHeadersAndFollowLineDirectives) {
  std::filesystem::create_directory(path("headers"));
  write_file(path("headers/help.h"), "\nint help(global int* p) {\n  return p[FAR];\n}\n");
  const std::string source = "#define NAME \"help.h\"\n#include NAME\n#line 40 \"model.py\"\n\n" +
                             kernel_with("k", "out[g + 9] = help(in);");
  EXPECT_TRUE(succeeded(run_checked(builds_and_runs({source, "-I headers -D FAR=99", "k"}))));
  ASSERT_THAT(reports(), SizeIs(2));
  const auto place = [](const Report& report) { return report["file"] + ':' + report["line"]; };
  EXPECT_EQ(place(reports()[1]), "model.py:41");
  EXPECT_EQ(place(reports()[0]), "headers/help.h:3");
  EXPECT_EQ(reports()[0]["source"], "  return p[FAR];");
  EXPECT_EQ(reports()[0]["column"], "10");
}

TEST_F(BoundsBuilds, TheDriversOwnMacrosChooseTheCode) {
  const std::string source = R"(
#if defined(__NV_CL_C_VERSION) || defined(POCL_DEVICE_ADDRESS_BITS)
#  if __OPENCL_VERSION__ >= 120 && defined(FLT_MAX) && !defined(NOBODYS_MACRO)
#    define VALUE 7
#  endif
#endif
#ifndef VALUE
#  define VALUE 8
#endif
)" + kernel_with("k", "out[g] = VALUE;");
  const Outcome outcome = run_checked(builds_and_runs({source, "", "k"}));
  EXPECT_EQ(outcome.out, run(builds_and_runs({source, "", "k"})).out);
  EXPECT_THAT(outcome.out, HasSubstr("{ 7, 7"));
  EXPECT_EQ(outcome.err, "bulkhead: checked 1 kernel in full\n");
}

TEST_F(BoundsBuilds, TheDriversCompilerAnswersTestsOfTheCompiler) {
  std::string body = "\n#define CONVENTION ms_abi\n#define BOTH(a, b) (a + 2 * b)\n";
  int item = 0;
  for (const char* condition :
       {"__has_builtin(__builtin_ia32_pause)", "__has_builtin(__builtin_nobodys)",
        "__has_attribute(CONVENTION)", "defined(__has_embed)", "defined __has_builtin",
        "__has_warning(\"-Wunsafe-buffer-usage\")", "__is_target_arch(spir64)",
        "BOTH(__has_builtin(__builtin_nobodys), __has_builtin(__builtin_clz)) == 2", "HAS_OWN_FALLBACK"})
    body += "#if " + std::string(condition) + "\nout[" + std::to_string(item++) + "] = 1;\n#endif\n";
  const std::string source = R"(
#ifndef __has_constexpr_builtin
#  define __has_constexpr_builtin(name) 7
#endif
#define HAS_OWN_FALLBACK (__has_constexpr_builtin(__builtin_clz) == 7)
)" + kernel_with("k", body + "out[15] = __has_builtin(__builtin_ia32_pause);");
  const Outcome outcome = run_checked(builds_and_runs({source, "", "k"}));
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(outcome.out, run(builds_and_runs({source, "", "k"})).out);
  EXPECT_EQ(outcome.err, "bulkhead: checked 1 kernel in full\n");
}

// PoCL compiles in its cache's folder, so only PoCL finds a header there.
TEST_F(BoundsBuilds, ATestForTheDriversOwnHeaderKeepsItsAnswer) {
  environment()["POCL_CACHE_DIR"] = path("pocl");
  write_file(path("pocl/private.h"), "");
  const auto with_test_for = [](const std::string& name) {
    return builds_and_runs(
        {kernel_with("k", "out[g] = 8;\n#if __has_include(" + name + ")\nout[g] = 7;\n#endif\n"), "", "k"});
  };
  const Outcome found = run_checked(with_test_for("\"private.h\""));
  EXPECT_THAT(found.out, HasSubstr("{ 7, 7"));
  EXPECT_THAT(found.err, HasSubstr("only the driver has the file 'private.h'"));
  const Outcome missed = run_checked(with_test_for("<private.h>"));
  EXPECT_THAT(missed.out, HasSubstr("{ 8, 8"));
  EXPECT_EQ(missed.err, "bulkhead: checked 1 kernel in full\n");
}

TEST_F(BoundsBuilds, TheDriversOwnHeaderKeepsItsAnswerUnderARelativePath) {
  environment()["POCL_CACHE_DIR"] = "pocl";
  write_file(path("pocl/private.h"), "");
  const Outcome outcome = run_checked(builds_and_runs(
      {kernel_with("k", "out[g] = 8;\n#if __has_include(\"private.h\")\nout[g] = 7;\n#endif\n"), "", "k"}));
  EXPECT_THAT(outcome.out, HasSubstr("{ 7, 7"));
  EXPECT_THAT(outcome.err, HasSubstr("only the driver has the file 'private.h'"));
}

TEST_F(BoundsBuilds, AssemblyPassesThrough) {
  const std::string source = R"(
ulong same(ulong value) {
#ifdef __NV_CL_C_VERSION
  asm("mov.b64 %0, %1;" : "=l"(value) : "l"(value));
#elif defined(__x86_64__)
  __asm__("" : "+a"(value));
#endif
  return value;
}
)" + kernel_with("k", "out[same(g + 9)] = 1;");
  run_checked(builds_and_runs({source, "", "k"}));
  EXPECT_THAT(report_kinds(), ElementsAre("bad-access"));
}

PROGRAM(compiles_and_links) {
  const BoundsRig rig;
  const cl::Program header = cl::make_program(rig.context, "int help(global int* p, int i);");
  const cl::Program first = cl::make_program(
      rig.context, "#include \"help.h\"\n" + kernel_with("k", "out[g] = help(in + 2, g + 7);"));
  const cl::Program second =
      cl::make_program(rig.context, "\n\nint help(global int* p, int i) { return p[i]; }");
  const std::array<cl_program, 3> all{first, second, header};
  const char* name = "help.h";
  ASSERT_EQ(clCompileProgram(first, 0, nullptr, "", 1, &all[2], &name, nullptr, nullptr), CL_SUCCESS);
  ASSERT_EQ(clCompileProgram(second, 0, nullptr, "", 0, nullptr, nullptr, nullptr, nullptr), CL_SUCCESS);
  rig.run(
      cl::Program(cl::create(clLinkProgram, rig.context, 0, nullptr, "", 2, all.data(), nullptr, nullptr)),
      "k");
}

TEST_F(BoundsBuilds, PointersAreFollowedAcrossLinkedUnits) {
  EXPECT_TRUE(succeeded(run_checked(compiles_and_links())));
  ASSERT_THAT(reports(), SizeIs(1));
  EXPECT_EQ(reports()[0]["file"] + ':' + reports()[0]["line"] + ' ' + reports()[0]["argument"],
            "kernel-2.cl:3 in");
}

// It builds from source only if it has no binary yet.
PROGRAM(has_its_own_cache) {
  const BoundsRig rig;
  std::string binary = read_file("own.bin");
  if (binary.empty()) {
    const cl::Program program = cl::build(rig.context, kOverrun);
    binary.resize(cl::info<std::size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES));
    char* start = binary.data();
    cl::check(
        clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof start, static_cast<void*>(&start), nullptr),
        "asking");
    EXPECT_THAT(binary, Not(HasSubstr("__bh")));
    write_file("own.bin", binary);
    return;
  }
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const std::size_t size = binary.size();
  const cl::Program loaded(
      cl::create(clCreateProgramWithBinary, rig.context, 1, &rig.device, &size, &bytes, nullptr));
  cl::check(clBuildProgram(loaded, 0, nullptr, nullptr, nullptr, nullptr), "building");
  rig.run(loaded, "k");
  rig.run(loaded, "k");
}

TEST_F(BoundsBuilds, ABinaryThatWasBuiltUnderBulkheadIsChecked) {
  EXPECT_TRUE(succeeded(run_protected(has_its_own_cache())));
  EXPECT_TRUE(succeeded(run_checked(has_its_own_cache())));
  EXPECT_THAT(report_kinds(), ElementsAre("bad-access"));
}

TEST_F(BoundsBuilds, AForeignBinaryRunsWithGuardZonesAndOneLineSaysSo) {
  EXPECT_TRUE(succeeded(run(has_its_own_cache())));
  const Outcome outcome = run_checked(has_its_own_cache());
  EXPECT_EQ(count_of("1 not at all. 'k': its program came as a binary", outcome.err), 1);
  EXPECT_THAT(report_kinds(), ElementsAre("overflow"));
}

TEST_F(BoundsBuilds, SourceThatCannotBeRewrittenRunsWithGuardZones) {
  const std::string source = "kernel void inner(global int* p) { local int x; x = 1; p[16] = x; }\n" +
                             kernel_with("k", "inner(out);");
  REQUIRE_POCL();
  EXPECT_THAT(run_checked(builds_and_runs({source, "", "k"})).err, HasSubstr("'inner' has local variables"));
  EXPECT_THAT(report_kinds(), ElementsAre("overflow"));
}

TEST_F(BoundsBuilds, APatternNarrowsTheChecksAndImpliesThem) {
  const std::string source =
      kernel_with("blur_x", "out[g] = in[16];") + kernel_with("sum", "out[g] = in[17];");
  const Outcome outcome =
      run_protected(builds_and_runs({source, "", "blur_x", "sum"}), {"--check-kernels", "none,blur*"});
  EXPECT_THAT(outcome.err, HasSubstr("'sum': --check-kernels leaves it out"));
  ASSERT_THAT(reports(), SizeIs(1));
  EXPECT_EQ(reports()[0]["kernel"], "blur_x");
}

PROGRAM(asks_about_its_kernel) {
  const BoundsRig rig;
  const cl::Program program = cl::build(rig.context, kOverrun, "-cl-kernel-arg-info -Werror");
  const cl::Kernel kernel = cl::make_kernel(program, "k");
  std::cout << cl::info<cl_uint>(clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS)
            << cl::set_argument(kernel, 4, 0)
            << cl::info<std::string>(clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES)
            << cl::info<std::string>(clGetProgramInfo, program, CL_PROGRAM_SOURCE)
            << count_of("__bh", cl::build_log(program, rig.device)) << cl::launch(rig.queue, kernel, 1);
}

TEST_F(BoundsBuilds, NoQueryShowsTheChecks) {
  EXPECT_EQ(run_checked(asks_about_its_kernel()).out, run(asks_about_its_kernel()).out);
}

TEST_F(BoundsBuilds, ASecondRunNeedsNoClang) {
  const Command program = builds_and_runs({kOverrun, "", "k"});
  EXPECT_THAT(run_checked(program).err, HasSubstr("bad-access"));
  const std::filesystem::path copy = path("copy");
  std::filesystem::create_directories(copy / "lib");
  std::filesystem::copy(built("bin"), copy / "bin");
  std::filesystem::copy(built("lib/bulkhead"), copy / "lib/bulkhead",
                        std::filesystem::copy_options::recursive);
  // A front end of the same size and age, which cannot run.
  const Path front_end = copy / "lib/bulkhead/bulkhead-frontend";
  std::filesystem::last_write_time(front_end,
                                   std::filesystem::last_write_time(built("lib/bulkhead/bulkhead-frontend")));
  std::filesystem::permissions(front_end, std::filesystem::perms::owner_read);
  const Command from_copy{copy / "bin/bulkhead", "run", "--check=bounds", "--no-capsules"};
  EXPECT_THAT(run(joined(joined(from_copy, {"--"}), program)).err, HasSubstr("bad-access"));
  EXPECT_THAT(run(joined(joined(from_copy, {"--no-cache", "--"}), program)).err, HasSubstr("1 not at all"));
}

PROGRAM(passes_parts_and_null) {
  const BoundsRig rig;
  const cl::Memory whole = cl::make_buffer(rig.context, 65536);
  const cl_buffer_region region{4096, 28};
  const cl::Memory part(cl::create(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region));
  const cl::Kernel kernel = cl::make_kernel(
      cl::build(rig.context,
                "kernel void k(global int* part, global int* none) {\npart[get_global_id(0)] =\nnone[0]; }"),
      "k");
  ASSERT_EQ(cl::set_arguments(kernel, part) | clSetKernelArg(kernel, 1, sizeof(cl_mem), nullptr), CL_SUCCESS);
  rig.launch(kernel);
}

TEST_F(BoundsBuilds, ASubBufferHasItsOwnBoundsAndANullBufferNone) {
  EXPECT_THAT(run_checked(passes_parts_and_null()).err,
              AllOf(HasSubstr("work-item 7 writes index 7 of 'part', which holds 7 elements"),
                    HasSubstr("through 'none', which is null")));
}

PROGRAM(passes_svm) {
  const BoundsRig rig;
  auto* const direct = static_cast<cl_int*>(clSVMAlloc(rig.context, CL_MEM_READ_WRITE, 64, 0));
  void* const indirect = clSVMAlloc(rig.context, CL_MEM_READ_WRITE, 32, 0);
  const cl::Kernel kernel =
      cl::make_kernel(cl::build(rig.context, R"(kernel void k(global int* middle, ulong address) {
    int g = get_global_id(0);
    middle[g - 8] = 1;
    middle[g + 1] = 2;
    ((global int*)address)[g] = 3;
    ((global int*)address)[g + (1 << 24)] = 4;
  })"),
                      "k");
  ASSERT_EQ(clSetKernelArgSVMPointer(kernel, 0, direct + 8) | cl::set_argument(kernel, 1, indirect),
            CL_SUCCESS);
  ASSERT_EQ(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof indirect,
                                static_cast<const void*>(&indirect)),
            CL_SUCCESS);
  rig.launch(kernel);
}

TEST_F(BoundsBuilds, SvmIsCheckedAgainstItsAllocation) {
  EXPECT_TRUE(succeeded(run_checked(passes_svm())));
  ASSERT_THAT(reports(), SizeIs(2));
  EXPECT_EQ(reports()[0]["line"] + ' ' + reports()[0]["index"], "4 16");
  EXPECT_EQ(reports()[1]["line"], "6");
}

TEST_F(BoundsBuilds, KernelsKeepSharingTheirProgramsVariables) {
  const std::string source = "global int total = 0;\n" + kernel_with("add", "atomic_inc(&total);") +
                             kernel_with("show", "out[g] = total;");
  const Outcome outcome =
      run_checked(builds_and_runs({source, "-cl-std=CL2.0", "add", "show"}), {"--check-kernels", "add"});
  EXPECT_EQ(outcome.out, run(builds_and_runs({source, "-cl-std=CL2.0", "add", "show"})).out);
  EXPECT_THAT(outcome.err, HasSubstr("checked 2 kernels in full\n"));
}

}  // namespace
}  // namespace bulkhead::test
