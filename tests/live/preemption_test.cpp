#include "live_node.h"

namespace bulkhead::test {
namespace {

using Preemption = LiveNode;
const Command kPreemptible{"--devices", "1", "--preemptible"};

TEST_F(Preemption, AJobStepsAsideAndComesBackByItself) {
  use_one_device();
  for (const Command& flags : {kPreemptible, Command{"--preemptible"}}) {
    Process background = job(flags, keeps_working());
    background.await("ready");
    Process urgent = job({"--devices", "1"});
    urgent.await("sees 0.");
    EXPECT_THAT(workers(background.pid()), IsEmpty());
    background.await("suspended for an ordinary job");
    background.await("waiting for a device");

    // It was queued first, and still comes last.
    Process next = job({"--devices", "1"});
    next.await("waiting for a device");
    EXPECT_TRUE(succeeded(urgent.wait()));
    next.await("sees 0.");
    EXPECT_EQ(count_of("suspended for", background.err()), 1);
    EXPECT_TRUE(succeeded(next.wait()));
    EXPECT_EQ(devices_at_work(background), "0");
    EXPECT_TRUE(succeeded(background.wait()));
  }
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(Preemption, OnlyTheYoungestOfThoseInTheWayStepsAside) {
  Process older = job(kPreemptible, keeps_working());
  older.await("ready");
  Process younger = job(kPreemptible, keeps_working());
  younger.await("ready");
  Process urgent = job({"--devices", "1"});
  urgent.await("sees 1.");
  EXPECT_EQ(devices_at_work(older), "0");
  EXPECT_EQ(older.err(), "");
  EXPECT_TRUE(succeeded(older.wait()));
  EXPECT_EQ(devices_at_work(younger), "0") << "it takes whichever is free first";
  EXPECT_TRUE(succeeded(younger.wait()));
}

TEST_F(Preemption, NobodyStepsAsideForAnotherOfItsKindOrInVain) {
  Process background = job(kPreemptible, keeps_working());
  background.await("ready");
  Process ordinary = job({"--devices", "1"});
  ordinary.await("sees 1.");
  EXPECT_TRUE(exited_with(75, job(joined(kPreemptible, {"--wait", "500ms"})).wait()));
  EXPECT_TRUE(exited_with(75, job({"--devices", "2", "--wait", "500ms"}).wait()));
  EXPECT_EQ(background.err(), "");
}

TEST_F(Preemption, AJobThatCannotBeSavedSaysSoAndAnotherStepsAside) {
  Process able = job(kPreemptible, keeps_working());
  able.await("ready");
  Process unable = job(kPreemptible, obeys());
  ASSERT_EQ(ask(unable, "create"), "0");
  ASSERT_EQ(ask(unable, "pin"), "0");
  Process urgent = job({"--devices", "1"});
  urgent.await("sees 0.");
  EXPECT_THAT(unable.err(), AllOf(HasSubstr("cannot step aside"), HasSubstr("shared virtual memory")));
  EXPECT_EQ(ask(unable, "work"), "0");
}

TEST_F(Preemption, ItsUserCanKeepItSuspended) {
  use_one_device();
  Process background = job(kPreemptible, keeps_working());
  background.await("ready");
  Process urgent = job({"--devices", "1"});
  background.await("waiting for a device");
  EXPECT_THAT(tell("resume", background.pid()).err, HasSubstr("resuming by itself"));
  ASSERT_TRUE(succeeded(tell("suspend", background.pid())));
  EXPECT_TRUE(succeeded(urgent.wait()));
  EXPECT_TRUE(eventually([&] { return devices()["devices/0/state"] == "free"; }));
  EXPECT_EQ(status(background.pid())["jobs/0/holds/0"], "by its user");
  ASSERT_TRUE(succeeded(tell("resume", background.pid())));
  EXPECT_EQ(devices_at_work(background), "0");
}

}  // namespace
}  // namespace bulkhead::test
