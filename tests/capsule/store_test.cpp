#include "capsule/store.h"

#include <sys/resource.h>

#include "capsule/format.h"
#include "capsule/samples.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

namespace fs = std::filesystem;

std::vector<Path> files_in(const Path& folder) { return {fs::directory_iterator(folder), {}}; }

using CapsuleStore = BlackBox;

TEST_F(CapsuleStore, SavesPrivatelyAndFindsTheLatest) {
  const capsule::Store store(path("deep/capsules"));
  EXPECT_FALSE(store.latest());
  store.save(full_capsule());
  capsule::Capsule second = full_capsule();
  second.kernel = "../$(x) y";
  const Path saved = store.save(second);
  EXPECT_EQ(store.latest(), saved);
  EXPECT_EQ(saved.parent_path(), store.folder());
  EXPECT_TRUE(capsule::load(saved) == second);
  EXPECT_EQ(fs::status(saved).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(fs::status(store.folder()).permissions(), fs::perms::owner_all);
}

TEST_F(CapsuleStore, DropsItsOldestPastEitherLimitAndNothingElse) {
  const std::uint64_t size = to_bytes(full_capsule()).size();
  for (const auto limits : {capsule::StoreLimits{.bytes = 2 * size}, capsule::StoreLimits{.capsules = 2}}) {
    fs::remove_all(path("store"));
    const Path kept_by_hand = write_file(path("store/for-the-vendor.capsule"), "mine");
    const capsule::Store store(path("store"), limits);
    store.save(full_capsule());
    const Path second = store.save(full_capsule());
    const Path third = store.save(full_capsule());
    EXPECT_THAT(files_in(path("store")), ::testing::UnorderedElementsAre(kept_by_hand, second, third));
  }
}

PROGRAM(save_to_a_full_disk) {
  const rlimit small{1000, 1000};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  EXPECT_THAT([] { capsule::Store("").save(full_capsule()); },
              ::testing::ThrowsMessage<capsule::Error>(HasSubstr("too large")));
}

TEST_F(CapsuleStore, AFailedWriteRaisesNoSignalAndLeavesNothing) {
  EXPECT_TRUE(succeeded(run(save_to_a_full_disk())));
  EXPECT_THAT(files_in(path("state/bulkhead/capsules")), IsEmpty());
}

}  // namespace
}  // namespace bulkhead::test
