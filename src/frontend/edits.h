#pragma once

#include <string>
#include <utility>
#include <vector>

#include "frontend/parsed_unit.h"

namespace bulkhead::frontend {

// Collects replacements for parts of a unit's text, and applies them all at once.
class Edits {
 public:
  void replace(Extent extent, std::string text) { edits_.push_back({extent, std::move(text)}); }
  void insert(unsigned offset, std::string text) { replace({offset, offset}, std::move(text)); }

  // That part of the text, with all of them made. Of two that overlap, the first stands.
  std::string applied_to(const ParsedUnit& unit, Extent whole) &&;

 private:
  struct Edit {
    Extent extent;
    std::string text;
  };

  std::vector<Edit> edits_;
};

}  // namespace bulkhead::frontend
