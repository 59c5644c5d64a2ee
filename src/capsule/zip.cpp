#include "capsule/zip.h"

#include <fmt/format.h>
#include <minizip/unzip.h>
#include <minizip/zip.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <string>
#include <system_error>
#include <variant>
#include <vector>

#include "base/os/fd.h"
#include "capsule/capsule.h"

namespace bulkhead::capsule {

// Lets minizip read and write through a descriptor. Its own streams are FILEs, which a child would inherit
// and which can raise SIGXFSZ.
struct ZipStream {
  int fd = -1;
  int error = 0;
  std::map<off_t, char> overlay;  // Bytes that are read in place of the file's own, by their offset.

  uLong read(char* data, uLong size) const {
    const off_t start = overlay.empty() ? 0 : lseek(fd, 0, SEEK_CUR);
    const ssize_t got = std::max<ssize_t>(0, TEMP_FAILURE_RETRY(::read(fd, data, size)));
    for (auto byte = overlay.lower_bound(start); byte != overlay.end() && byte->first < start + got; ++byte)
      data[byte->first - start] = byte->second;
    return got;
  }

  static ZipStream& of(voidpf stream) { return *static_cast<ZipStream*>(stream); }

  zlib_filefunc64_def functions() {
    return {
        .zopen64_file = [](voidpf self, const void*, int) { return self; },
        .zread_file = [](voidpf self, voidpf, void* data,
                         uLong size) { return of(self).read(static_cast<char*>(data), size); },
        .zwrite_file = [](voidpf self, voidpf, const void* data, uLong size) -> uLong {
          if (os::write_all(of(self).fd, {static_cast<const char*>(data), size})) return size;
          of(self).error = errno;
          return 0;
        },
        .ztell64_file = [](voidpf self, voidpf) -> ZPOS64_T { return lseek(of(self).fd, 0, SEEK_CUR); },
        .zseek64_file = [](voidpf self, voidpf, ZPOS64_T offset, int origin) -> long {
          static_assert(ZLIB_FILEFUNC_SEEK_CUR == SEEK_CUR && ZLIB_FILEFUNC_SEEK_END == SEEK_END);
          return lseek(of(self).fd, static_cast<off_t>(offset), origin) < 0 ? -1 : 0;
        },
        .zclose_file = [](voidpf, voidpf) { return 0; },
        .zerror_file = [](voidpf self, voidpf) { return of(self).error; },
        .opaque = this,
    };
  }
};

namespace {

// Writes uncompressed members to a zip archive, one after another.
class ZipWriter {
 public:
  explicit ZipWriter(int fd) : stream_{fd} {
    zlib_filefunc64_def functions = stream_.functions();
    zip_.reset(zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &functions));
    check(zip_ ? ZIP_OK : ZIP_ERRNO);
  }

  void add(const std::string& name, const Stream& bytes) {
    zip_fileinfo info{};
    info.tmz_date.tm_mday = 1;
    info.tmz_date.tm_year = 1980;
    check(zipOpenNewFileInZip(zip_.get(), name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr, 0, 0));
    std::uint64_t written = 0;
    bytes.produce([&](std::string_view part) {
      // A null pointer would start the CRC afresh.
      if (!part.empty()) check(zipWriteInFileInZip(zip_.get(), part.data(), part.size()));
      written += part.size();
    });
    if (written != bytes.size) throw Error(fmt::format("its part {} came with the wrong size", name));
    check(zipCloseFileInZip(zip_.get()));
  }

  void finish() { check(zipClose(zip_.release(), nullptr)); }

 private:
  // Closes an archive that finish() was never called for.
  struct Close {
    void operator()(zipFile zip) const { zipClose(zip, nullptr); }
  };

  void check(int status) const {
    if (status != ZIP_OK || stream_.error != 0)
      throw Error(std::generic_category().message(stream_.error != 0 ? stream_.error : EIO));
  }

