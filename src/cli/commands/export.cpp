#include <filesystem>
#include "base/report/report.h"
#include "capsule/capsule.h"
#include "capsule/omission.h"
#include "cli/commands/capsules.h"
#include "cli/commands/command.h"
#include "cli/diagnosis/reproducer.h"

namespace bulkhead::cli {
namespace {

int export_capsule(const Arguments& arguments) {
  const std::filesystem::path folder = arguments.options.at("folder");
  const capsule::Capsule capsule = chosen_capsule(arguments);
  diagnosis::export_reproducer(capsule, folder);
  if (const auto omission = capsule::omission_in(capsule))
    print(report::escaped(capsule::warning_about(*omission)) + '\n');
  print(report::escaped(folder.string()) +
        " holds the kernel's code and its input data. To run it there:\n"
        "  cc -std=c99 reproduce.c -o reproduce -lOpenCL && ./reproduce\n");
  return 0;
}

}  // namespace

Command export_command() {
  return {
      .name = "export",
      .summary = "Turn a capsule into a stand-alone C program that you can send to a vendor.",
      .options = {{"capsule", "CAPSULE", "The .capsule file that a fault's report names.", true},
                  {"folder", "FOLDER", "Where to write the program. The folder must be new or empty.", true}},
      .run = export_capsule};
}

}  // namespace bulkhead::cli
