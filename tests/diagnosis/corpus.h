#pragma once

#include <set>
#include <string>
#include <vector>

#include "capsule/capsule.h"
#include "capsule/samples.h"
#include "support/black_box.h"

namespace bulkhead::test {

// Gives `capsule` a launch from a line such as "16x16/8x8+0x4 buffer:400 int:3": the global size, the local
// size and the offset if any, and then the arguments:
//   int:VALUE   local:BYTES   null   same:ARGUMENT   part:PARENT_BYTES:OFFSET:BYTES
//   buffer:BYTES   buffer:BYTES=EVERY_INT   read-only:BYTES   write-only:BYTES
void parse_launch(capsule::Capsule& capsule, const std::string& kernel, const std::string& line);

// A kernel of corpus/*.cl, with what its comments say:
//   // launch: as above
//   // expect: KEY=VALUE KEY~PART ...   of the JSON verdict
//   // BUG                              on each line that may be named
struct Specimen {
  std::string source;
  std::string kernel;
  std::string launch;
  std::vector<std::string> expectations;
  std::set<std::string> guilty_lines;
};

std::ostream& operator<<(std::ostream& stream, const Specimen& specimen);

std::vector<Specimen> read_corpus(const std::string& file);

class Diagnosis : public BlackBox {
 protected:
  // Oclgrind preloads its library ahead of the sanitizer's.
  Diagnosis() { environment()["ASAN_OPTIONS"] += ":verify_asan_link_order=0"; }

  // A fault on the first device of the drivers in use. With no kernel, it is a fault of the build.
  capsule::Capsule capsule_of(const std::string& source, const std::string& kernel = "",
                              const std::string& launch = "");

  // Gives its path.
  std::string save(const capsule::Capsule& capsule);

  // Runs `bulkhead explain --json`.
  Report explain(const capsule::Capsule& capsule, const Command& flags = {});

  // The test driver, as "Test GPU", and then the real one.
  void use_both_drivers(const Environment& misbehaviour);
};

}  // namespace bulkhead::test
