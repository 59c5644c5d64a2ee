#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "protocol/wire/codec.h"

// A stream of messages through shared memory, from one writer to one reader. Messages may be larger than
// the ring. Each end keeps its own position privately and checks the other's, since a kernel on a CPU
// device can overwrite anything here.
namespace bulkhead::wire {

struct RingPositions {
  alignas(128) std::atomic<std::uint64_t> written{0};
  alignas(128) std::atomic<std::uint64_t> read{0};
  std::atomic<std::uint32_t> writer_waits{0};
};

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

  // Moves as much into the ring as fits, and says whether that was anything. Throws Corrupt.
  bool flush();
  // Bytes that did not fit yet.
  std::size_t backlog() const { return backlog_.size() - flushed_; }
  // Writes our position again, in case it was overwritten.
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
  // Whether the writer has been waiting for the room that reading made.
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
  Bytes buffer_;  // A private copy, so that nothing changes between checking and using it.
  Decoder decoder_;
  std::size_t consumed_ = 0;
  std::uint64_t read_ = 0;
  std::uint64_t frames_ = 0;
};

}  // namespace bulkhead::wire
