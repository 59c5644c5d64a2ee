#include "client/recovery/kernel_output.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "protocol/wire/hash.h"

namespace bulkhead::recovery {
namespace {

// Moves `text` to `line`, up to and with its first newline. False if it had none.
bool complete_line(std::string& line, std::string_view& text) {
  const std::size_t newline = text.find('\n');
  const std::size_t length = std::min(newline, text.size() - 1) + 1;
  line += text.substr(0, length);
  text.remove_prefix(length);
  return newline != std::string_view::npos;
}

}  // namespace

void KernelOutput::Lines::add(std::string_view text) {
  while (!text.empty()) {
    if (complete_line(unfinished, text)) ++counts[wire::hash(std::exchange(unfinished, {}))];
  }
}

bool KernelOutput::Lines::remove(std::uint64_t hash, std::uint64_t times) {
  const auto found = counts.find(hash);
  if (found == counts.end()) return false;
  found->second -= std::min(found->second, times);
  if (found->second == 0) counts.erase(found);
  return true;
}

std::string KernelOutput::release_line() {
  const std::string line = std::exchange(line_, {});
  std::size_t known = std::exchange(replayed_, 0);
  if (line.ends_with('\n') && repeats_.remove(wire::hash(line))) return {};
  if (repeats_.unfinished.starts_with(line)) {
    repeats_.unfinished.erase(0, line.size());
    return {};
  }
  if (line.starts_with(repeats_.unfinished))
    known = std::max(known, std::exchange(repeats_.unfinished, {}).size());
  return line.substr(known);
}

std::string KernelOutput::without_repeats(std::string_view text) {
  std::string fresh;
  while (!text.empty()) {
    if (complete_line(line_, text) || (repeats_.counts.empty() && line_.size() >= repeats_.unfinished.size()))
      fresh += release_line();
  }
  return fresh;
}

std::string KernelOutput::take(std::string_view text) {
  std::string fresh = repeats_.empty() && line_.empty() ? std::string(text) : without_repeats(text);
  shown_.add(fresh);
  if (since_cut_) since_cut_->add(fresh);
  return fresh;
}

void KernelOutput::begin_replay() {
  repeats_ = shown_;
  since_cut_.reset();
  line_.clear();
  replayed_ = 0;
  has_replay_differed_ = false;
}

void KernelOutput::take_replayed(std::string_view text) {
  has_replay_differed_ |= !without_repeats(text).empty();
  replayed_ = line_.size();
}

std::string KernelOutput::end_replay() {
  if (repeats_.empty() && line_.empty()) return {};
  std::string fresh = release_line();
  // What did not come again, such as a skipped launch's output, will not in a later replay either.
  for (const auto& [hash, times] : std::exchange(repeats_, {}).counts) shown_.remove(hash, times);
  shown_.add(fresh);
  return fresh;
}

std::size_t KernelOutput::bytes() const {
  constexpr std::size_t kBytesPerLine = 48;
  return shown_.counts.size() * kBytesPerLine + shown_.unfinished.capacity();
}

}  // namespace bulkhead::recovery
