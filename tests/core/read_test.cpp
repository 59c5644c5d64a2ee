#include "base/os/read.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <string>
#include <string_view>

#include "base/os/fd.h"
#include "base/os/mapping.h"

namespace bulkhead::test {
namespace {

using namespace std::string_view_literals;

TEST(ReadWords, LeavesOutThePaddingOfAProcessTitle) {
  constexpr std::string_view kTitle = "worker: idle\0--fast\0\0\0\0"sv;
  const os::Fd file = os::create_shared_memory("title", kTitle.size());
  ASSERT_EQ(pwrite(file.get(), kTitle.data(), kTitle.size(), 0), std::ssize(kTitle));
  EXPECT_THAT(os::read_words("/proc/self/fd/" + std::to_string(file.get())),
              ::testing::ElementsAre("worker: idle", "--fast"));
}

}  // namespace
}  // namespace bulkhead::test
