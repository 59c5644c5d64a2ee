#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/report/finding.h"
#include "base/state/recipe.h"
#include "frontend/included_files.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

// A unit with its own macros and includes expanded. The driver's macros stay, since only the driver knows
// what they stand for; it is asked about those that the unit tests.
struct Preprocessed {
  // That a report shows. Generated code can have lines of megabytes.
  static constexpr std::size_t kLongestLine = 400;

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
  // What it has tested with no answer from the driver, and taken as false.
  std::vector<std::string> questions;
  std::vector<Inclusion> inclusions;
  std::vector<Inclusion> tested_inclusions;  // By __has_include.
  std::string missing_file;                  // The first that it did not find. Its directive stays in `text`.
  bool misses_drivers_file = false;          // __has_include has found it for the driver alone.
  bool reads_the_date = false;
  bool has_unknown_input = false;  // Such as the time.
  std::string error;
};

Preprocessed preprocess(const checks::Unit& unit);

// What the unit reads. Nothing if that depends on the answers to its questions.
std::optional<state::Inputs> inputs_of(const checks::Unit& unit, const Preprocessed& preprocessed);

}  // namespace bulkhead::frontend
