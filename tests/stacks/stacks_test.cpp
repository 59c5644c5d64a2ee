// Reports say where the program enqueued a launch or made an object, in the program's own language.

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "diagnosis/check_rig.h"
#include "support/black_box.h"
#include "support/opencl.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/program.h"
#include "support/sandbox.h"

namespace bulkhead::test {
namespace {

using Places = std::vector<std::string>;

// "file:line" for each frame, or else its module or function.
Places places_in(const Report& report, const std::string& prefix = "") {
  Places places;
  while (true) {
    const auto field = [&](const char* key) {
      return report[prefix + "stack/" + std::to_string(places.size()) + '/' + key];
    };
    if (!field("line").empty()) {
      places.push_back(Path(field("file")).filename().string() + ':' + field("line"));
    } else if (const std::string other = field("module") + field("function"); !other.empty()) {
      places.push_back(other);
    } else {
      return places;
    }
  }
}

class Stacks : public PoclBlackBox {
 protected:
  // Runs one of clients/, which overflows a buffer and leaks two. A compiled one ignores its source's path.
  Outcome run_client(Command interpreter, const std::string& client, const Command& arguments = {}) {
    client_ = built("../tests/stacks/clients") / client;
    interpreter.push_back(client_);
    interpreter.insert(interpreter.end(), arguments.begin(), arguments.end());
    Outcome outcome = run_protected(interpreter, {"--check", "--leaks"});
    EXPECT_TRUE(succeeded(outcome));
    return outcome;
  }

  // The client's line that ends in that comment.
  std::string line(const std::string& comment) const {
    const std::string text = read_file(client_);
    const std::string before = text.substr(0, text.find(' ' + comment + '\n'));
    return client_.filename().string() + ':' + std::to_string(std::ranges::count(before, '\n') + 1);
  }

  // The two buffers are the first groups, the larger first.
  void expect_leaks_at(const std::string& large, const std::string& small) const {
    const Report leak = reports().at(1);
    EXPECT_EQ(leak["leaks/0/bytes"] + " at " + leak["leaks/0/site"], "32 at " + large) << leak;
    EXPECT_EQ(leak["leaks/1/bytes"] + " at " + leak["leaks/1/site"], "16 at " + small) << leak;
  }

  // Debian's, which has PyOpenCL.
  static Command python() { return {variable_or("TEST_PYTHON", "/usr/bin/python3")}; }

 private:
  Path client_;
};

PROGRAM(overflows_between_good_launches) {
  Rig rig;
  const cl::Memory target = cl::make_buffer(rig.context, 16);
  rig.put("put", target, 0);
  rig.put("put", target, 16), std::cout << "stacks_test.cpp:" << __LINE__;
  rig.put("put", target, 1);
  rig.finish();
}

TEST_F(Stacks, AnOverflowHasThatOfTheGuiltyLaunch) {
  const Outcome outcome = run_protected(overflows_between_good_launches(), {"--check"});
  ASSERT_THAT(report_kinds(), ElementsAre("overflow"));
  EXPECT_THAT(places_in(reports()[0]), Contains(outcome.out));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("  enqueued:\n    at "), HasSubstr(outcome.out + ")\n")));
}

PROGRAM(writes_through_null) {
  Rig rig;
  rig.put("put", nullptr, 0), std::cout << "stacks_test.cpp:" << __LINE__;
  EXPECT_NE(clFinish(rig.queue), CL_SUCCESS);
}

TEST_F(Stacks, AFaultHasOneOnlyUnderCheck) {
  const Outcome outcome = run_protected(writes_through_null(), {"--check"});
  run_protected(writes_through_null());
  ASSERT_THAT(report_kinds(), ElementsAre("fault", "fault"));
  EXPECT_THAT(places_in(reports()[0]), Contains(outcome.out));
  EXPECT_THAT(places_in(reports()[1]), IsEmpty());
}

TEST_F(Stacks, PyOpenCLsEndInTheUsersLines) {
  run_client(python(), "with_pyopencl.py");
  ASSERT_THAT(report_kinds(), ElementsAre("overflow", "leak"));
  EXPECT_THAT(places_in(reports()[0]),
              AllOf(Contains(line("launch")), Contains(line("caller")), Each(Not(HasSubstr(".so")))));
  expect_leaks_at(line("large"), line("small"));
}

