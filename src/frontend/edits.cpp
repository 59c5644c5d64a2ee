#include "frontend/edits.h"

#include <algorithm>
#include <string>
#include <utility>
#include "frontend/parsed_unit.h"

namespace bulkhead::frontend {

std::string Edits::applied_to(const ParsedUnit& unit, Extent whole) && {
  std::ranges::stable_sort(edits_, {},
                           [](const Edit& edit) { return std::pair(edit.extent.begin, edit.extent.end); });
  std::string text;
  for (const Edit& edit : edits_) {
    if (edit.extent.begin < whole.begin) continue;
    text.append(unit.text_of({whole.begin, edit.extent.begin})).append(edit.text);
    whole.begin = edit.extent.end;
  }
  return text.append(unit.text_of(whole));
}

}  // namespace bulkhead::frontend
