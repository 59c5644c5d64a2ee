#pragma once

#include <map>
#include <string>
#include "capsule/capsule.h"
#include "cli/commands/command.h"
#include "cli/diagnosis/trial.h"

// What explain, replay and export share.
namespace bulkhead::cli {

Option source_option();

// The capsule that the arguments name, or else the latest, with the text of --source in it if that is given.
// `file_names` gets the name of that file, by that of the unit which it replaces.
capsule::Capsule chosen_capsule(const Arguments& arguments,
                                std::map<std::string, std::string>* file_names = nullptr);

diagnosis::Tools diagnosis_tools();

}  // namespace bulkhead::cli