TEST_F(Stacks, CtypesNeedsNoGil) {
  run_client(python(), "with_ctypes.py");
  ASSERT_THAT(report_kinds(), ElementsAre("overflow", "leak"));
  EXPECT_THAT(places_in(reports()[0]),
              ElementsAre(line("launch"), line("caller"), HasSubstr("with_ctypes.py:")));
  EXPECT_EQ(reports()[0]["stack/1/function"], "\u00fcberlauf");
  expect_leaks_at(line("create"), line("create"));
  EXPECT_THAT(places_in(reports()[1], "leaks/0/"), ElementsAre(line("create"), line("large")));
}

TEST_F(Stacks, DaemonThreadsDoNotDisturbPythonsExit) {
  run_client(python(), "with_ctypes.py", {"daemons"});
  EXPECT_THAT(report_kinds(), ElementsAre("leak"));
}

class Jocl : public Stacks {
 protected:
  static Command java(const Command& flags) {
    return joined({"java", "-XX:TieredStopAtLevel=1", "-cp", "jars/*:classes"}, flags);
  }

  // Returns the name of its class.
  std::string compile(const std::string& client) {
    const Path folder = built("../tests/stacks/clients");
    EXPECT_TRUE(succeeded(run({"javac", "-J-XX:TieredStopAtLevel=1", "-cp", "jars/*", "-d", "classes",
                               "-sourcepath", folder, folder / (client + ".java")})));
    return client;
  }

 private:
  void SetUp() override {
    REQUIRE_POCL();
    environment()["MAVEN_OPTS"] += " -XX:TieredStopAtLevel=1";
    ASSERT_TRUE(succeeded(run({"mvn", "-B", "-q", "-f", built("../examples/jocl/pom.xml"),
                               "dependency:copy-dependencies", "-DoutputDirectory=" + path("jars").string()},
                              std::chrono::minutes(8))));
  }
};

TEST_F(Jocl, AnArrayIsUsedInPlaceUntilItMayHaveMovedAndThenLeftAlone) {
  const std::string client = compile("MovingArray");
  for (const char* collector : {"-XX:+UseSerialGC", "-XX:+UseG1GC", "-XX:+UseZGC"}) {
    const Outcome outcome = run_protected(java({collector, "-Xms256m", client}), {"--copy-back"});
    EXPECT_EQ(outcome.out, "array 2, buffer 3, mapped 3, direct 3, damaged 0\n") << collector << outcome;
    EXPECT_EQ(count_of("use a direct ByteBuffer", outcome.err), 1U) << collector;
  }
}

TEST_F(Jocl, ABlockingTransferAwaitsACallbackOnlyWhereTheDriverWould) {
  const std::string client = compile("BusyCallback");
  const auto output_with = [&](const char* callback, const char* begins) {
    const Outcome outcome = run_protected(java({"-XX:+UseSerialGC", "-Xmx64m", client, callback, begins}));
    return outcome.out + outcome.err;
  };
  const auto in_either_order = ::testing::MatchesRegex("read 7 (before|after) the callback\n");
  EXPECT_EQ(output_with("slow", "during"), "read 7 after the callback\n");
  EXPECT_EQ(output_with("slow", "ahead"), "read 7 after the callback\n");
  EXPECT_THAT(output_with("collecting", "before"), in_either_order);
  use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  EXPECT_THAT(output_with("collecting", "during"), in_either_order);
}

TEST_F(Jocl, StacksBreakNoRuleOfJni) {
  const Outcome outcome = run_client(java({"-Xcheck:jni", compile("WithJocl")}), "WithJocl.java");
  ASSERT_THAT(report_kinds(), ElementsAre("overflow", "leak"));
  Places launch = places_in(reports()[0]);
  launch.resize(4);
  EXPECT_THAT(launch, ElementsAre("org.jocl.CL.clEnqueueNDRangeKernelNative", HasSubstr("CL.java:"),
                                  line("launch"), line("caller")));
  expect_leaks_at(line("large"), line("small"));
  EXPECT_EQ(outcome.out, "") << "-Xcheck:jni warns there";
}

}  // namespace
}  // namespace bulkhead::test
