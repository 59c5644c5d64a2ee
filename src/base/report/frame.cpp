#include "base/report/frame.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "base/report/report.h"

namespace bulkhead::report {
namespace {

constexpr std::size_t kMostFramesInText = 8;

std::string place_of(const Frame& frame) {
  if (!frame.file.empty()) return frame.line == 0 ? frame.file : fmt::format("{}:{}", frame.file, frame.line);
  if (!frame.module.empty()) return fmt::format("{}+{:#x}", frame.module, frame.offset);
  return frame.offset == 0 ? "" : fmt::format("{:#x}", frame.offset);
}

std::string text_of(const Frame& frame) {
  const std::string place = place_of(frame);
  if (place.empty() || frame.function.empty()) return frame.function + place;
  return fmt::format("{} ({})", frame.function, place);
}

}  // namespace

bool starts_with_any(std::string_view name, std::span<const char* const> prefixes) {
  return std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

std::span<const Frame> without_frameworks(const Frames& frames) {
  const auto is_users = [](const Frame& frame) { return !frame.is_wrapper && !frame.is_framework; };
  const auto first = std::ranges::find_if(frames, is_users);
  if (first == frames.end()) return frames;
  auto end = std::ranges::find(first, frames.end(), true, &Frame::is_framework);
  while (!is_users(end[-1])) --end;
  return {frames.begin(), end};
}

std::string site_of(const Frames& frames) {
  if (frames.empty()) return "";
  const auto own = std::ranges::find(frames, false, &Frame::is_wrapper);
  const Frame& site = own != frames.end() ? *own : frames.back();
  if (site.line == 0) return text_of(site);
  return place_of({.line = site.line, .file = std::filesystem::path(site.file).filename()});
}

std::string stack_text(const Frames& all) {
  const std::span<const Frame> frames = without_frameworks(all);
  // Wrappers can be deep, and must not crowd out the user's frames. Their outermost says what was called,
  // except in Python, where that is glue.
  const auto own = std::ranges::find(frames, false, &Frame::is_wrapper);
  const std::size_t wrappers = own == frames.end() ? 0 : own - frames.begin();
  const std::size_t first =
      wrappers == 0 || own->file.ends_with(".py") || own->file.starts_with("In[") ? wrappers : wrappers - 1;
  const std::size_t end = std::min(frames.size(), first + kMostFramesInText);
  std::string text;
  for (std::size_t i = first; i < end; ++i) text += "    at " + escaped(text_of(frames[i])) + "\n";
  if (end < frames.size()) text += "    and " + counted(frames.size() - end, "more frame") + "\n";
  return text;
}

}  // namespace bulkhead::report
