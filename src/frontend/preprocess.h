#pragma once

#include <string>
#include <vector>

#include "checks/analysis.h"
#include "report/conflict.h"
#include "state/recipe.h"

namespace bulkhead::frontend {

// A unit with its own macros and includes expanded. The driver's macros stay, since only the driver knows
// what they stand for; it is asked about those that the unit tests.
struct Preprocessed {
  struct Line {
    std::string file;  // This and the next follow #line.
    unsigned number = 0;
    std::string text;
  };
  struct Token {
    unsigned offset = 0;  // In `text`.
    unsigned line = 0;    // Among `lines`.
    unsigned column = 0;
  };

  // Where the user wrote what is at that offset of `text`.
  report::Place place_at(unsigned offset) const;
  // "kernel.cl:12".
  std::string place_of(unsigned offset) const;

  std::string text;
  std::vector<Line> lines;
  std::vector<Token> tokens;
  std::vector<std::string> questions;  // Macros that it has tested, and taken to be undefined.
  std::vector<state::Header> files;
  bool names_a_file_in_full = false;
  bool reads_the_clock = false;
  std::string error;
};

Preprocessed preprocess(const checks::Unit& unit);

}  // namespace bulkhead::frontend
