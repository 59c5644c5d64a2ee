#include "protocol/wire/ring.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "protocol/wire/codec.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/hash.h"

#include <optional>
#include <string_view>
#include <utility>

namespace bulkhead::wire {
namespace {

constexpr std::size_t kLineBytes = 64;
constexpr std::size_t kLinesAhead = 4;

// Precedes each message in the ring, so that the reader can find its end and detect damage.
struct FrameHeader {
  std::uint64_t size;
  // Checked first, so that the reader never waits for a body whose size is damaged.
  std::uint32_t size_check;
  std::uint32_t body_check;
};

std::uint32_t check_of(std::uint64_t size, std::uint64_t frame_number) {
  return static_cast<std::uint32_t>(Fingerprint().add(size).add(frame_number).value());
}

// Empties the buffer, and frees its memory if a huge message has made it large.
void empty_buffer(Bytes& buffer) {
  constexpr std::size_t kWorthKeeping = std::size_t{2} << 20;
  buffer.clear();
  if (buffer.capacity() > kWorthKeeping) buffer.shrink_to_fit();
}

}  // namespace

std::size_t RingWriter::begin_frame() {
  const std::size_t start = backlog_.size();
  backlog_.append(sizeof(FrameHeader), '\0');
  return start;
}

void RingWriter::end_frame(std::size_t start) {
  const std::string_view body = std::string_view(backlog_).substr(start + sizeof(FrameHeader));
  const FrameHeader header{body.size(), check_of(body.size(), frames_++),
                           static_cast<std::uint32_t>(hash(body))};
  std::memcpy(&backlog_[start], &header, sizeof header);
}

std::size_t RingWriter::room() {
  const auto free_bytes = [this] { return storage_.size() - (written_ - known_read_); };
  if (free_bytes() >= backlog()) return free_bytes();
  positions_.writer_waits = 1;
  const std::uint64_t read = positions_.read;
  if (read < known_read_ || read > written_) throw Corrupt("a ring's read position is out of range");
  known_read_ = read;
  return free_bytes();
}

bool RingWriter::flush() {
  const std::size_t size = std::min(backlog(), room());
  if (size == 0) return false;
  const std::size_t start = written_ % storage_.size();
  const std::size_t before_wrap = std::min(size, storage_.size() - start);
  std::memcpy(&storage_[start], &backlog_[flushed_], before_wrap);
  std::memcpy(storage_.data(), backlog_.data() + flushed_ + before_wrap, size - before_wrap);
  written_ += size;
  flushed_ += size;
  positions_.written = written_;
  // Claims the cache lines for the next message now, while the other end is busy with this one.
  for (std::size_t line = 1; line <= kLinesAhead; ++line) {
    __builtin_prefetch(&storage_[(written_ + line * kLineBytes) % storage_.size()], 1);
  }
  if (backlog() == 0) {
    empty_buffer(backlog_);
    flushed_ = 0;
  } else if (flushed_ > backlog()) {
    backlog_.erase(0, std::exchange(flushed_, 0));
  }
  return true;
}

std::optional<std::string_view> RingReader::next_frame() {
  do {
    if (const auto frame = buffered_frame()) return frame;
  } while (fetch());
  return std::nullopt;
}

std::optional<std::string_view> RingReader::buffered_frame() {
  const std::string_view rest = std::string_view(buffer_).substr(consumed_);
  FrameHeader header{};
  if (rest.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, rest.data(), sizeof header);
  if (header.size_check != check_of(header.size, frames_)) throw Corrupt("a message's header is damaged");
  if (rest.size() - sizeof header < header.size) return std::nullopt;
  const std::string_view body = rest.substr(sizeof header, header.size);
  if (header.body_check != static_cast<std::uint32_t>(hash(body))) throw Corrupt("a message is damaged");
  ++frames_;
  consumed_ += sizeof header + header.size;
  return body;
}

bool RingReader::fetch() {
  const std::uint64_t size = positions_.written - read_;
  if (size == 0) return false;
  if (size > storage_.size()) throw Corrupt("a ring's write position is out of range");
  if (consumed_ == buffer_.size()) {
    empty_buffer(buffer_);
  } else {
    buffer_.erase(0, consumed_);
  }
  consumed_ = 0;
  const std::size_t start = read_ % storage_.size();
  const std::size_t before_wrap = std::min(size, storage_.size() - start);
  buffer_.append(&storage_[start], before_wrap);
  buffer_.append(storage_.data(), size - before_wrap);
  read_ += size;
  positions_.read = read_;
  return true;
}

}  // namespace bulkhead::wire
