#include "client/inspection/footprint.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/strided_range.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {
namespace {

__extension__ using WideOffset = __int128;

WideOffset integer_in(const state::Bytes& bytes, const wire::Parameter& parameter) {
  const WideOffset value = wire::from_bytes<std::uint64_t>(bytes);
  const WideOffset modulus = WideOffset{1} << (8 * std::min(bytes.size(), sizeof(std::uint64_t)));
  return parameter.type.starts_with('u') || value < modulus / 2 ? value : value - modulus;
}

// The part of `whole` that the launch's work-items reach through a linear offset.
state::ByteRange narrowed(state::ByteRange whole, const wire::MemoryUse& use, const state::Launch& launch,
                          const std::vector<wire::Parameter>& parameters) {
  if (!use.offset || !launch.global) return whole;
  WideOffset first =
      use.offset->constant + WideOffset{use.offset->per_item} * launch.offset.value_or(state::Size3{})[0];
  for (const auto& [index, factor] : use.offset->per_argument) {
    if (index >= parameters.size()) return whole;
    first += factor * integer_in(launch.arguments[index].bytes, parameters[index]);
  }
  const WideOffset last = first + use.offset->per_item * (WideOffset{launch.global->front()} - 1);
  const auto within = [&](WideOffset offset) {
    return static_cast<std::size_t>(std::clamp<WideOffset>(offset, 0, whole.size));
  };
  const std::size_t start = within(std::min(first, last));
  return {whole.start + start, within(std::max(first, last) + use.width) - start};
}

}  // namespace

std::vector<Reach> reaches_of(const Touch& touch, const std::vector<wire::Parameter>& parameters) {
  const Footprint::Access& access = touch.access();
  const std::optional<Footprint::Launch>& launch = touch.command->launch;
  if (!launch || !access.argument || parameters.size() != launch->launch.arguments.size())
    return {{access.range, access.is_write}};
  std::vector<Reach> reaches;
  for (const wire::MemoryUse& use : parameters[*access.argument].uses)
    reaches.push_back(
        {state::StridedRange::of(narrowed(access.range.span(), use, launch->launch, parameters)),
         use.is_write, &use});
  return reaches;
}

}  // namespace bulkhead::inspection
