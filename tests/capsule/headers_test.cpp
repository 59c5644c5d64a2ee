#include "capsule/gather.h"

#include "support/black_box.h"
#include "support/build_inputs.h"

namespace bulkhead::test {
namespace {

class CapsuleHeaders : public BlackBox {
 protected:
  capsule::Program gather(const std::string& source, const std::string& options,
                          const std::vector<state::Header>& embedded = {}) {
    return capsule::gather_program(
        {.text = source,
         .steps = {{.options = options, .headers = embedded}},
         .record = {.inputs = {inputs_of(source, options, path("work"), embedded)}}},
        0);
  }

  static std::vector<std::string> paths(const capsule::Program& program) {
    std::vector<std::string> all;
    all.reserve(program.headers.size());
    for (const state::Header& header : program.headers) all.push_back(header.name);
    return all;
  }
};

TEST_F(CapsuleHeaders, KeepTheirPlacesRelativeToEachOther) {
  write_file(path("work/my lib/a.h"), "#pragma once\n#include \"../../common/b.h\"\n#include <a.h>\n");
  write_file(path("common/b.h"), "int b;");
  write_file(path("work/my lib/unused.h"), "");
  const auto program =
      gather("#include \"a.h\"\n#include <absent.h>", "-DA=\"x  y\" -I \"my lib/\" -I/nowhere -w");
  EXPECT_THAT(paths(program), ElementsAre("common/b.h", "work/my lib/a.h"));
  EXPECT_EQ(capsule::options_with_headers(program.recipe), "-I \"include/work/my lib\" -DA=\"x  y\" -w");
}

TEST_F(CapsuleHeaders, AbsoluteNamesAreRewritten) {
  const auto program = gather(
      "#include \"" + write_file(path("far/a.h"), "int a;").string() + "\"\n#include \"/dev/zero\"", "");
  EXPECT_THAT(paths(program), ElementsAre("a.h"));
  EXPECT_THAT(program.recipe.text, ::testing::StartsWith("#include <a.h>\n"));
  EXPECT_THAT(capsule::include_folders_of(program.recipe), ElementsAre("."));
}

TEST_F(CapsuleHeaders, EmbeddedOnesComeFirst) {
  write_file(path("work/b.h"), "");
  const auto program =
      gather("#include <sub/a.h>", "", {{"sub/a.h", "#include \"b.h\""}, {"sub/a.h", "second"}});
  EXPECT_THAT(paths(program), ElementsAre("b.h", "embedded-1/sub/a.h"));
  EXPECT_THAT(capsule::include_folders_of(program.recipe), ElementsAre("embedded-1", "."));
}

TEST_F(CapsuleHeaders, OneThatAMacroNamesIsCopiedToo) {
  write_file(path("work/lib/a.h"), "");
  const auto program = gather("#define NAME <a.h>\n#include NAME", "-Ilib");
  EXPECT_THAT(paths(program), ElementsAre("a.h"));
  EXPECT_EQ(capsule::options_with_headers(program.recipe), "-I include/. ");
}

TEST_F(CapsuleHeaders, TheOriginalFoldersStayIfNotAllAreKnown) {
  EXPECT_THAT(gather("#include \"/dev/zero\"", "-Ilib").recipe.steps[0].options,
              HasSubstr("-I " + path("work/lib").string()));
}

}  // namespace
}  // namespace bulkhead::test
