#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace bulkhead::recovery {

// Keeps a recovery from losing or repeating what kernels print. Commands that ran side by side print in
// another order the second time, so output is matched line by line.
class KernelOutput {
 public:
  // Returns the part of `text` that the program's stdout has not had yet.
  std::string take(std::string_view text);

  // A replay starts from the checkpoint, so all that was shown since may come again.
  void begin_replay();
  // From commands that had finished. None of it is shown.
  void take_replayed(std::string_view text);
  // Whether those have printed something that the program's stdout has not had.
  bool has_replay_differed() const { return has_replay_differed_; }
  // All that was run again has ended. Returns the unfinished line that was held back, if it is new.
  std::string end_replay();

  // For while there is no journal.
  void forget() {
    shown_ = {};
    since_cut_.reset();
  }
  // Marks the moment of the next checkpoint.
  void cut() { since_cut_.emplace(); }
  // That checkpoint is whole, so what was shown before it cannot come again.
  void drop_to_cut() { shown_ = std::exchange(since_cut_, std::nullopt).value_or(Lines()); }
  std::size_t bytes() const;

 private:
  // A multiset of printed lines, kept as hashes.
  struct Lines {
    bool empty() const { return counts.empty() && unfinished.empty(); }
    void add(std::string_view text);
    bool remove(std::uint64_t hash, std::uint64_t times = 1);

    std::unordered_map<std::uint64_t, std::uint64_t> counts;  // By hash.
    std::string unfinished;                                   // After the last newline.
  };

  std::string without_repeats(std::string_view text);
  std::string release_line();

  Lines shown_;
  std::optional<Lines> since_cut_;
  Lines repeats_;             // Those of shown_ that have not come again yet.
  std::string line_;          // What has come of the next line.
  std::size_t replayed_ = 0;  // How much of that is from finished commands.
  bool has_replay_differed_ = false;
};

}  // namespace bulkhead::recovery
