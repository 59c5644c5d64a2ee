#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/fd.h"
#include "base/os/mapping.h"
#include "base/report/difference.h"
#include "base/state/fields.h"
#include "capsule/capsule.h"
#include "protocol/checks/analysis.h"

// A capsule's arguments as typed arrays.
namespace bulkhead::diagnosis {

// An argument that has a value: a number, a vector, a structure, a buffer or an image.
struct TypedArgument {
  std::size_t index = 0;
  std::string name;  // Empty without the source.
  state::Id memory = state::Id::kNone;
  report::Scalar scalar;
  std::vector<std::uint64_t> shape;  // Outermost first. A vector's lanes and a pixel's channels come last.
  std::uint64_t row_pitch = 0;       // In bytes, for an image whose rows have gaps.
  std::optional<std::string_view> before;  // Nothing if the capsule omits it.
};

// They point into the capsule. `kernel` is empty without the source.
std::vector<TypedArgument> typed_arguments(const capsule::Capsule& capsule, const checks::Kernel& kernel);

// What a run has left in a capsule's buffers and images.
class Outputs {
 public:
  // `file` has the contents of the capsule's memories. The capsule must outlive this.
  Outputs(const capsule::Capsule& capsule, const os::Fd& file);

  std::string_view of(const TypedArgument& argument) const;

 private:
  const capsule::Capsule& capsule_;
  std::map<state::Id, std::uint64_t> starts_;
  os::Mapping bytes_;
};

// Writes NumPy's .npz format: "before/NAME" for each argument, "after/NAME" if there are outputs, and the
// launch's "kernel" and ranges. Throws capsule::Error.
void write_npz(int fd, const capsule::Capsule& capsule, const checks::Kernel& kernel, const Outputs* outputs);

}  // namespace bulkhead::diagnosis
