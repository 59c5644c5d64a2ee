#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "protocol/wire/codec.h"

// The shared positions of a *ring*: a stream of messages through shared memory, from one writer to one
// reader. A message may be larger than the ring. Each end keeps its own position privately too, and checks
// the other's, because a kernel on a CPU device can overwrite anything here.
namespace bulkhead::wire {

struct RingPositions {
  alignas(128) std::atomic<std::uint64_t> written{0};
  alignas(128) std::atomic<std::uint64_t> read{0};
  std::atomic<std::uint32_t> writer_waits{0};
};

// The writing end of a ring. It frames each message with its size and checksums, and keeps it in a private
// backlog until the ring has room.
class RingWriter {
 public:
  RingWriter(RingPositions& positions, std::span<char> storage) : positions_(positions), storage_(storage) {}

  // Queues a message in private memory. Never blocks.
  template <typename... Parts>
  void put(const Parts&... parts) {
    const std::size_t start = begin_frame();
    try {
      encoder_.put(parts...);
    } catch (...) {
      backlog_.resize(start);
      throw;
    }
    end_frame(start);
  }

  // Moves as much of the backlog into the ring as fits. True if it moved anything. Throws Corrupt.
  bool flush();
  // Bytes that did not fit yet.
  std::size_t backlog() const { return backlog_.size() - flushed_; }
  // Publishes this end's position again, in case a stray write has changed it.
  void republish() { positions_.written = written_; }

 private:
  std::size_t begin_frame();
  void end_frame(std::size_t start);
  std::size_t room();

  RingPositions& positions_;
  std::span<char> storage_;
  Bytes backlog_;
  Encoder encoder_{backlog_};
  std::size_t flushed_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t known_read_ = 0;
  std::uint64_t frames_ = 0;
};

// The reading end of a ring. It copies bytes out of shared memory, and checks each message before it decodes
// it.
class RingReader {
 public:
  RingReader(RingPositions& positions, std::span<char> storage) : positions_(positions), storage_(storage) {}

  // Reads the next message, if all of it has arrived. Throws Corrupt.
  template <typename... Parts>
  bool get(Parts&... parts) {
    const std::optional<std::string_view> frame = next_frame();
    if (frame) decoder_.get(*frame, parts...);
    return frame.has_value();
  }

  bool has_news() const { return positions_.written != read_; }
  // Whether the writer has asked to be woken when there is room. This clears the request, so the caller must
  // wake it.
  bool take_writers_wish() {
    return positions_.writer_waits != 0 && positions_.writer_waits.exchange(0) != 0;
  }
  void republish() { positions_.read = read_; }

 private:
  std::optional<std::string_view> next_frame();
  std::optional<std::string_view> buffered_frame();
  bool fetch();

  RingPositions& positions_;
  std::span<char> storage_;
  Bytes buffer_;  // A private copy, so that no message can change between its check and its use.
  Decoder decoder_;
  std::size_t consumed_ = 0;
  std::uint64_t read_ = 0;
  std::uint64_t frames_ = 0;
};

}  // namespace bulkhead::wire
