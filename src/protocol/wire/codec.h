#pragma once

#include <memory>
#include <stdexcept>
#include <string_view>

#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::wire {

// Thrown when the other end's bytes make no sense, because something has overwritten them.
class Corrupt : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Serialises messages, and appends them to a string. Keep one for many messages, since making it is slower
// than using it.
class Encoder {
 public:
  explicit Encoder(Bytes& output);
  ~Encoder();

  void put(CallId call, const Request& request);
  void put(const Notice& notice);

 private:
  struct Archive;
  std::unique_ptr<Archive> archive_;
};

// Reads messages from untrusted bytes, reusing the storage of its outputs. Throws Corrupt.
class Decoder {
 public:
  Decoder();
  ~Decoder();

  void get(std::string_view input, CallId& call, Request& request);
  void get(std::string_view input, Notice& notice);

 private:
  struct Archive;
  std::unique_ptr<Archive> archive_;
};

}  // namespace bulkhead::wire
