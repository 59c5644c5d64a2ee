// What each subcommand does with the flags that no feature's own tests give it.

#include "base/settings/table.h"
#include "capsule/store.h"
#include "cli/commands/command.h"
#include "lease/device.h"
#include "support/black_box.h"
#include "support/common_programs.h"

namespace bulkhead::test {
namespace {

class Flags : public BlackBox {
 protected:
  Outcome bulkhead(const Command& arguments) { return run(bulkhead_command(arguments)); }
  Report json_of(const Command& arguments) {
    return Report::parse(bulkhead(joined(arguments, {"--json"})).out);
  }
};

TEST_F(Flags, OfEnvBecomeTheirVariables) {
  const std::map<std::string_view, std::string> examples{{"", "TRUE"},     {"DURATION", "1h30m"},
                                                         {"SIZE", "1GB"},  {"N", "3"},
                                                         {"WHICH", "cpu"}, {"LIBRARY", "libx.so"}};
  for (const settings::Setting& setting : settings::table()) {
    if (setting.scope != settings::Scope::kLibrary) continue;
    const std::string_view kind = setting.type.placeholder;
    const std::string value = examples.contains(kind) ? examples.at(kind)
                              : kind.find('|') != std::string_view::npos
                                  ? std::string(kind.substr(kind.rfind('|') + 1))
                                  : path(setting.name).string();
    EXPECT_THAT(bulkhead({"env", "--plain", setting.flag() + '=' + value}).out,
                HasSubstr('\n' + setting.variable() + '=' + value + '\n'));
  }
}

TEST_F(Flags, AValueThatLooksLikeAFlagCanBeGiven) {
  const auto report_of = [&](const Command& flags) {
    return run_protected({"printenv", "BULKHEAD_REPORT"}, flags).out;
  };
  EXPECT_EQ(report_of({"--report=--check"}), path("--check\n"));
  EXPECT_EQ(report_of({"--report", "./--check"}), path("./--check\n"));
  EXPECT_EQ(report_of({"--report", "-x"}), path("-x\n"));
  EXPECT_EQ(run_protected({"echo", "--report", "--check", "--trace="}).out, "--report --check --trace=\n");
}

TEST_F(Flags, TwoDashesEndThemInEveryCommand) {
  EXPECT_THAT(bulkhead({"cache", "--", "clear"}).out, HasSubstr("removed 0 programs"));
  EXPECT_THAT(bulkhead({"replay", "--", "--source"}).err, HasSubstr("cannot read the capsule --source"));
}

TEST_F(Flags, ASwitchOfACommandCanBeTurnedOff) {
  EXPECT_THAT(bulkhead({"cache", "--json=No"}).out, ::testing::StartsWith("0 programs"));
  EXPECT_THAT(bulkhead({"env", "--plain=0"}).out, ::testing::StartsWith("export "));
  EXPECT_THAT(bulkhead({"env", "--plain=YES"}).out, ::testing::StartsWith("OCL_ICD_VENDORS="));
}

TEST_F(Flags, PlaceAndBoundTheCache) {
  keep_on({"program-cache"});
  const auto entries_after = [&](const std::string& size) {
    EXPECT_TRUE(succeeded(run_protected(healthy(), {"--cache-dir", "built", "--cache-size", size})));
    return json_of({"cache", "SHOW", "--cache-dir", "built"})["entries"];
  };
  EXPECT_EQ(entries_after("1K"), "0");
  EXPECT_TRUE(eventually([&] { return entries_after("512M") == "1"; }));
  const Report usual = json_of({"cache", "--cache-size", "2GB"});
  EXPECT_EQ(usual["entries"], "0");
  EXPECT_EQ(usual["limit"], "2147483648");
  EXPECT_THAT(bulkhead({"cache", "Clear", "--cache-dir", "built"}).out, HasSubstr("removed 1 program"));
}

TEST_F(Flags, AnIcdFileLeadsToItsDriverAfterAChangeOfDirectory) {
  use_drivers({});
  write_file(path("mine.icd"), real_driver() + " \r\n");
  EXPECT_TRUE(succeeded(run_protected(joined({"sh", "-c", R"(cd tmp && exec "$@")", "sh"}, healthy()),
                                      {"--driver", "mine.icd"})));
}

// The loader finds PoCL. With --driver kGpuDriver, the only device is a "Test GPU".
class DeviceFlags : public Flags {
 protected:
  static constexpr const char* kGpuDriver = "gpu.icd";

