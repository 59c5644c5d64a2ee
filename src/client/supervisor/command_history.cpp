#include "client/supervisor/command_history.h"

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/cache/key.h"
#include "base/cache/store.h"
#include "base/settings/settings.h"
#include "protocol/wire/archives.h"
#include "protocol/wire/codec.h"

namespace bulkhead::supervisor {
namespace {

constexpr std::uint64_t kHistoryBytes = std::uint64_t{1} << 20;  // About 250 commands.

}  // namespace

CommandHistory::CommandHistory(const settings::Settings& settings)
    : store_(settings, "commands", kHistoryBytes) {}

cache::Key CommandHistory::key_of(std::span<const std::string> command) {
  cache::Key key;
  cache::mix(key, "first use 2");
  for (std::string word : command) {
    std::erase_if(word, [](char each) { return each >= '0' && each <= '9'; });
    cache::mix(key, word);
  }
  return key;
}

std::optional<FirstUse> CommandHistory::load(const cache::Key& command) const try {
  const std::optional<std::string> entry = store_.load(command);
  if (!entry) return std::nullopt;
  FirstUse use;
  wire::Reader().read_all(*entry, use);
  return use;
} catch (const wire::Corrupt&) {
  return std::nullopt;
}

void CommandHistory::store(const cache::Key& command, const FirstUse& use) const {
  std::string entry;
  wire::Writer(entry).write_all(use);
  store_.remove(command);
  store_.store(command, entry);
}

}  // namespace bulkhead::supervisor
