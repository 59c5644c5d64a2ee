#include "wire/codec.h"
#include <memory>
#include <string_view>

#include "wire/archives.h"
#include "wire/fields.h"
#include "wire/notices.h"
#include "wire/requests.h"

namespace bulkhead::wire {

struct Encoder::Archive {
  explicit Archive(Bytes& output) : writer(output) {}
  Writer writer;
};

struct Decoder::Archive {
  Reader reader;
};

Encoder::Encoder(Bytes& output) : archive_(std::make_unique<Archive>(output)) {}
Encoder::~Encoder() = default;

void Encoder::put(CallId call, const Request& request) { archive_->writer.write_all(call, request); }
void Encoder::put(const Notice& notice) { archive_->writer.write_all(notice); }

Decoder::Decoder() : archive_(std::make_unique<Archive>()) {}
Decoder::~Decoder() = default;

void Decoder::get(std::string_view input, CallId& call, Request& request) {
  archive_->reader.read_all(input, call, request);
}

void Decoder::get(std::string_view input, Notice& notice) { archive_->reader.read_all(input, notice); }

}  // namespace bulkhead::wire