  ZipStream stream_;
  std::unique_ptr<void, Close> zip_;
};

Stream stream_of(const Member& member) {
  const auto* bytes = std::get_if<std::string_view>(&member.bytes);
  if (bytes == nullptr) return std::get<Stream>(member.bytes);
  return {bytes->size(), [bytes](const auto& append) { append(*bytes); }};
}

Error too_large(std::uint64_t bytes) {
  return Error(fmt::format("it holds {} MiB, and the limit is {} MiB", bytes >> 20, kMaxBytes >> 20));
}

Error too_many_members() { return Error(fmt::format("it has more than {} parts", kMaxMembers)); }

// An entry of the archive's directory.
struct Listing {
  unz_file_info64 info{};
  unz64_file_pos position{};
  std::string name;
  std::string extra;
};

Error damaged_directory() { return Error("its list of parts is damaged"); }

Listing current_listing(unzFile zip) {
  Listing listing;
  const auto fill = [&] {
    if (unzGetCurrentFileInfo64(zip, &listing.info, listing.name.data(), listing.name.size(),
                                listing.extra.data(), listing.extra.size(), nullptr, 0) != UNZ_OK)
      throw damaged_directory();
  };
  fill();  // The first time, for the lengths.
  listing.name.resize(listing.info.size_filename);
  listing.extra.resize(listing.info.size_file_extra);
  fill();
  if (unzGetFilePos64(zip, &listing.position) != UNZ_OK) throw damaged_directory();
  return listing;
}

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t at = bytes.size(); at-- > 0;) number = number << 8U | static_cast<std::uint8_t>(bytes[at]);
  return number;
}

// The contents of the ZIP64 record among an entry's extra fields; empty if it has none.
std::string_view zip64_record(std::string_view extra) {
  constexpr std::uint64_t kZip64Tag = 1;
  while (extra.size() >= 4) {
    const std::string_view record = extra.substr(4, little_endian(extra.substr(2, 2)));
    if (little_endian(extra.substr(0, 2)) == kZip64Tag) return record;
    extra.remove_prefix(4 + record.size());
  }
  return {};
}

// A ZIP64 entry has 0xffffffff for a size or an offset, and the true value in a record. On 64-bit systems,
// Debian 12's minizip overlooks the record. A capsule's values fit 32 bits, so minizip is shown them in
// place.
void narrow_zip64_fields(Listing& listing, ZipStream& stream) {
  constexpr std::array<off_t, 3> kFields{24, 20, 42};  // Size, packed size and offset: the record's order.
  std::string_view record = zip64_record(listing.extra);
  for (const off_t field : kFields) {
    if (record.size() < sizeof(std::uint64_t)) return;
    const off_t at = static_cast<off_t>(listing.position.pos_in_zip_directory) + field;
    std::uint32_t narrow = 0;
    if (pread(stream.fd, &narrow, sizeof narrow, at) != sizeof narrow || narrow != UINT32_MAX) continue;
    const std::uint64_t value = little_endian(record.substr(0, sizeof(std::uint64_t)));
    if (value >= UINT32_MAX) throw too_large(value);
    if (field == kFields.front()) listing.info.uncompressed_size = value;
    for (off_t byte = 0; byte < off_t{sizeof narrow}; ++byte) stream.overlay[at + byte] = record[byte];
    record.remove_prefix(sizeof(std::uint64_t));
  }
}

// What archivers add of their own: entries for folders, and macOS's file attributes.
bool is_packaging(std::string_view name) { return name.ends_with('/') || name.starts_with("__MACOSX/"); }

// Says why minizip cannot unpack it, before that shows up as damage.
void require_unpackable(const std::string& name, const unz_file_info64& info) {
  constexpr uLong kEncrypted = 1;
  if ((info.flag & kEncrypted) != 0) throw Repacked(fmt::format("its part {} is encrypted", name));
  if (info.compression_method != 0 && info.compression_method != Z_DEFLATED) {
    throw Repacked(fmt::format("its part {} is compressed by method {}, and only deflate is read", name,
                               info.compression_method));
  }
}

}  // namespace

