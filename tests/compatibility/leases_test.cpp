// A release's jobs and today's respect each other's leases. The release is played by its fixture and by plain
// locks, at offsets that are spelled out here so that they cannot follow a change in the product.

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstring>
#include <future>

#include "compatibility/scenes.h"
#include "lease/demand.h"
#include "lease/device.h"
#include "lease/holder.h"

namespace bulkhead::test {
namespace {

using namespace std::chrono_literals;

constexpr const char* kGpu = "00010203-0405-0607-0809-0a0b0c0d0e00";

// The table is a header and then records, each a block long. A lock on a record's first byte makes it live,
// and one on the header's excludes other writers.
constexpr off_t kBlock = 2048;
enum Block : std::uint8_t { kHeader, kJob, kTurn, kContext, kWaiter };  // As they lie in the fixture.

struct Field {
  std::size_t offset;
  std::size_t size;

  std::int64_t in(const std::string& block) const {
    std::int64_t number = 0;
    std::memcpy(&number, block.data() + offset, size);
    return number;
  }
};

constexpr Field kChanges{0, 4}, kLastTicket{8, 8};
constexpr Field kTicket{0, 8}, kOwner{8, 8}, kSince{16, 8}, kPulse{24, 8}, kPidNamespace{32, 8}, kUid{52, 4},
    kPid{56, 4}, kAnsweredChange{256, 4}, kLeaving{260, 4}, kReason{264, 248}, kCommand{512, 512};

std::string block_of(const Path& table, off_t block) {
  return read_file(table).substr(block * kBlock, kBlock);
}

std::string without(std::initializer_list<Field> fields, std::string block) {
  for (const Field& field : fields) block.replace(field.offset, field.size, field.size, '\0');
  return block;
}

std::string without_what_varies(const std::string& record) {
  return without({kTicket, kOwner, kSince, kPulse, kPidNamespace, kUid, kPid, kCommand}, record);
}

class ReleasedLeases : public PoclBlackBox {
 protected:
  ReleasedLeases() { use_test_gpu(*this); }

  void use_fixture() const { std::filesystem::copy(fixture("leases"), path("leases")); }

  os::Fd open_table() const {
    return os::Fd::checked(open(table_.c_str(), O_RDWR | O_CLOEXEC), "opening the table");
  }

  static struct flock first_byte_of(off_t block) {
    return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = block * kBlock, .l_len = 1};
  }

  // They stay locked while the result lives.
  os::Fd lock(std::initializer_list<Block> blocks) const {
    os::Fd file = open_table();
    for (const Block block : blocks) {
      struct flock range = first_byte_of(block);
      EXPECT_EQ(fcntl(file.get(), F_OFD_SETLK, &range), 0);
    }
    return file;
  }

  // Those that the release would take for live, in order of arrival.
  std::vector<std::string> live_records() const {
    std::vector<std::string> records;
    const os::Fd file = open_table();
    for (off_t block = 1; block < lseek(file.get(), 0, SEEK_END) / kBlock; ++block) {
      struct flock range = first_byte_of(block);
      EXPECT_EQ(fcntl(file.get(), F_OFD_GETLK, &range), 0);
      if (range.l_type == F_WRLCK) records.push_back(block_of(table_, block));
    }
    std::ranges::sort(records, {}, [](const std::string& record) { return kTicket.in(record); });
    return records;
  }

  Outcome try_job(const Command& flags = {}) {
    return run_protected({"true"}, joined({"--devices", "1", "--wait", "0"}, flags));
  }

  lease::Lease take_the_gpu() const {
    return lease::acquire(folder_, {.candidates = {lease::resource_named(kGpu)}, .owner = 1});
  }

