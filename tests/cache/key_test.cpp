#include "cache/key.h"

#include <sys/stat.h>

#include <set>

#include "support/black_box.h"

namespace bulkhead::test {
namespace {

class CacheKey : public BlackBox {
 protected:
  std::optional<cache::Key> key(const std::string& source, const std::string& options = "",
                                const std::string& variable = "") {
    const compiler::DriverVariables variables({variable});
    const compiler::Build build{{source}, options, folder.native(), variables};
    return cache::key_for(build, compiler::headers_of(build), identity);
  }

  // Whether there is a key, and writing that file changes it.
  bool depends_on(const Path& file, const std::string& source, const std::string& options = "",
                  const std::string& variable = "") {
    const auto before = key(source, options, variable);
    write_file(folder / file, read_file(folder / file) + "int more;\n");
    const auto after = key(source, options, variable);
    return before && after && before != after;
  }

  Path folder = path("job");
  std::vector<std::string> identity{"device", "1.0"};
};

TEST_F(CacheKey, DiffersWithEachInput) {
  std::set keys{key("a"), key("b"), key("a", "-DX"), key("a-DX"), key("a", "", "POCL_EXTRA_BUILD_FLAGS=-DX")};
  identity = {"device1", ".0"};
  keys.insert(key("a"));
  EXPECT_THAT(keys, AllOf(SizeIs(6), Not(Contains(std::nullopt))));
  EXPECT_EQ(key("a"), key("a", "", "POCL_CACHE_DIR=/elsewhere"));
}

TEST_F(CacheKey, FollowsIncludesHoweverTheyAreSpelled) {
  write_file(folder / "inc/a.h", "");
  for (const char* const source :
       {"#include \"a.h\"", " # include<a.h>", "#/*\n*/include /**/ \"a.h\"", "#inc\\\nlude \"a.h\"",
        "#inc\\ \r\nlude \"a\\\n.h\"", "%:include <a.h>", "#if 0\n#include <a.h>\n#endif"}) {
    EXPECT_TRUE(depends_on("inc/a.h", source, "-I inc")) << source;
  }
}

TEST_F(CacheKey, FollowsFoldersHoweverTheyAreGiven) {
  write_file(folder / "inc/a.h", "");
  write_file(folder / "with space/a.h", "");
  EXPECT_TRUE(depends_on("inc/a.h", "#include <a.h>", "-D X=1 -cl-mad-enable -Iinc"));
  EXPECT_TRUE(depends_on("inc/a.h", "#include <a.h>", "-I " + (folder / "inc").string()));
  EXPECT_TRUE(depends_on("with space/a.h", "#include <a.h>", "-I \"with space\""));
  EXPECT_TRUE(depends_on("inc/a.h", "#include <a.h>", "", "POCL_EXTRA_BUILD_FLAGS=-I inc"));
  EXPECT_TRUE(depends_on("inc/a.h", "#include <a.h>", "", "CPATH=inc"));
}

TEST_F(CacheKey, FollowsNestedAndCircularIncludes) {
  write_file(folder / "inc/sub/a.h", "#include \"b.h\"\n");
  write_file(folder / "inc/sub/b.h", "#include \"../sub/a.h\"\n");
  EXPECT_TRUE(depends_on("inc/sub/b.h", "#include <sub/a.h>", "-I inc"));
}

TEST_F(CacheKey, ChangesWhenAHeaderAppearsThatCouldShadowAnother) {
  write_file(folder / "second/a.h", "");
  EXPECT_TRUE(depends_on("first/a.h", "#include \"a.h\"", "-I first -I second"));
  EXPECT_TRUE(depends_on("a.h", "#include \"a.h\"", "-I first -I second"));
}

TEST_F(CacheKey, SurvivesAMoveOfTheJobsFolder) {
  write_file(folder / "a.h", "int a;");
  const auto before = key("#include \"a.h\"");
  std::filesystem::rename(folder, path("moved"));
  folder = path("moved");
  ASSERT_TRUE(before);
  EXPECT_EQ(key("#include \"a.h\""), before);
}

TEST_F(CacheKey, IsNothingWhenInputsCannotBeKnown) {
  write_file(folder / "dated.h", "__DATE__");
  write_file(folder / "nearby.h", "");
  ASSERT_EQ(mkfifo((folder / "pipe.h").c_str(), 0600), 0);
  for (const char* const source :
       {"#include NAME", "#include \"missing.h\"", "#include <nearby.h>", "#include_next \"nearby.h\"",
        "#if __has_include(\"x\")", "__TIME__", "__TIMESTAMP__", "__DA\\\nTE__", "#include \"dated.h\"",
        "#include \"pipe.h\"", "#import \"nearby.h\"", "?\?=include \"nearby.h\"", "#include \""}) {
    EXPECT_EQ(key(source), std::nullopt) << source;
  }
  for (const char* const options : {"-include nearby.h", "@file", "-Wp,-include,x", "-DWHEN=__TIME__", "-I",
                                    "-isystem x", "-DX=\"a -include b\""}) {
    EXPECT_EQ(key("", options), std::nullopt) << options;
  }
  EXPECT_EQ(key("", "", "POCL_EXTRA_BUILD_FLAGS=-include nearby.h"), std::nullopt);
}

}  // namespace
}  // namespace bulkhead::test
