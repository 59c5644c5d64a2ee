#include "worker/objects/wipes.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <utility>
#include <variant>
#include <vector>

#include "base/drivers/fills.h"
#include "base/report/report.h"
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "protocol/wire/operations.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {
namespace {

constexpr cl_uint4 kZeros{};

Real<cl_event> fill_image_with_zeros(cl_command_queue queue, cl_mem image, const state::Size3& extent) {
  constexpr state::Size3 kCorner{};
  cl_event event = nullptr;
  check(required(api(queue).clEnqueueFillImage)(queue, image, &kZeros, kCorner.data(), extent.data(), 0,
                                                nullptr, &event));
  return Real<cl_event>(event);
}

}  // namespace

Real<cl_event> fill_with_byte(cl_command_queue queue, cl_mem buffer, state::ByteRange range,
                              std::uint8_t value, std::vector<cl_event> waits) {
  std::array<std::uint8_t, sizeof kZeros> pattern{};
  pattern.fill(value);
  // A wider pattern fills faster.
  const std::size_t width = std::gcd(std::gcd(range.start, range.size), pattern.size());
  Real<cl_event> last;
  for (std::size_t at = range.start; at < range.end(); at += drivers::kMostFillRepeats * width) {
    cl_event event = nullptr;
    check(required(api(queue).clEnqueueFillBuffer)(
        queue, buffer, pattern.data(), width, at,
        std::min(range.end() - at, drivers::kMostFillRepeats * width), static_cast<cl_uint>(waits.size()),
        data_or_null(waits), &event));
    last = Real<cl_event>(event);
    waits = {event};
  }
  return last;
}

void Wipes::add(state::Id id, Wipe wipe) { wipes_[id] = std::make_shared<Wipe>(std::move(wipe)); }

void Wipes::add_part(state::Id id, state::Id parent) {
  if (const auto whole = wipes_.find(parent); whole != wipes_.end()) wipes_.emplace(id, whole->second);
}

cl_int Wipes::start_all(const wire::Operation& operation, cl_command_queue queue,
                        std::vector<cl_event>& waits) try {
  if (const auto* launch = std::get_if<state::Launch>(&operation)) {
    for (const state::Argument& argument : launch->arguments) start_one(argument.object, queue, waits);
  }
  for (const state::Id id : wire::objects_moved_by(operation)) start_one(id, queue, waits);
  return CL_SUCCESS;
} catch (const DriverError& error) {
  return error.status();
}

void Wipes::start_one(state::Id id, cl_command_queue queue, std::vector<cl_event>& waits) {
  const auto found = wipes_.find(id);
  if (found == wipes_.end()) return;
  Wipe& wipe = *found->second;
  try {
    if (!wipe.event) {
      wipe.event = wipe.image_extent ? fill_image_with_zeros(queue, wipe.memory, *wipe.image_extent)
                                     : fill_with_byte(queue, wipe.memory, {0, wipe.size});
      check(api(queue).clFlush(queue));  // Another queue may come to wait for it.
    }
  } catch (const DriverError& error) {
    if (may_mean_broken_context(error.status())) throw;
    report::say_once("wipe",
                     "a new buffer or image may not start as zeros on this worker: the driver refused to "
                     "fill it (" +
                         report::status_name(error.status()) + ')');
  }
  if (!wipe.event || status_of(wipe.event.get()) == CL_COMPLETE) {
    std::erase(waits, wipe.event.get());  // An object may come twice.
    wipes_.erase(found);
    return;
  }
  waits.push_back(wipe.event.get());
}

}  // namespace bulkhead::worker