  const Path table_ = path("leases/leases");
  const lease::Folder folder_{path("leases")};
};

TEST_F(ReleasedLeases, AreShownWithTheirHoldersAndWaiters) {
  use_fixture();
  const os::Fd held = lock({kJob, kTurn, kContext, kWaiter});
  const Report node = Report::parse(run(bulkhead_command({"devices", "--json"})).out);
  EXPECT_EQ(node["devices/0/id"], kGpu) << node;
  EXPECT_EQ(node["devices/0/name"], "Test GPU");
  EXPECT_EQ(node["devices/0/from_inventory"], "true");
  EXPECT_EQ(node["devices/0/holders/0/lease"], "job");
  EXPECT_EQ(node["devices/0/holders/0/pid"], std::to_string(kPid.in(block_of(table_, kJob))));
  EXPECT_EQ(node["devices/0/holders/0/since"], "2026-12-26T21:12:48.135Z");
  EXPECT_THAT(node["devices/0/holders/0/command"], ::testing::EndsWith("--program holds_a_context"));
  EXPECT_EQ(node["devices/0/holders/1/lease"], "turn");
  EXPECT_EQ(node["devices/0/queue/0/command"], "true");
}

TEST_F(ReleasedLeases, KeepTodaysJobsOutForAsLongAsTheyAreLocked) {
  use_fixture();
  {
    const os::Fd held = lock({kJob, kContext});
    const Outcome refused = try_job();
    EXPECT_TRUE(exited_with(75, refused));
    EXPECT_THAT(refused.err, HasSubstr("held by pid " + std::to_string(kPid.in(block_of(table_, kJob)))));
    EXPECT_TRUE(succeeded(try_job({"--slots", "2"}))) << "the job and its context share one of two slots";
    EXPECT_EQ(block_of(table_, kJob), block_of(fixture("leases/leases"), kJob));
  }
  EXPECT_TRUE(succeeded(try_job()));
}

TEST_F(ReleasedLeases, TodaysHaveTheSameBytesAndLocks) {
  const std::int64_t start = lease::unix_milliseconds();
  const std::int64_t start_of_pulses = std::chrono::steady_clock::now().time_since_epoch() / 1ms;
  const Contenders contenders(*this);
  const std::vector<std::string> records = live_records();
  ASSERT_THAT(records, SizeIs(4));
  for (const Block block : {kJob, kTurn, kContext, kWaiter}) {
    EXPECT_TRUE(without_what_varies(records[block - kJob]) ==
                without_what_varies(block_of(fixture("leases/leases"), block)))
        << "block " << int{block};
  }
  const std::string header = block_of(table_, kHeader);
  EXPECT_TRUE(without({kChanges, kLastTicket}, header) ==
              without({kChanges, kLastTicket}, block_of(fixture("leases/leases"), kHeader)));

  const std::string& waiter = records.back();
  EXPECT_EQ(kTicket.in(waiter), kLastTicket.in(header));
  EXPECT_EQ(kPid.in(waiter), contenders.waiter.pid());
  EXPECT_EQ(kUid.in(waiter), getuid());
  EXPECT_STREQ(&waiter[kCommand.offset], "true");
  EXPECT_NEAR(kSince.in(waiter), start, kDeadline / 1ms);
  EXPECT_NEAR(kPulse.in(waiter), start_of_pulses, kDeadline / 1ms);
  EXPECT_EQ(kOwner.in(records[0]), kOwner.in(records[kContext - kJob]));
  EXPECT_NE(kOwner.in(records[0]), kOwner.in(waiter));

  for (const auto& file : std::filesystem::directory_iterator(fixture("leases"))) {
    if (file.path().filename() == table_.filename()) continue;
    EXPECT_EQ(read_file(path("leases") / file.path().filename()), read_file(file))
        << "the driver's inventory";
  }
}

TEST_F(ReleasedLeases, AHoldersAnswerLiesWhereTheReleaseLooks) {
  const lease::Lease held = take_the_gpu();
  const lease::Demand demand(folder_.path());
  demand.answer_staying({.change = 7}, held.ticket, "it is busy");
  EXPECT_EQ(kAnsweredChange.in(live_records().at(0)), 7);
  EXPECT_STREQ(&live_records().at(0)[kReason.offset], "it is busy");
  demand.answer_leaving(held.ticket);
  EXPECT_EQ(kLeaving.in(live_records().at(0)), 1);
}

TEST_F(ReleasedLeases, NothingIsWrittenWhileTheReleaseIsWriting) {
  use_fixture();
  std::future<lease::Lease> taking;
  {
    const os::Fd writing = lock({kHeader});
    taking = std::async(std::launch::async, [&] { return take_the_gpu(); });
    EXPECT_EQ(taking.wait_for(200ms), std::future_status::timeout);
    EXPECT_TRUE(read_file(table_) == read_file(fixture("leases/leases")));
  }
  const std::string before = block_of(fixture("leases/leases"), kHeader);
  EXPECT_EQ(taking.get().ticket, kLastTicket.in(before) + 1);
  EXPECT_GT(kChanges.in(block_of(table_, kHeader)), kChanges.in(before));
}

// The release's holders sleep on the count of changes, and learn of a waiter in no other way.
TEST_F(ReleasedLeases, AWaiterWakesTheReleasesHolders) {
  use_fixture();
  const os::Fd held = lock({kJob});
  const std::shared_ptr<void> header(mmap(nullptr, kBlock, PROT_READ, MAP_SHARED, open_table().get(), 0),
                                     [](void* page) { munmap(page, kBlock); });
  const std::int64_t seen = kChanges.in(block_of(table_, kHeader));
  const Process waiter = start(under_bulkhead({"true"}, {"--devices", "1"}));
  const timespec limit{kDeadline / 1s, 0};
  // EAGAIN says that the count changed before the sleep began.
  EXPECT_TRUE(syscall(SYS_futex, header.get(), FUTEX_WAIT, seen, &limit) == 0 || errno == EAGAIN);
  EXPECT_TRUE(eventually([&] { return live_records().size() == 2; }));
}

}  // namespace
}  // namespace bulkhead::test
