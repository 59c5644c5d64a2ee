// Finding drivers, when some of them or our own worker are broken.

#include <iostream>

#include "support/black_box.h"
#include "support/common_programs.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

class Discovery : public PoclBlackBox {
 protected:
  // A copy of the test driver with settings of its own.
  std::string driver_copy(const std::string& name, const std::string& settings) {
    std::filesystem::copy_file(built("tests/libtest-driver.so"), path(name));
    write_file(path(name + ".settings"), settings);
    return path(name);
  }

  // `bulkhead run` from a copy of the build tree.
  Command from_a_copy(const Command& program) {
    std::filesystem::create_directories(path("copy/bin"));
    std::filesystem::create_directories(path("copy/lib"));
    std::filesystem::copy(built("bin/bulkhead"), path("copy/bin"));
    std::filesystem::copy(built("lib/bulkhead"), path("copy/lib/bulkhead"),
                          std::filesystem::copy_options::recursive);
    Command command = under_bulkhead(program);
    command[0] = path("copy/bin/bulkhead");
    return command;
  }

  Path copied_worker() const { return path("copy/lib/bulkhead/bulkhead-worker"); }
};

PROGRAM(lists_devices) {
  for (cl_device_id device : cl::devices()) {
    const auto platform = cl::info<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
    std::cout << cl::info<std::string>(clGetPlatformInfo, platform, CL_PLATFORM_NAME) << " / "
              << cl::info<std::string>(clGetDeviceInfo, device, CL_DEVICE_VENDOR) << " / "
              << cl::info<std::string>(clGetDeviceInfo, device, CL_DEVICE_NAME) << '\n';
  }
}

TEST_F(Discovery, DevicesKeepTheirNamesAndOrder) {
  environment()["POCL_DEVICES"] = "pthread basic";
  const Outcome direct = run(lists_devices());
  ASSERT_EQ(count_of("\n", direct.out), 2U) << direct;
  EXPECT_EQ(run_protected(lists_devices()).out, direct.out);
}

PROGRAM(looks_at_its_own_libraries) {
  do_healthy_work();
  EXPECT_THAT(read_file("/proc/self/maps"), AllOf(HasSubstr("libbulkhead"), Not(HasSubstr("libpocl"))));
}

TEST_F(Discovery, TheProgramLoadsNoVendorCode) {
  EXPECT_TRUE(succeeded(run_protected(looks_at_its_own_libraries())));
}

TEST_F(Discovery, EachBadDriverIsNamedOnceAndSkipped) {
  const std::vector<std::string> bad{
      path("libmissing.so"),
      write_file(path("libtext.so"), "not a library"),
      "libm.so.6",
      driver_copy("libcrashes.so", "FAIL=crash\nFAIL_AT=load\n"),
      driver_copy("libexits.so", "FAIL=exit\nFAIL_AT=load\n"),
      driver_copy("libcrashes-later.so", "FAIL=crash\nFAIL_AT=clGetDeviceIDs\n")};
  std::vector<std::string> all = bad;
  all.push_back(real_driver());
  use_drivers(all);
  const Outcome outcome = run_protected(healthy());
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(count_of("bulkhead: ", outcome.err), bad.size()) << outcome;
  for (const std::string& driver : bad) EXPECT_THAT(outcome.err, HasSubstr(driver));
}

TEST_F(Discovery, ADriverThatHangsIsSkippedAtTheDeadline) {
  use_drivers({driver_copy("libhangs.so", "FAIL=hang\nFAIL_AT=load\n"), real_driver()});
  const Outcome outcome = run_protected(healthy(), {"--probe-timeout", "3s"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("libhangs.so"), HasSubstr("--probe-timeout")));
}

TEST_F(Discovery, ProbesRunInParallelAndEndWithTheProgram) {
  const std::string hang = "FAIL=hang\nFAIL_AT=load\nLOG=" + path("calls").string();
  use_drivers({driver_copy("liba.so", hang), driver_copy("libb.so", hang), driver_copy("libc.so", hang)});
  Process program = start(under_bulkhead(lists_devices(), {"--probe-timeout", "1h"}));
  ASSERT_TRUE(eventually([&] { return count_of("load", read_file(path("calls"))) == 3; }));
  const std::vector<pid_t> probes = workers(program.pid());
  EXPECT_THAT(probes, SizeIs(3));
  kill(program.pid(), SIGTERM);
  EXPECT_TRUE(all_end(probes));
}

TEST_F(Discovery, TheDriverFlagReplacesTheLoadersList) {
  REQUIRE_NO_POSE();
  const Outcome outcome = run_protected(lists_devices(), {"--driver", driver_copy("libgpu.so", "GPU=1\n")});
  EXPECT_THAT(outcome.out, HasSubstr("Test GPU"));
  EXPECT_EQ(count_of("\n", outcome.out), 1U) << outcome;
}

TEST_F(Discovery, NoDriverAtAllIsOneLine) {
  use_drivers({});
  const Outcome outcome = run_protected(lists_devices());
  EXPECT_EQ(outcome.out, "");
  EXPECT_EQ(count_of("\n", outcome.err), 1U) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("--driver"));
}

TEST_F(Discovery, ACopiedTreeUsesItsOwnWorker) {
  Process program = start(from_a_copy(healthy_until_told()));
  program.await("ready");
  EXPECT_EQ(std::filesystem::read_symlink("/proc/" + std::to_string(workers(program.pid()).at(0)) + "/exe"),
            copied_worker());
  EXPECT_TRUE(succeeded(program.wait()));
}

TEST_F(Discovery, AWorkerFromAnotherVersionIsOneLine) {
  const Command command = from_a_copy(lists_devices());
  write_file(copied_worker(), "#!/bin/sh\nexit 0\n");
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.signal, 0);
  EXPECT_EQ(outcome.out, "");
  EXPECT_EQ(count_of("\n", outcome.err), 1U) << outcome;
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("bulkhead-worker"), HasSubstr("version")));
}

TEST_F(Discovery, AMissingWorkerIsOneLine) {
  const Command command = from_a_copy(lists_devices());
  std::filesystem::remove(copied_worker());
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.signal, 0);
  EXPECT_EQ(count_of("\n", outcome.err), 1U) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr(copied_worker().string()));
}

}  // namespace
}  // namespace bulkhead::test
