#include "protocol/wire/codec.h"
#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>
#include <variant>

#include "protocol/wire/archives.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::wire {

namespace {

// These two take the commonest request, with no call for each field.
[[gnu::flatten]] void put_enqueue(Writer& writer, CallId call, const Enqueue& enqueue) {
  static_assert(std::is_same_v<std::variant_alternative_t<0, Request>, Enqueue>);
  writer.write_all(call, std::uint8_t{0}, enqueue);
}

[[gnu::flatten]] void get_enqueue(Reader& reader, std::string_view input, CallId& call, Enqueue& enqueue) {
  std::uint8_t kind = 0;
  reader.read_all(input, call, kind, enqueue);
}

}  // namespace

// Holds the Writer, so that codec.h need not include cereal.
struct Encoder::Archive {
  explicit Archive(Bytes& output) : writer(output) {}
  Writer writer;
};

// Holds the Reader, so that codec.h need not include cereal.
struct Decoder::Archive {
  Reader reader;
};

Encoder::Encoder(Bytes& output) : archive_(std::make_unique<Archive>(output)) {}
Encoder::~Encoder() = default;

void Encoder::put(CallId call, const Request& request) {
  if (const auto* enqueue = std::get_if<Enqueue>(&request))
    return put_enqueue(archive_->writer, call, *enqueue);
  archive_->writer.write_all(call, request);
}

void Encoder::put(const Notice& notice) { archive_->writer.write_all(notice); }

Decoder::Decoder() : archive_(std::make_unique<Archive>()) {}
Decoder::~Decoder() = default;

void Decoder::get(std::string_view input, CallId& call, Request& request) {
  if (auto* enqueue = std::get_if<Enqueue>(&request);
      enqueue != nullptr && input.size() > sizeof call && input[sizeof call] == 0)
    return get_enqueue(archive_->reader, input, call, *enqueue);
  archive_->reader.read_all(input, call, request);
}

void Decoder::get(std::string_view input, Notice& notice) { archive_->reader.read_all(input, notice); }

}  // namespace bulkhead::wire
