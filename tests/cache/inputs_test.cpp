// What the front end says that a build reads.

#include <sys/stat.h>

#include "support/black_box.h"
#include "support/build_inputs.h"

namespace bulkhead::test {
namespace {

// A branch that Clang skips, and that a driver may take.
std::string if_the_driver_says_so(const std::string& text) {
  return "#ifdef cl_vendor_thing\n" + text + "\n#endif\n";
}

class BuildInputs : public BlackBox {
 protected:
  state::Inputs inputs(const std::string& source, const std::string& options = "") {
    return inputs_of(source, options, path());
  }

  // The places that had a file, or those that had none.
  std::vector<std::string> places(bool with_file, const std::string& source,
                                  const std::string& options = "") {
    const state::Inputs found = inputs(source, options);
    EXPECT_TRUE(found.is_complete) << source;
    std::vector<std::string> names;
    for (const state::IncludedFile& file : found.files) {
      if (file.text.has_value() == with_file) names.push_back(Path(file.name).lexically_normal());
    }
    return names;
  }
};

TEST_F(BuildInputs, FollowIncludesHoweverTheyAreSpelled) {
  write_file(path("inc/a.h"), "");
  for (const std::string source :
       {"#include \"a.h\"", " # include<a.h>", "#/*\n*/include /**/ \"a.h\"", "#inc\\\nlude \"a.h\"",
        "#inc\\ \r\nlude \"a\\\n.h\"", "%:include <a.h>", "?\?=include <a.h>", "#import \"a.h\"",
        "#if __has_include(<a.h>)\n#endif"}) {
    EXPECT_THAT(places(true, source, "-I inc"), ElementsAre("inc/a.h")) << source;
    EXPECT_THAT(places(true, if_the_driver_says_so(source), "-I inc"), ElementsAre("inc/a.h")) << source;
  }
  EXPECT_THAT(places(true, "#include NAME", "-I inc -DNAME=<a.h>"), ElementsAre("inc/a.h"));
}

TEST_F(BuildInputs, IgnoreCommentsAndStrings) {
  const std::string source = "// #include NAME __TIME__\nconstant char text[] = \"#include <a.h> __DATE__\";";
  EXPECT_THAT(places(false, source), IsEmpty());
  EXPECT_THAT(places(false, if_the_driver_says_so(source)), IsEmpty());
}

TEST_F(BuildInputs, FollowNestedAndCircularIncludes) {
  write_file(path("with space/sub/a.h"), "#ifndef A\n#define A\n#include \"b.h\"\n#endif");
  write_file(path("with space/sub/b.h"), "#include \"../sub/a.h\"\n");
  EXPECT_THAT(places(true, "#include <sub/a.h>", "-I \"with space\""), Contains("with space/sub/b.h"));
}

TEST_F(BuildInputs, HaveThePlacesWhereAFileCouldAppear) {
  write_file(path("second/a.h"), "");
  EXPECT_THAT(places(false, "#include \"a.h\"", "-I first -I second"), ElementsAre("a.h", "first/a.h"));
  EXPECT_THAT(places(false, "#if __has_include(\"b.h\")\n#endif", "-I second"),
              ElementsAre("b.h", "second/b.h"));
}

TEST_F(BuildInputs, SayWhatTheyCannotKnow) {
  write_file(path("timed.h"), "__TIME__");
  ASSERT_EQ(mkfifo(path("pipe.h").c_str(), 0600), 0);
  for (const std::string& source :
       Command{"__TIME__", "__TIMESTAMP__", R"(asm(".incbin \"data\"");)",
               "#define CAT(a, b) a##b\nCAT(__TI, ME__)", "#include \"timed.h\"", "#include \"pipe.h\"",
               if_the_driver_says_so("#include NAME"), if_the_driver_says_so("__TIME__")})
    EXPECT_FALSE(inputs(source).is_complete) << source;
  EXPECT_FALSE(inputs("WHEN", "-DWHEN=__TIME__").is_complete);
  EXPECT_FALSE(inputs("#include <missing.h>").all_are_found);
  EXPECT_THAT(inputs("#if __has_builtin(__builtin_vendor)\n#endif").tested_macros,
              ElementsAre("__has_builtin(__builtin_vendor)"));
  write_file(path("a.h"), "int here;");
  write_file(path("inc/a.h"), "int there;");
  EXPECT_FALSE(inputs("#include \"a.h\"", "-I inc").can_be_expanded);
}

TEST_F(BuildInputs, ExpandFromTheirCopiesWhateverIsOnDiskNow) {
  write_file(path("inc/a.h"), "#if __has_include(\"b.h\")\nlater\n#else\nfirst __DATE__\n#endif");
  checks::Unit unit{
      .source = "#include <a.h>", .options = "-I inc", .directory = path(), .saved = {.date = "Feb  3 2001"}};
  unit.saved = ask_clang(checks::Wanted::kInputs, unit).inputs;
  write_file(path("inc/a.h"), "edited");
  write_file(path("inc/b.h"), "");
  EXPECT_THAT(ask_clang(checks::Wanted::kExpansion, unit).sources, ElementsAre("\nfirst \"Feb  3 2001\"\n"));
}

}  // namespace
}  // namespace bulkhead::test
