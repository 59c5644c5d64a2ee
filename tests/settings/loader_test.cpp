// tests/packages/test_own_loaders.py has the real loaders of conda-forge, CUDA and PyOpenCL.
#include "base/settings/loader.h"

#include <dlfcn.h>

#include <iostream>

#include "base/os/decoy_library.h"
#include "base/settings/settings.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

PROGRAM(lists_the_drivers_of_a_loader) {
  settings::follow_loaders({settings::Loader::in_file(arguments.at(0)).value()});
  for (const std::string& driver : settings::real_drivers(settings::current())) std::cout << driver << ';';
}

class LoaderRules : public BlackBox {
 protected:
  LoaderRules() {
    environment().erase("OCL_ICD_VENDORS");
    write_file(folder_ / "a.icd", "liba.so\n");
    write_file(path("other/b.icd"), "libb.so\n");
  }

  // The drivers of a loader that was built for folder_, and holds these further strings.
  std::string drivers_with(const Command& strings) {
    std::string image;
    for (const std::string& text : joined(
             {"OCL_ICD_VENDORS", "clIcdGetPlatformIDsKHR", "see /etc/OpenCL/vendors", folder_ / ""}, strings))
      image += text + '\0';
    return run(lists_the_drivers_of_a_loader({write_file(path("env/lib/libOpenCL.so.1"), image)})).out;
  }

  const Path folder_ = path("env/etc/OpenCL/vendors");
};

TEST_F(LoaderRules, ItsOwnFolderIsTheDefault) {
  EXPECT_EQ(drivers_with({}), "liba.so;");
  environment()["OCL_ICD_VENDORS"] = "other";
  EXPECT_EQ(drivers_with({}), "libb.so;");
}

TEST_F(LoaderRules, ItsFolderMayFollowMachineCodeAndHoldAnyLetters) {
  const std::string folder = "/home/josé/etc/OpenCL/vendors";
  const std::string image = "H\x83\xc4\x08\xc3" + folder + '\0' + "OCL_ICD_VENDORS clIcdGetPlatformIDsKHR";
  EXPECT_EQ(settings::Loader::in_file(write_file(path("libOpenCL.so"), image)).value().vendors_folder,
            folder);
}

TEST_F(LoaderRules, AVariableCountsOnlyIfItReadsThat) {
  environment()["OPENCL_VENDOR_PATH"] = "other";
  environment()["OCL_ICD_FILENAMES"] = "libz.so";
  EXPECT_EQ(drivers_with({}), "liba.so;");
  EXPECT_EQ(drivers_with({"OPENCL_VENDOR_PATH"}), "libb.so;");
  EXPECT_EQ(drivers_with({"OCL_ICD_FILENAMES"}), "libz.so;liba.so;");
}

TEST_F(LoaderRules, OnlyCondaForgesOclIcdReadsSubfolders) {
  std::filesystem::remove(folder_ / "a.icd");
  std::filesystem::create_directory_symlink(path("other"), folder_ / "ocl-icd-system");
  EXPECT_EQ(drivers_with({"OCL_ICD_PLATFORM_SORT"}), "");
  EXPECT_EQ(drivers_with({"conda-forge"}), "");
  EXPECT_EQ(drivers_with({"OCL_ICD_PLATFORM_SORT", "conda-forge"}), "libb.so;");
}

TEST_F(LoaderRules, TheDriverInPyOpenClsWheelComesLastUnlessOneLibraryIsNamed) {
  write_file(path("env/lib/pocl.icd"), "libpocl-1.so");
  const std::string bundled = std::filesystem::canonical(write_file(path("env/lib/libpocl-1.so"), ""));
  EXPECT_EQ(drivers_with({}), "liba.so;");
  EXPECT_EQ(drivers_with({"PYOPENCL_HOME"}), "liba.so;" + bundled + ';');
  environment()["OCL_ICD_VENDORS"] = "libb.so";
  EXPECT_EQ(drivers_with({"PYOPENCL_HOME"}), "libb.so;");
}

TEST_F(LoaderRules, ADriverFor32BitsBesideItIsPassedOver) {
  write_file(path("env/lib/liba.so"), "\177ELF\1");
  EXPECT_EQ(drivers_with({}), "liba.so;");
}

TEST_F(LoaderRules, ALoaderIsNoDriver) {
  write_file(folder_ / "cuda.icd", path("env/lib/libOpenCL.so.1").string());
  EXPECT_EQ(drivers_with({}), "liba.so;");
}

PROGRAM(opens_a_hidden_driver) {
  for (const std::string& name : arguments) {
    os::load_decoy_library(name);
    void* const library = dlopen(name.c_str(), RTLD_LAZY);
    ASSERT_NE(library, nullptr);
    EXPECT_EQ(dlsym(library, "clGetExtensionFunctionAddress"), nullptr);
    dlclose(library);
  }
  EXPECT_THAT(read_file("/proc/self/maps"), ::testing::ContainsRegex("rw-p[^\n]*\\[stack\\]"));
}

TEST_F(BlackBox, ADecoyKeepsADriverOutOfTheProcess) {
  EXPECT_TRUE(succeeded(run(opens_a_hidden_driver({"libpocl.so.2", built("tests/libtest-driver.so")}))));
}

}  // namespace
}  // namespace bulkhead::test
