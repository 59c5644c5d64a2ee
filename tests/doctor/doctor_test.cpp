#include <fcntl.h>
#include <sys/file.h>

#include <set>

#include "support/black_box.h"
#include "support/common_programs.h"

namespace bulkhead::test {
namespace {

namespace fs = std::filesystem;

class Doctor : public BlackBox {
 protected:
  Doctor() {
    environment()["OPENCL_VENDOR_PATH"] = write_file(path("system/pocl.icd"), "libpocl.so.2\n").parent_path();
    environment()["BULKHEAD_DRIVER_LOCK"] = path("vendor.lock");
  }

  void examine(const Command& flags = {}, const Command& prefix = {}) {
    outcome_ = run(joined(prefix, bulkhead_command(joined({"doctor", "--json"}, flags))));
    ASSERT_THAT(outcome_.out, Not(IsEmpty())) << outcome_;
    json_ = Report::parse(outcome_.out);
    EXPECT_TRUE(exited_with(json_["problems"] == "0" ? 0 : 1, outcome_));
  }

  // Each as "STATUS SUBJECT WHAT | CURE".
  std::vector<std::string> found(const std::string& check) const {
    std::vector<std::string> lines;
    for (int index = 0;; ++index) {
      const auto field = [&](const char* key) {
        return json_["findings/" + std::to_string(index) + '/' + key];
      };
      if (field("check").empty()) return lines;
      EXPECT_EQ(field("cure").empty(), field("status") == "ok");
      if (field("check") == check)
        lines.push_back(field("status") + ' ' + field("subject") + ' ' + field("what") + " | " +
                        field("cure"));
    }
  }

  static auto line(const std::string& status, const std::string& part, const std::string& other_part = "") {
    return AllOf(::testing::StartsWith(status + ' '), HasSubstr(part), HasSubstr(other_part));
  }

  std::set<Path> files() const {
    std::set<Path> all;
    for (const auto& entry : fs::recursive_directory_iterator(path())) {
      if (!entry.path().filename().string().starts_with("process-")) all.insert(entry.path());
    }
    return all;
  }

  void use_nvml(const std::string& mode_and_user) {
    use_test_driver({{"TEST_DRIVER_GPU", "1"}});
    environment()["LD_LIBRARY_PATH"] = built("tests/nvml");
    environment()["STAND_IN_NVML"] = write_file(path("nvml"), mode_and_user);
  }