  void SetUp() override {
    REQUIRE_POCL();
    use_test_driver({{"TEST_DRIVER_GPU", "1"}});
    std::filesystem::rename(path("vendors/0.icd"), path(kGpuDriver));
    use_drivers({real_driver()});
  }

  // The latest capsule of the folder `saved`: a build that failed on a device that is not here.
  void save_capsule() const {
    capsule::Store(path("saved"))
        .save({.device = {"Elsewhere", "Another", "1"},
               .program = {capsule::make_unit(state::Recipe::Origin::kSource, "kernel void idle() {}")}});
  }
};

TEST_F(DeviceFlags, OfDevicesChooseWhatIsListed) {
  EXPECT_EQ(json_of({"devices", "--driver", kGpuDriver})["devices/0/name"], "Test GPU");
  EXPECT_EQ(json_of({"devices", "--select", "CPU"})["devices/0/type"], "cpu");
  EXPECT_TRUE(exited_with(1, bulkhead({"devices", "--select", "gpu"})));
}

TEST(Select, ANumberMatchesOnlyAWholeNumberInTheName) {
  const auto admits = [](const std::string& selector, const std::string& name) {
    return lease::is_selected({.name = name}, std::vector{selector});
  };
  EXPECT_TRUE(admits("4090", "NVIDIA GeForce RTX 4090"));
  EXPECT_TRUE(admits("100", "NVIDIA H100 80GB HBM3"));
  EXPECT_TRUE(admits("rtx 40", "NVIDIA GeForce RTX 4090"));
  EXPECT_FALSE(admits("100", "gfx1100"));
  EXPECT_FALSE(admits("12", "cpu-skylake-avx512"));
}

TEST_F(DeviceFlags, OfDevicesBoundAndExplainAProbeThatHangs) {
  plan_failure("hang", "load");
  const Outcome outcome =
      bulkhead({"devices", "--probe-timeout", ".3S", "--driver-lock", write_file(path("vendor.lock"), "")});
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("300ms"), HasSubstr("vendor.lock exists and no live process")));
}

TEST_F(DeviceFlags, ALeaseIsSeenOnlyInItsOwnFolder) {
  Process job =
      start(under_bulkhead({"sh", "-c", "echo ready; cat"}, {"--devices", "1", "--lease-dir", "other"}));
  job.await("ready");
  EXPECT_EQ(json_of({"devices", "--lease-dir", "other"})["devices/0/state"], "exclusive");
  EXPECT_EQ(json_of({"devices"})["devices/0/state"], "free");
}

TEST_F(DeviceFlags, OfDoctorChooseWhatIsChecked) {
  const std::string findings = bulkhead({"doctor", "--driver", kGpuDriver, "--select", "cpu", "--driver-lock",
                                         write_file(path("vendor.lock"), ""), "--capsule-dir", "saved"})
                                   .out;
  EXPECT_THAT(findings, HasSubstr("libtest-driver.so offers 1 device"));
  EXPECT_THAT(findings, HasSubstr("no device that --select admits"));
  EXPECT_THAT(findings, HasSubstr("vendor.lock exists and no live process"));
  EXPECT_THAT(findings, HasSubstr(path("saved").string() + " can take capsules"));
}

TEST_F(DeviceFlags, OfExplainChooseTheCapsuleAndTheDevices) {
  save_capsule();
  const Command explain{"explain", "--capsule-dir", "saved", "--driver", kGpuDriver};
  EXPECT_EQ(json_of(explain)["runs/0/device"], "Test GPU");
  const Report narrowed = json_of(joined(explain, {"--select", "cpu"}));
  EXPECT_EQ(narrowed["verdict"], "inconclusive");
  EXPECT_EQ(narrowed["runs/0/device"], "");
}

TEST_F(DeviceFlags, OfReplayChooseTheCapsuleTheDriverAndTheBuildsLimit) {
  save_capsule();
  const Command replay{"replay", "--capsule-dir", "saved", "--select", "gpu"};
  EXPECT_THAT(bulkhead(joined(replay, {"--driver", kGpuDriver})).out, HasSubstr("passed on Test GPU"));
  plan_failure("hang", "clBuildProgram");
  const Outcome stopped = bulkhead(joined(replay, {"--build-timeout", "200ms"}));
  EXPECT_TRUE(exited_with(1, stopped));
  EXPECT_THAT(stopped.out, HasSubstr("the build had not finished"));
}

}  // namespace
}  // namespace bulkhead::test
