// What `cmake --install` and the Debian package give a user who has no checkout.

#include <unistd.h>

#include "support/black_box.h"

namespace bulkhead::test {
namespace {

namespace fs = std::filesystem;

class Installation : public PoclBlackBox {
 protected:
  Path install() {
    Path prefix = path("a prefix");
    EXPECT_TRUE(succeeded(run({"cmake", "--install", built(""), "--prefix", prefix})));
    return prefix;
  }

  // The main job: a program survives its fault, which is then explained. Run by root, it is done as nobody.
  void expect_it_to_work(const Path& prefix) {
    fs::copy_file(built("examples/brighten"), path("brighten"));
    environment()["POCL_CACHE_DIR"] = path("cache/pocl");
    ASSERT_TRUE(succeeded(run({"chmod", "a+rwx", ".", "tmp", "cache", "state", "leases", "vendors"})));
    const Command user =
        geteuid() == 0 ? Command{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"} : Command();
    const Command bulkhead = joined(user, {prefix / "bin/bulkhead"});

    const Outcome survived = run(joined(bulkhead, {"run", "--", "./brighten"}));
    EXPECT_THAT(survived.out, HasSubstr("image 3: brightened")) << survived;
    EXPECT_THAT(report_kinds(), ElementsAre("fault"));
    EXPECT_THAT(run(joined(bulkhead, {"explain"})).out, HasSubstr("kernel-bug"));
    EXPECT_THAT(run(joined(bulkhead, {"env"})).out, HasSubstr(prefix / "lib/bulkhead"));
  }
};

TEST_F(Installation, WorksInAnyPrefixForAnyUser) { expect_it_to_work(install()); }

TEST_F(Installation, HasNoHookForTests) {
  const Path prefix = install();
  const auto search = [&](const char* text) {
    return run({"grep", "-rlF", text, prefix / "bin", prefix / "lib"});
  };
  EXPECT_THAT(search("BULKHEAD_").out, AllOf(HasSubstr("libbulkhead.so"), HasSubstr("bulkhead-worker")));
  EXPECT_TRUE(exited_with(1, search("BULKHEAD_TEST")));
}

TEST_F(Installation, GivesTheHeaderThroughFindPackage) {
  write_file(path("client/CMakeLists.txt"), R"(cmake_minimum_required(VERSION 3.22)
project(Client C)
find_package(Bulkhead 0.1 REQUIRED)
add_executable(client client.c)
target_link_libraries(client Bulkhead::Bulkhead)
add_custom_target(check COMMAND ${Bulkhead_EXECUTABLE} run -- $<TARGET_FILE:client> DEPENDS client)
)");
  write_file(path("client/client.c"), R"(#include <bulkhead.h>
int main(void) {
  cl_platform_id platform;
  clGetPlatformIDs(1, &platform, 0);
  return !(clGetLastReportBULKHEAD_fn)clGetExtensionFunctionAddressForPlatform(platform, "clGetLastReportBULKHEAD");
})");
  ASSERT_TRUE(succeeded(run(
      {"cmake", "-G", "Ninja", "-S", "client", "-B", "out", "-DCMAKE_PREFIX_PATH=" + install().string()})));
  EXPECT_TRUE(succeeded(run({"cmake", "--build", "out", "--target", "check"})));
  EXPECT_TRUE(exited_with(1, run({path("out/client")})));
}

TEST_F(Installation, ThePackageWorksAndTouchesNoOtherProgram) {
  ASSERT_TRUE(succeeded(run(
      {"cpack", "--config", built("CPackConfig.cmake"), "-B", ".", "-D", "CPACK_DEBIAN_FILE_NAME=b.deb"})));
  const std::string control = run({"dpkg-deb", "--field", "b.deb", "Depends", "Recommends"}).out;
  EXPECT_THAT(control, AllOf(HasSubstr("libc6"), Not(HasSubstr("Recommends"))));

  ASSERT_TRUE(succeeded(run({"dpkg-deb", "--extract", "b.deb", "root"})));
  for (const auto& entry : fs::recursive_directory_iterator(path("root"))) {
    if (entry.is_directory()) continue;
    EXPECT_THAT(
        entry.path().lexically_relative(path("root")).string(),
        ::testing::MatchesRegex(
            "usr/(bin/bulkhead|include/bulkhead.h|lib/(bulkhead|cmake/Bulkhead)/.*|share/.*bulkhead.*)"));
  }
  EXPECT_EQ(read_file(path("root/usr/lib/bulkhead/vendors/bulkhead.icd")),
            "/usr/lib/bulkhead/libbulkhead.so\n");
  EXPECT_TRUE(fs::exists(path("root/usr/share/bash-completion/completions/bulkhead")));
  EXPECT_THAT(run({"zcat", "root/usr/share/man/man1/bulkhead-run.1.gz"}).out,
              HasSubstr("BULKHEAD_BUILD_TIMEOUT"));
  expect_it_to_work(path("root/usr"));
}

}  // namespace
}  // namespace bulkhead::test