  Outcome outcome_;
  Report json_;
};

class PoclDoctor : public Doctor {
  void SetUp() override { REQUIRE_POCL(); }
};

TEST_F(Doctor, AHealthyNodePassesAndIsLeftAsItWas) {
  environment()["HOME"] = path("home");
  environment()["POCL_CACHE_DIR"] = path("pocl");
  environment()["BULKHEAD_LEASE_DIR"] = path("new-leases");
  const std::set<Path> before = files();
  examine();
  EXPECT_TRUE(succeeded(outcome_));
  EXPECT_THAT(found("loader"), ElementsAre(line("ok", "libOpenCL", "loads Bulkhead")));
  EXPECT_THAT(found("driver"), Contains(line("ok", real_driver(), "offers")));
  EXPECT_THAT(found("device"), AllOf(Not(IsEmpty()), Each(line("ok", "right results"))));
  EXPECT_THAT(found("lease-folder"), ElementsAre(line("ok", "new-leases")));
  EXPECT_EQ(files(), before);
}

TEST_F(PoclDoctor, NamesEachBadDriverWithItsFile) {
  const auto copy_that = [&](const std::string& failure) {
    const Path copy = path("lib" + failure + ".so");
    fs::copy_file(built("tests/libtest-driver.so"), copy);
    write_file(copy.string() + ".settings", "FAIL=" + failure + "\nFAIL_AT=load\n");
    return copy.string();
  };
  use_test_driver();
  use_drivers({"libgone.so", copy_that("crash"), copy_that("hang"), "libm.so.6", ""});
  examine({"--probe-timeout", "2s"});
  EXPECT_THAT(
      found("driver"),
      ::testing::IsSupersetOf(
          {line("problem", "libgone.so is missing", "0.icd"), line("problem", "libcrash.so", "SIGSEGV"),
           line("problem", "libhang.so hangs", "--probe-timeout"),
           line("problem", "libm.so.6", "not an OpenCL driver"), line("warning", "4.icd is empty")}));
  EXPECT_THAT(found("device"), ElementsAre(line("problem", "no device")));
}

TEST_F(PoclDoctor, FindsADriverThatNoFileNames) {
  use_drivers({});
  environment()["OPENCL_VENDOR_PATH"] = path("vendors");
  examine();
  EXPECT_THAT(found("unregistered-driver"),
              Contains(line("problem", "libpocl.so.2", "--driver libpocl.so.2")));
  EXPECT_THAT(found("device"), Contains(line("ok", "right results")));
}

TEST_F(PoclDoctor, FindsBulkheadsFileBesideAVendors) {
  write_file(path("system/bulkhead.icd"), built("lib/bulkhead/libbulkhead.so").string() + '\n');
  examine();
  EXPECT_THAT(found("loader"),
              Contains(line("problem", "bulkhead.icd lies beside pocl.icd", "bulkhead run")));
  environment().erase("OCL_ICD_VENDORS");
  examine();
  EXPECT_THAT(found("loader"), Contains(line("problem", "lies beside")).Times(1));
}

TEST_F(PoclDoctor, QuotesADriverThatLacksSomethingOfTheHost) {
  REQUIRE_NO_POSE();
  environment()["PATH"] = "/nowhere";
  examine();
  EXPECT_THAT(found("device"), ElementsAre(line("problem", "\"ld\" doesn't exist", "this service's limits")));
}

TEST_F(PoclDoctor, FindsADeviceThatCannotRunAKernel) {
  plan_failure("crash", "kernel:bulkhead_doctor");
  examine();
  EXPECT_THAT(found("device"), ElementsAre(line("problem", "SIGSEGV", "--select")));
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(PoclDoctor, FindsADeviceThatComputesWrongly) {
  environment()["POCL_EXTRA_BUILD_FLAGS"] = "-Dget_global_id=get_global_offset";
  examine();
  EXPECT_THAT(found("device"), ElementsAre(line("problem", "wrong results")));
}

TEST_F(PoclDoctor, FindsABrokenLoader) {
  environment()["LD_LIBRARY_PATH"] = write_file(path("lib/libOpenCL.so.1"), "no library").parent_path();
  examine();
  EXPECT_THAT(found("loader"), ElementsAre(line("problem", "lib/libOpenCL.so.1", "ocl-icd")));
}

TEST_F(PoclDoctor, LeavesADeviceToTheJobThatHoldsIt) {
  Process job = start(under_bulkhead(healthy_until_told(), {"--devices", "1"}));
  job.await("ready");
  examine();
  EXPECT_THAT(found("device"),
              ElementsAre(line("warning", "not tested", "pid " + std::to_string(job.pid()))));
  EXPECT_TRUE(succeeded(job.wait()));
}

TEST_F(PoclDoctor, ReadsComputeModesAndOutsideUsers) {
  const std::string self = std::to_string(getpid());
  use_nvml("3 " + self);
  examine();
  EXPECT_THAT(found("gpu"), ElementsAre(line("warning", "exclusive mode", "pid " + self + " (doctor_test)")));
  EXPECT_THAT(found("device"), ElementsAre(line("warning", "not tested")));
  use_nvml("2");
  examine();
  EXPECT_THAT(found("gpu"), ElementsAre(line("problem", "prohibited", "nvidia-smi")));
}

// The rest need no driver, and are quicker without.
class HostDoctor : public Doctor {
 protected:
  HostDoctor() { use_drivers({}); }
};

TEST_F(HostDoctor, SaysWhoHoldsAVendorsLockFile) {
  const os::Fd lock(open(write_file(path("vendor.lock"), "").c_str(), O_RDONLY | O_CLOEXEC));
  examine();
  EXPECT_THAT(found("driver-lock"), ElementsAre(line("problem", "no live process holds it", "remove it")));
  ASSERT_EQ(flock(lock.get(), LOCK_EX), 0);
  examine();
  EXPECT_THAT(found("driver-lock"),
              ElementsAre(line("warning", "pid " + std::to_string(getpid()) + " (doctor_test)", "--turns")));
}

TEST_F(HostDoctor, NeverCallsALockFileStaleThatItCannotRead) {
  fs::permissions(write_file(path("vendor.lock"), std::to_string(getpid())), fs::perms::none);
  examine({},
          geteuid() == 0 ? Command{"setpriv", "--bounding-set=-dac_override,-dac_read_search"} : Command{});
  EXPECT_THAT(found("driver-lock"), ElementsAre(line("warning", "Permission denied", "as its owner")));
}

TEST_F(HostDoctor, FindsABadLeaseFolder) {
  examine({"--lease-dir", write_file(path("file"), "")});
  EXPECT_THAT(found("lease-folder"), ElementsAre(line("problem", "Not a directory", "BULKHEAD_LEASE_DIR")));
  examine({"--lease-dir", path("no/parent")});
  EXPECT_THAT(found("lease-folder"), ElementsAre(line("problem", "No such file")));
  fs::permissions(write_file(path("leases/leases"), ""), fs::perms(0600));
  examine();
  EXPECT_THAT(found("lease-folder"), ElementsAre(line("warning", "closed to other users", "chmod")));
}

TEST_F(HostDoctor, FindsLowLimitsAndAMissingOclgrind) {
  examine({}, {"prlimit", "--fsize=4000000", "--memlock=65536", "env", "PATH=/nowhere"});
  EXPECT_THAT(found("shared-memory"), Contains(line("problem", "ulimit -f", "3.8 MiB")));
  EXPECT_THAT(found("locked-memory"), ElementsAre(line("warning", "64 KiB", "limits.conf")));
  EXPECT_THAT(found("oclgrind"), ElementsAre(line("warning", "install")));
}

TEST_F(HostDoctor, FindsFoldersOnNfs) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer's runtime must be the first library";
  fs::create_directory(path("on-nfs"));
  environment()["LD_PRELOAD"] = built("tests/libstand_in_nfs.so");
  environment()["POCL_CACHE_DIR"] = path("on-nfs/pocl");
  use_drivers({"libpocl.so.2"});
  examine({"--cache-dir", path("on-nfs/cache"), "--lease-dir", path("on-nfs/leases")});
  EXPECT_THAT(found("cache"), AllOf(Contains(line("warning", "NFS", "BULKHEAD_CACHE_DIR")),
                                    Contains(line("warning", "NFS", "POCL_CACHE_DIR"))));
  EXPECT_THAT(found("lease-folder"), ElementsAre(line("problem", "NFS")));
}

TEST_F(HostDoctor, ShowsOthersTextAsText) {
  use_drivers({"lib\x1b[2J.so"});
  const Outcome outcome = run(bulkhead_command({"doctor"}));
  EXPECT_TRUE(exited_with(1, outcome));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("problem  driver: lib\\x1b[2J.so is missing"), HasSubstr("cure: "),
                                 Not(HasSubstr("\x1b"))));
}

}  // namespace
}  // namespace bulkhead::test
