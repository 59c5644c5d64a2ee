#include "client/model/base/blob_filler.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/mapping.h"
#include "base/os/parallel_copy.h"
#include "base/os/thread_team.h"
#include "base/state/blob.h"
#include "base/state/byte_ranges.h"

namespace bulkhead::model {
namespace {

constexpr std::size_t kZeroPiece = 4096;
constexpr std::size_t kSmallestSparsePart = std::size_t{256} << 10;
// Fresh small pages take about this many times as long to fill as recycled huge ones.
constexpr std::size_t kSparsePartPerByte = 4;
constexpr std::size_t kPopulatedAhead = std::size_t{64} << 20;

void append_range(std::vector<state::ByteRange>& ranges, state::ByteRange next) {
  if (ranges.empty() || ranges.back().end() != next.start) return ranges.push_back(next);
  ranges.back().size += next.size;
}

// A guess, which spares full parts a pass.
bool looks_sparse(std::string_view part) {
  constexpr std::size_t kSamples = 15;
  std::size_t used = 0;
  for (std::size_t sample = 0; sample < kSamples; ++sample)
    used += os::is_zeros(part.substr(part.size() / kSamples * sample, kZeroPiece)) ? 0 : 1;
  return 2 * used < kSamples;
}

std::vector<state::ByteRange> used_pieces_of(std::string_view part, os::Team team) {
  std::vector<char> is_used((part.size() + kZeroPiece - 1) / kZeroPiece);
  const auto look = [&](std::size_t start, std::size_t size) {
    for (std::size_t at = start; at < start + size; at += kZeroPiece)
      is_used[at / kZeroPiece] = os::is_zeros(part.substr(at, kZeroPiece)) ? 0 : 1;
  };
  os::share_out(part.size(), look, team);
  std::vector<state::ByteRange> used;
  for (std::size_t at = 0; at < part.size(); at += kZeroPiece) {
    if (is_used[at / kZeroPiece] != 0) append_range(used, {at, std::min(kZeroPiece, part.size() - at)});
  }
  return used;
}

std::size_t bytes_in(const std::vector<state::ByteRange>& ranges) {
  std::size_t bytes = 0;
  for (const state::ByteRange& range : ranges) bytes += range.size;
  return bytes;
}

}  // namespace

// False if that would take memory.
bool BlobFiller::clear(std::size_t bytes) {
  using enum state::Blob::Backing;
  return blob_->backing() == kNewFile ||
         (blob_->backing() == kAnonymousPages && os::discard_pages(blob_->data() + done_, bytes));
}

void BlobFiller::populate(std::size_t bytes) {
  if (done_ + bytes <= populated_) return;
  populated_ = std::min(blob_->size(), done_ + (has_holes_ ? bytes : std::max(bytes, kPopulatedAhead)));
  os::parallel_populate(blob_->data() + done_, populated_ - done_, team_);
}

void BlobFiller::append(std::string_view part, std::vector<state::ByteRange> present) {
  const bool may_be_sparse = part.size() >= kSmallestSparsePart;
  if (may_be_sparse && bytes_in(present) == part.size() && looks_sparse(part))
    present = used_pieces_of(part, team_);
  const bool is_sparse = may_be_sparse && bytes_in(present) * kSparsePartPerByte <= part.size();
  has_holes_ |= is_sparse;
  const bool is_cleared = is_sparse && clear(part.size());
  if (!is_cleared) populate(part.size());

  char* const to = blob_->data() + done_;
  std::size_t at = 0;
  for (const state::ByteRange& range : present) {
    if (!is_cleared) std::memset(to + at, 0, range.start - at);
    os::parallel_copy(to + range.start, part.data() + range.start, range.size, team_);
    if (is_sparse) append_range(filled_, {done_ + range.start, range.size});
    at = range.end();
  }
  if (!is_cleared) std::memset(to + at, 0, part.size() - at);
  if (!is_sparse) append_range(filled_, {done_, part.size()});
  done_ += part.size();
}

std::shared_ptr<state::Blob> BlobFiller::finish() && {
  if (has_holes_) blob_->note_filled(std::move(filled_));
  return std::move(blob_);
}

}  // namespace bulkhead::model