void write_zip(int fd, const std::vector<Member>& members, std::uint64_t most_bytes) {
  std::uint64_t total = 0;
  for (const Member& member : members) total += stream_of(member).size;
  if (total > most_bytes) throw too_large(total);
  if (members.size() > kMaxMembers) throw too_many_members();

  ZipWriter zip(fd);
  for (const Member& member : members) zip.add(member.name, stream_of(member));
  zip.finish();
}

// The reader's minizip handle and directory, kept here so that zip.h need not include minizip.
struct ZipReader::State {
  struct Entry {
    unz64_file_pos position;
    unz_file_info64 info;
  };

  ZipStream stream;
  std::unique_ptr<void, decltype(&unzClose)> zip{nullptr, &unzClose};
  std::map<std::string, Entry> entries;
};

ZipReader::ZipReader(int fd) : state_(std::make_unique<State>()) {
  state_->stream.fd = fd;
  zlib_filefunc64_def functions = state_->stream.functions();
  state_->zip.reset(unzOpen2_64("", &functions));
  unzFile zip = state_->zip.get();
  if (!zip) throw Error("it is truncated, or is no ZIP archive");

  std::uint64_t total = 0;
  std::size_t count = 0;
  for (int status = unzGoToFirstFile(zip); status != UNZ_END_OF_LIST_OF_FILE; status = unzGoToNextFile(zip)) {
    if (status != UNZ_OK) throw damaged_directory();
    Listing listing = current_listing(zip);
    // Windows PowerShell separates folders with backslashes.
    std::ranges::replace(listing.name, '\\', '/');
    if (is_packaging(listing.name)) continue;
    if (++count > kMaxMembers) throw too_many_members();
    narrow_zip64_fields(listing, state_->stream);
    const std::uint64_t size = listing.info.uncompressed_size;
    if (size > kMaxBytes) throw too_large(size);
    total += size;
    if (total > kMaxBytes) throw too_large(total);
    if (!state_->entries.emplace(listing.name, State::Entry{listing.position, listing.info}).second) {
      throw Error("two of its parts have the same name");
    }
  }
}

ZipReader::~ZipReader() = default;

std::vector<std::string> ZipReader::names() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : state_->entries) names.push_back(name);
  return names;
}

std::string ZipReader::take(const std::string& name, std::uint64_t max_size) {
  const auto node = state_->entries.extract(folder_ + name);
  if (!node) throw Error(fmt::format("its part {} is missing", name));
  const State::Entry& entry = node.mapped();
  const std::uint64_t size = entry.info.uncompressed_size;
  if (size > max_size) throw Error(fmt::format("its part {} is over {} KiB", name, max_size >> 10));
  require_unpackable(name, entry.info);

  unzFile zip = state_->zip.get();
  bool sound = unzGoToFilePos64(zip, &entry.position) == UNZ_OK && unzOpenCurrentFile(zip) == UNZ_OK;
  // Memory grows with what is really there, not with what the archive claims.
  constexpr std::uint64_t kChunk = 1 << 20;
  std::string bytes;
  struct stat file {};
  if (fstat(state_->stream.fd, &file) == 0) bytes.reserve(std::min<std::uint64_t>(size, file.st_size));
  while (sound && bytes.size() < size) {
    const std::size_t done = bytes.size();
    const auto wanted = static_cast<int>(std::min(kChunk, size - done));
    bytes.resize(done + wanted);
    sound = unzReadCurrentFile(zip, bytes.data() + done, wanted) == wanted;
  }
  if (unzCloseCurrentFile(zip) != UNZ_OK || !sound) throw Error(fmt::format("its part {} is damaged", name));
  return bytes;
}

}  // namespace bulkhead::capsule
