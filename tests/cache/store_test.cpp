#include "base/cache/store.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/os/fd.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

namespace fs = std::filesystem;

class CacheStore : public BlackBox {
 protected:
  Path file_of(const cache::Key& of) const { return store.folder() / of.hex().substr(0, 1) / of.hex(); }

  // Each shard has room for four small entries.
  const cache::Store store{{.cache_dir = path("cache/bulkhead"), .cache_size = 16 * 4 * 4096}};
  const cache::Key key{1, 2};
  const std::string entry{"bin\0ary", 7};
};

TEST_F(CacheStore, GivesBackWhatWasStored) {
  EXPECT_EQ(store.load(key), std::nullopt);
  store.store(key, entry);
  EXPECT_EQ(store.load(key), entry);
  store.remove(key);
  EXPECT_EQ(store.load(key), std::nullopt);
}

TEST_F(CacheStore, AnyDamageIsAMiss) {
  store.store(key, entry);
  const std::string whole = read_file(file_of(key));
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, at), whole + 'x'}) {
      write_file(file_of(key), damaged);
      ASSERT_EQ(store.load(key), std::nullopt) << at;
    }
  }
  write_file(file_of({3, 4}), whole);
  EXPECT_EQ(store.load({3, 4}), std::nullopt) << "an entry under another's name";
  store.store(key, entry);
  EXPECT_EQ(store.load(key), entry);
}

TEST_F(CacheStore, UsesNoSecondNameThatAKillCouldLeaveBehind) {
  store.store(key, entry);
  const os::Fd watcher(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  ASSERT_GE(inotify_add_watch(watcher.get(), file_of(key).parent_path().c_str(), IN_MOVED_FROM), 0);
  store.store(key, entry);
  write_file(file_of(key), "damaged");
  store.store(key, entry);
  EXPECT_EQ(store.load(key), entry);
  std::array<char, 4096> events{};
  EXPECT_EQ(read(watcher.get(), events.data(), events.size()), -1) << "a file was renamed";
}

TEST_F(CacheStore, EvictsWhatWasUsedLongestAgo) {
  for (std::uint64_t number = 0; number < 4; ++number) {
    store.store({0, number}, entry);
    fs::last_write_time(file_of({0, number}),
                        fs::file_time_type::clock::now() - std::chrono::hours(10 - number));
  }
  ASSERT_TRUE(store.load({0, 0}));
  store.store({0, 4}, entry);
  EXPECT_EQ(store.usage().entries, 4U);
  EXPECT_TRUE(store.load({0, 0}));
  EXPECT_FALSE(store.load({0, 1}));

  store.store(key, {std::string(4 * 4096, 'x')});
  EXPECT_EQ(store.usage().entries, 4U) << "one that cannot fit evicts nothing";
}

TEST_F(CacheStore, AFolderThatCannotBeWrittenIsHarmless) {
  write_file(path("cache/bulkhead"), "a file in the way");
  store.store(key, entry);
  EXPECT_EQ(store.load(key), std::nullopt);
}

TEST_F(CacheStore, ReadersSeeOnlyWholeEntriesWhileOthersWrite) {
  const cache::Store large({.cache_dir = path("large"), .cache_size = 1U << 30U});
  large.store(key, entry);
  std::vector<std::jthread> ranks;
  for (char rank = 0; rank < 16; ++rank) {
    ranks.emplace_back([&, rank] {
      for (int round = 0; round < 10; ++round) {
        large.store(key, std::string(30000, rank));
        EXPECT_TRUE(large.load(key));
      }
    });
  }
  ranks.clear();
  EXPECT_EQ(large.usage().entries, 1U);
}

TEST_F(CacheStore, TheCommandShowsAndClearsItAndSparesOtherFiles) {
  store.store(key, entry);
  const Path bystander = write_file(store.folder() / "0/notes.txt", "mine");
  EXPECT_THAT(run(bulkhead_command({"cache"})).out,
              HasSubstr("1 program (4 KiB) in " + store.folder().string()));
  EXPECT_EQ(Report::parse(run(bulkhead_command({"cache", "--json"})).out)["entries"], "1");
  EXPECT_THAT(run(bulkhead_command({"cache", "clear"})).out, HasSubstr("removed 1 program"));
  EXPECT_EQ(store.load(key), std::nullopt);
  EXPECT_EQ(read_file(bystander), "mine");
}

}  // namespace
}  // namespace bulkhead::test
