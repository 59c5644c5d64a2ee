#include "client/inspection/write_sources.h"

#include <sched.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/os/own_memory.h"
#include "base/state/strided_range.h"
#include "client/inspection/footprint.h"
#include "client/inspection/happens_before.h"
#include "protocol/wire/hash.h"

namespace bulkhead::inspection {
namespace {

constexpr std::size_t kMostWatchedSources = 1024;
// Once a context has hashed this much, larger sources than one piece are only sampled.
constexpr std::size_t kBytesHashedInFull = std::size_t{256} << 20;
constexpr std::size_t kPieceBytes = std::size_t{64} << 10;
constexpr std::size_t kMostRowsInFull = 4096;
constexpr std::size_t kSamples = 32;
constexpr std::size_t kSampleBytes = 256;

// Empty if part of it cannot be read.
std::optional<std::uint64_t> hash_of_source(const state::StridedRange& range, bool is_sampled) {
  const std::size_t row_bytes = range.extent[0];
  const std::size_t total = range.rows() * row_bytes;
  std::string piece;
  std::uint64_t hash = 0;
  for (std::size_t at = 0; at < total; at += std::max(piece.size(), is_sampled ? total / kSamples : 0)) {
    piece.resize(std::min(is_sampled ? kSampleBytes : kPieceBytes, row_bytes - at % row_bytes));
    const void* const from = reinterpret_cast<void*>(range.row(at / row_bytes).start + at % row_bytes);
    if (os::copy_readable(piece.data(), from, piece.size()) != piece.size()) return std::nullopt;
    hash = wire::hash(piece, hash);
  }
  return hash;
}

}  // namespace

void WriteSources::watch(std::shared_ptr<const Footprint> write, ChainPosition position,
                         const state::StridedRange& source) {
  if (sources_.size() == kMostWatchedSources) return;
  const std::size_t bytes = source.rows() * source.extent[0];
  const bool is_sampled =
      source.rows() > kMostRowsInFull || (bytes > kPieceBytes && bytes_hashed_ + bytes > kBytesHashedInFull);
  if (!is_sampled) bytes_hashed_ += bytes;
  if (const std::optional<std::uint64_t> hash = hash_of_source(source, is_sampled))
    sources_.push_back({std::move(write), position, source, is_sampled, *hash});
}

template <typename Predicate>
std::vector<WriteSources::Violation> WriteSources::verify_if(const Predicate& is_due) {
  std::vector<Violation> violations;
  sources_.remove_if([&](const Source& source) {
    if (source.write->is_void) return true;
    if (!is_due(source)) return false;
    const std::optional<std::uint64_t> hash = hash_of_source(source.range, source.is_sampled);
    if (hash != source.hash) violations.push_back({source.write, !hash});
    return true;
  });
  return violations;
}

std::vector<WriteSources::Violation> WriteSources::verify_seen(const VectorClock& host) {
  return verify_if([&](const Source& source) { return host.covers(source.position); });
}

std::vector<WriteSources::Violation> WriteSources::verify_overlapping(const state::StridedRange& range) {
  return verify_if([&](const Source& source) { return source.range.overlaps(range); });
}

}  // namespace bulkhead::inspection
