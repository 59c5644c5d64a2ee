#include <sys/resource.h>

#include <iostream>

#include "base/settings/settings.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

PROGRAM(list_drivers) {
  for (const std::string& driver : settings::real_drivers(settings::current())) std::cout << driver << ';';
}

class RealDrivers : public BlackBox {
 protected:
  RealDrivers() {
    write_file(path("system/a.icd"), "liba.so\r\n");
    write_file(path("system/notes.txt"), "libnotes.so\n");
    write_file(path("system/empty.icd"), "");
    write_file(path("other/b.icd"), "/opt/lib b.so");
    write_file(path("ours/bulkhead.icd"), "/opt/lib/bulkhead/libbulkhead.so\n");
    environment()["OPENCL_VENDOR_PATH"] = path("system");
  }

  std::string with_vendors(const std::string& vendors) {
    environment()["OCL_ICD_VENDORS"] = vendors;
    return run(list_drivers()).out;
  }
};

TEST_F(RealDrivers, FollowEveryFormOfTheLoadersVariable) {
  EXPECT_EQ(with_vendors(""), "liba.so;");
  EXPECT_EQ(with_vendors("other"), "/opt/lib b.so;");
  EXPECT_EQ(with_vendors("other/"), "/opt/lib b.so;");
  EXPECT_EQ(with_vendors("other/b.icd"), "/opt/lib b.so;");
  EXPECT_EQ(with_vendors("a.icd"), "liba.so;");
  EXPECT_EQ(with_vendors("libc.so"), "libc.so;");
  EXPECT_EQ(with_vendors("missing/"), "");
}

TEST_F(RealDrivers, FileNamesComeFirstAndNoneComesTwice) {
  environment()["OCL_ICD_FILENAMES"] = "libz.so:liba.so:libbulkhead.so";
  EXPECT_EQ(with_vendors(""), "libz.so;liba.so;");
}

TEST_F(RealDrivers, UnderBulkheadAreThoseFromBefore) {
  EXPECT_EQ(with_vendors("ours/"), "liba.so;");
  environment()["BULKHEAD_SAVED_ICD_VENDORS"] = "other";
  environment()["BULKHEAD_SAVED_ICD_FILENAMES"] = "libz.so";
  EXPECT_EQ(with_vendors("ours/"), "libz.so;/opt/lib b.so;");
}

PROGRAM(lists_drivers_without_descriptors) {
  const settings::Settings& settings = settings::current();
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none{0, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  EXPECT_THAT([&] { settings::real_drivers(settings); },
              ::testing::ThrowsMessage<std::system_error>(HasSubstr("Too many open files")));
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
}

TEST_F(RealDrivers, AreNotTakenForAbsentWhenResourcesRunOut) {
  for (const char* vendors : {"other/", "other/b.icd"}) {
    environment()["OCL_ICD_VENDORS"] = vendors;
    EXPECT_TRUE(succeeded(run(lists_drivers_without_descriptors()))) << vendors;
  }
}

TEST_F(RealDrivers, AreReplacedByTheSetting) {
  environment()["OCL_ICD_FILENAMES"] = "libz.so";
  environment()["BULKHEAD_DRIVER"] = "libx.so:liby.so";
  EXPECT_EQ(with_vendors("other"), "libx.so;liby.so;");
}

class ChosenIcdFile : public RealDrivers {
 protected:
  std::string drivers_for(const std::string& setting) {
    environment()["BULKHEAD_DRIVER"] = setting;
    return run(list_drivers()).out;
  }

  std::string drivers_in(const std::string& contents) {
    write_file(path("mine/x.icd"), contents);
    return drivers_for("mine/x.icd");
  }
};

TEST_F(ChosenIcdFile, StandsForItsLibrary) {
  EXPECT_EQ(drivers_for("libx.so:other/b.icd:libx.so"), "libx.so;/opt/lib b.so;");
  for (const char* const contents :
       {"libx.so", "libx.so\r\n", " \tlibx.so \t\n\n", "\xef\xbb\xbflibx.so\r\n"})
    EXPECT_EQ(drivers_in(contents), "libx.so;") << contents;
}

TEST_F(ChosenIcdFile, WithABareNameIsSoughtHereAndThenAmongTheInstalled) {
  EXPECT_EQ(drivers_for("a.icd"), "liba.so;");
  write_file(path("a.icd"), "libmine.so\n");
  EXPECT_EQ(drivers_for("a.icd"), "libmine.so;");
}

TEST_F(ChosenIcdFile, HasARelativeLibraryBesideItOrElseInTheWorkingDirectory) {
  EXPECT_EQ(drivers_in("lib/libx.so\n"), "lib/libx.so;");
  write_file(path("mine/lib/libx.so"), "");
  EXPECT_EQ(drivers_in("lib/libx.so\n"), "mine/lib/libx.so;");
  write_file(path("mine/libx.so"), "");
  EXPECT_EQ(drivers_in("libx.so\n"), "libx.so;");
}

TEST_F(ChosenIcdFile, ThatNamesNothingIsAnError) {
  EXPECT_THAT(drivers_for("mine/x.icd"), HasSubstr("--driver mine/x.icd does not exist"));
  EXPECT_THAT(drivers_for("x.icd"), HasSubstr("is neither here nor in " + path("system").string()));
  EXPECT_THAT(drivers_in(" \r\nlibx.so\n"), HasSubstr("empty first line"));
  EXPECT_THAT(drivers_in(std::string("\xff\xfel\0i\0b\0", 8)), HasSubstr("not UTF-8"));
}

}  // namespace
}  // namespace bulkhead::test
