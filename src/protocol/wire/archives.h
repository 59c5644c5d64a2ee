#pragma once

#include <array>
#include <cereal/cereal.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "protocol/wire/codec.h"
#include "protocol/wire/fields.h"

// cereal archives over plain memory. Its own go through iostreams, which are slow and trust every length.
namespace bulkhead::wire {

// Serialises values by appending their bytes to a string.
class Writer : public cereal::OutputArchive<Writer, cereal::AllowEmptyClassElision> {
 public:
  explicit Writer(Bytes& output) : OutputArchive(this), output_(output) {}

  // Appends them to the output.
  template <typename... Values>
  void write_all(const Values&... values) {
    gathered_ = 0;
    (*this)(values...);
    output_.append(fields_.data(), gathered_);
  }

  // Small fields are gathered first, which needs no call.
  [[gnu::always_inline]] void write(const void* data, std::size_t size) {
    if (size > fields_.size() - gathered_) return write_large(data, size);
    if (size != 0) std::memcpy(fields_.data() + gathered_, data, size);
    gathered_ += size;
  }

 private:
  [[gnu::noinline]] void write_large(const void* data, std::size_t size) {
    output_.append(fields_.data(), std::exchange(gathered_, 0)).append(static_cast<const char*>(data), size);
  }

  Bytes& output_;
  std::array<char, 1024> fields_;
  std::size_t gathered_ = 0;
};

// Deserialises values from bytes that cannot be trusted, and checks every length.
class Reader : public cereal::InputArchive<Reader, cereal::AllowEmptyClassElision> {
 public:
  Reader() : InputArchive(this) {}

  // Fills `values` from the whole of `input`, or throws Corrupt.
  template <typename... Values>
  void read_all(std::string_view input, Values&... values) {
    input_ = input;
    try {
      (*this)(values...);
    } catch (const cereal::Exception& error) {
      throw Corrupt(error.what());
    }
    if (!input_.empty()) throw Corrupt("a message is longer than its fields");
  }

  void require(std::size_t size) const {
    if (size > input_.size()) throw Corrupt("a message is shorter than its fields");
  }

  void read(void* data, std::size_t size) {
    require(size);
    if (size != 0) std::memcpy(data, input_.data(), size);
    input_.remove_prefix(size);
  }

 private:
  std::string_view input_;
};

template <typename T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
void save(Writer& writer, const T& value) {
  writer.write(&value, sizeof value);
}

template <typename T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
void load(Reader& reader, T& value) {
  std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T> raw{};  // Not every byte is a bool.
  reader.read(&raw, sizeof raw);
  value = raw;
}

template <typename T>
void save(Writer& writer, const cereal::BinaryData<T>& block) {
  writer.write(block.data, block.size);
}

template <typename T>
void load(Reader& reader, cereal::BinaryData<T>& block) {
  reader.read(block.data, block.size);
}

template <typename T>
void save(Writer& writer, const cereal::SizeTag<T>& tag) {
  writer(tag.size);
}

template <typename T>
void load(Reader& reader, cereal::SizeTag<T>& tag) {
  reader(tag.size);
  reader.require(tag.size);  // Every element takes a byte or more, so no length can ask for much memory.
}

template <typename... Alternatives>
void save(Writer& writer, const std::variant<Alternatives...>& variant) {
  writer(static_cast<std::uint8_t>(variant.index()));
  std::visit([&](const auto& value) { writer(value); }, variant);
}

// In place, unlike cereal's own, so that a stream of like messages allocates nothing.
template <typename... Alternatives>
void load(Reader& reader, std::variant<Alternatives...>& variant) {
  std::uint8_t wanted = 0;
  reader(wanted);
  if (wanted >= sizeof...(Alternatives)) throw Corrupt("a message is of no known kind");
  std::uint8_t index = 0;
  if (wanted != variant.index())
    ((index++ == wanted ? void(variant.template emplace<Alternatives>()) : void()), ...);
  std::visit([&](auto& value) { reader(value); }, variant);
}

template <typename Archive, typename T,
          std::enable_if_t<std::is_same_v<Archive, Writer> || std::is_same_v<Archive, Reader>, int> = 0>
void serialize(Archive& archive, cereal::NameValuePair<T>& pair) {
  archive(pair.value);
}

template <typename Archive, typename T, std::enable_if_t<std::is_empty_v<T>, int> = 0>
void serialize(Archive& /*archive*/, T& /*message_without_fields*/) {}

}  // namespace bulkhead::wire

CEREAL_SETUP_ARCHIVE_TRAITS(bulkhead::wire::Reader, bulkhead::wire::Writer)
