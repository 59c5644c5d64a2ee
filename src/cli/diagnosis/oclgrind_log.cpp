#include "cli/diagnosis/oclgrind_log.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "base/report/finding.h"
#include "base/state/launch.h"
#include "cli/diagnosis/text.h"

namespace bulkhead::diagnosis {
namespace {

using report::Defect;
using report::Finding;

struct MessagePrefix {
  std::string_view text;
  Defect defect;
};

constexpr std::array kMessagePrefixes{
    MessagePrefix{"Invalid read of size", Defect::kOutOfBounds},
    MessagePrefix{"Invalid write of size", Defect::kOutOfBounds},
    MessagePrefix{"Index (", Defect::kOutOfBounds},
    MessagePrefix{"Invalid memory load", Defect::kMisaligned},
    MessagePrefix{"Invalid memory store", Defect::kMisaligned},
    MessagePrefix{"Unaligned address", Defect::kMisaligned},
    MessagePrefix{"Invalid write to read-only", Defect::kForbiddenAccess},
    MessagePrefix{"Invalid read from write-only", Defect::kForbiddenAccess},
    MessagePrefix{"Uninitialized address", Defect::kUninitializedAddress},
    MessagePrefix{"Work-group divergence detected (barrier)", Defect::kBarrierDivergence},
    MessagePrefix{"Work-group divergence detected (async copy)", Defect::kAsyncCopy},
    MessagePrefix{"Work-item finished without waiting", Defect::kAsyncCopy},
    MessagePrefix{"Invalid wait event", Defect::kAsyncCopy},
    MessagePrefix{"Read-write data race", Defect::kRace},
    MessagePrefix{"Write-write data race", Defect::kRace},
    MessagePrefix{"Controlflow depends on uninitialized", Defect::kUninitializedBranch},
    MessagePrefix{"Instruction depends on an uninitialized index", Defect::kUninitializedBranch},
    MessagePrefix{"Uninitialized value written", Defect::kUninitialized},
};

std::string_view after(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + marker.size());
}

template <typename Number = std::uint64_t>
std::optional<Number> number_after(std::string_view text, std::string_view marker, int base = 10) {
  const std::string_view digits = after(text, marker);
  Number number = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), number, base).ec != std::errc())
    return std::nullopt;
  return number;
}

// Reads "x,y,z" after a marker that ends in "(".
state::Range point_after(std::string_view text, std::string_view marker) {
  const auto x = number_after(text, marker);
  const std::string_view rest = after(text, marker);
  const auto y = number_after(rest, ",");
  const auto z = number_after(after(rest, ","), ",");
  return x && y && z ? state::Range{*x, *y, *z} : state::Range();
}

OclgrindError read_first_line(std::string_view line, Defect defect) {
  Finding finding{defect};
  if (defect == Defect::kRace) {
    finding.one.access = line.starts_with("Read") ? "read-write" : "write-write";
  } else if (contains(line, " write ") || contains(line, " written ") || contains(line, " store ")) {
    finding.one.access = "write";
  } else if (contains(line, " read ") || contains(line, " load ")) {
    finding.one.access = "read";
  }
  for (const std::string space : {"global", "local", "private", "constant"}) {
    if (contains(line, space + " memory")) finding.memory = space;
  }
  if (const auto length = number_after(line, "array size (")) {
    // Some versions print a negative index as unsigned.
    const auto wrapped = static_cast<std::int64_t>(number_after(line, "Index (").value_or(0));
    finding.index = number_after<std::int64_t>(line, "Index (").value_or(wrapped);
    finding.object_size = *length;
  }
  return {finding, std::string(line), number_after(line, "of size ").value_or(0),
          number_after(line, "address 0x", 16)};
}

void read_detail(std::string_view line, Finding& finding) {
  if (line.starts_with("Second entity:") || line.starts_with("Previous work-items executed"))
    finding.other.emplace();
  Finding::Side& side = finding.other ? *finding.other : finding.one;
  if (line.starts_with("At line ")) {
    side.place.line = number_after(line, "At line ").value_or(0);
    side.place.column = number_after(line, "(column ").value_or(0);
    const std::string_view file = after(line, " of ");
    side.place.file = file.substr(0, file.rfind(':'));
  } else if (line.starts_with("Work-group:")) {
    side.work_group = point_after(line, "(");
  } else if (line.starts_with("  ")) {
    // An instruction or a line of source. Only a declared array's overrun needs the instruction, for the kind
    // of access and the address space.
    if (finding.index && finding.one.access.empty()) {
      finding.one.access = line.starts_with("  store ") ? "write" : "read";
      finding.memory = contains(line, "addrspace(3)")   ? "local"
                       : contains(line, "addrspace(2)") ? "constant"
                       : contains(line, "addrspace(1)") ? "global"
                                                        : "private";
    }
  } else if (contains(line, "Group(")) {
    side.work_item = point_after(line, "Global(");
    side.work_group = point_after(line, "Group(");
  }
}

// Oclgrind reports a declared array's overrun twice: once with the address, once with the index.
void merge_array_overruns(std::vector<OclgrindError>& errors) {
  for (std::size_t i = 0; i + 1 < errors.size(); ++i) {
    Finding& access = errors[i].finding;
    const Finding& array = errors[i + 1].finding;
    if (access.defect == Defect::kOutOfBounds && !access.index && array.index &&
        access.one.place.line == array.one.place.line && access.one.place.column == array.one.place.column &&
        access.one.work_item == array.one.work_item) {
      access.index = array.index;
      access.object_size = array.object_size;
    }
  }
}

}  // namespace

OclgrindLog parse_oclgrind_log(std::string_view log) {
  OclgrindLog parsed;
  bool in_finding = false;
  bool in_fatal_error = false;
  for (const std::string_view line : lines_of(log)) {
    if (line.empty()) continue;
    if (line.starts_with('\t')) {
      if (!in_finding) continue;
      read_detail(line.substr(1), parsed.errors.back().finding);
      parsed.errors.back().copies_block |= contains(line, "@llvm.memcpy");
      continue;
    }
    const auto* const prefix = std::ranges::find_if(
        kMessagePrefixes, [&](const MessagePrefix& o) { return line.starts_with(o.text); });
    in_finding = prefix != kMessagePrefixes.end();
    if (in_finding) {
      parsed.errors.push_back(read_first_line(line, prefix->defect));
    } else if (in_fatal_error || parsed.doubt.empty()) {
      parsed.doubt = line;
    }
    in_fatal_error = line.starts_with("OCLGRIND FATAL ERROR");  // The cause is on the next line.
  }
  merge_array_overruns(parsed.errors);
  // A copy of padding is no bug, and a later use of what was copied gets a message of its own.
  const auto is_unset_copy = [](const OclgrindError& error) {
    return error.finding.defect == Defect::kUninitialized && error.copies_block;
  };
  parsed.has_unset_copies = std::erase_if(parsed.errors, is_unset_copy) != 0;
  return parsed;
}

}  // namespace bulkhead::diagnosis
