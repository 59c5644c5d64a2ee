// Capsules that were unpacked, and zipped again by other programs.

#include "capsule/format.h"
#include "capsule/samples.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

// Defines pack(), which zips the folder `parts` to stdout. Into a pipe, zipfile writes data descriptors.
constexpr const char* kPythonPacker = R"(
import pathlib, sys, zipfile
def pack(method=zipfile.ZIP_DEFLATED, names=lambda name: [name], zip64=False):
    with zipfile.ZipFile(sys.stdout.buffer, 'w', method) as archive:
        for part in sorted(path for path in pathlib.Path('parts').rglob('*') if path.is_file()):
            for name in names(str(part.relative_to('parts'))):
                with archive.open(name, 'w', force_zip64=zip64) as member:
                    member.write(part.read_bytes())
)";

class Repacking : public BlackBox {
 protected:
  void SetUp() override {
    write_file(path("a.capsule"), to_bytes(full_capsule()));
    ASSERT_TRUE(succeeded(run({"sh", "-c", "mkdir parts && cd parts && cmake -E tar xf ../a.capsule"})));
    ASSERT_EQ(read_file(path("parts/buffers/0")), std::string(256, 'b'));
  }

  // "whole", or why the file is refused.
  std::string reading_of(const Path& file) const try {
    return capsule::load(path(file)) == full_capsule() ? "whole" : "changed";
  } catch (const capsule::Error& error) {
    return error.what();
  }

  // The script writes b.zip.
  std::string after_shell(const std::string& script, const std::string& argument = "") {
    std::filesystem::remove(path("b.zip"));
    EXPECT_TRUE(succeeded(run({"sh", "-c", script, argument}))) << script;
    return reading_of("b.zip");
  }

  std::string after_python(const std::string& code, const std::string& redirection = ">") {
    return after_shell(R"(python3 -c "$0" )" + redirection + " b.zip", kPythonPacker + code);
  }
};

TEST_F(Repacking, ByCMake) {
  EXPECT_EQ(after_shell("cd parts && cmake -E tar cf ../b.zip --format=zip *"), "whole");
  EXPECT_EQ(after_shell("cd parts && cmake -E tar cf ../b.zip --format=zip ."), "whole");
}

TEST_F(Repacking, ByInfoZip) {
  if (run({"sh", "-c", "command -v zip"}).exit_code != 0) GTEST_SKIP() << "zip is not installed";
  for (const char* const script :
       {"cd parts && zip -r ../b.zip .", "zip -r b.zip parts", "zip -r -fz b.zip parts",
        "zip -r -0 -fz b.zip parts", "zip -r -fd b.zip parts", "zip -r - parts | cat > b.zip",
        "echo a note | zip -r -z b.zip parts"})
    EXPECT_EQ(after_shell(script), "whole") << script;
  EXPECT_THAT(after_shell("zip -r -P secret b.zip parts"),
              AllOf(HasSubstr("encrypted"), HasSubstr("zip -r")));
}

TEST_F(Repacking, WithZip64RecordsAndDataDescriptors) {
  // A limit of zero puts the sizes and the offset into the record, and one of 300 a varying choice of them.
  for (const char* const code : {"pack()", "pack(zip64=True)", "zipfile.ZIP64_LIMIT = 0; pack(zip64=True)",
                                 "zipfile.ZIP64_LIMIT = 300; pack(zipfile.ZIP_STORED, zip64=True)"}) {
    for (const char* const redirection : {">", "| cat >"})
      EXPECT_EQ(after_python(code, redirection), "whole") << code << redirection;
  }
}

TEST_F(Repacking, AZip64ArchiveIsCheckedLikeAnyOther) {
  ASSERT_EQ(after_python("zipfile.ZIP64_LIMIT = 0; pack(zipfile.ZIP_STORED, zip64=True)"), "whole");
  const std::string whole = read_file(path("b.zip"));
  const auto with_byte_changed = [&](std::size_t at) {
    std::string bytes = whole;
    bytes.at(at) ^= 1;
    return reading_of(write_file(path("b.zip"), bytes));
  };
  EXPECT_THAT(with_byte_changed(whole.find("bbbb")), HasSubstr("buffers/0 is damaged"));
  const std::size_t size_in_record = whole.rfind("units/1") + std::string_view("units/1").size() + 4;
  EXPECT_THAT(with_byte_changed(size_in_record + 4), HasSubstr("it holds 4096 MiB"));
  for (std::size_t at = whole.find("PK\x01\x02"); at < whole.size(); ++at)
    ASSERT_NE(with_byte_changed(at), "changed") << at;
}

TEST_F(Repacking, InAFolderAndAmongOtherFiles) {
  for (const std::string names :
       {"['bug 7/' + name]", "['./' + name]", "['x' * 300 + '/y/' + name]", "[name, 'backup/' + name]",
        "['bug/' + name, '__MACOSX/bug/' + name, 'bug/' + name + '~']",
        R"([('bug/' + name).replace('/', '\\')])"})
    EXPECT_EQ(after_python("pack(names=lambda name: " + names + ")"), "whole") << names;
}

TEST_F(Repacking, WhatCannotBeReadIsRefusedWithItsCause) {
  EXPECT_THAT(after_python("pack(zipfile.ZIP_BZIP2)"), HasSubstr("only deflate"));
  EXPECT_THAT(after_python("pack(names=lambda name: ['a/' + name, 'b/' + name])"),
              HasSubstr("several capsules, as in a/ and b/"));
  EXPECT_THAT(after_shell("cmake -E tar cf b.zip --format=zip a.capsule"),
              HasSubstr("around the capsule a.capsule; unzip it"));
  EXPECT_THAT(after_shell("cmake -E tar cf b.zip --format=zip parts/units"),
              HasSubstr("capsule.json is missing"));
  EXPECT_THAT(reading_of("parts"), AllOf(HasSubstr("unpacked"), HasSubstr("zip -r")));
}

}  // namespace
}  // namespace bulkhead::test
