#pragma once

// The confinements in which services, containers and schedulers run programs.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "support/sandbox.h"

namespace bulkhead::test {

// Makes a cgroup with a memory limit for one test, if this user may, and runs commands inside it.
class Cgroup {
 public:
  explicit Cgroup(std::size_t limit);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup();

  bool exists() const { return is_limited_; }
  Command inside(const Command& command) const;

 private:
  Path folder_;
  bool is_limited_ = false;
};

bool has_user_namespaces();

// Runs the shell's `script` and then the command, in a mount namespace of their own.
Command with_mounts(const std::string& script, const Command& command = {});

// Sets up a restricted host, such as one with a read-only home, and runs commands there as a user who is not
// root.
class HardenedHost {
 public:
  enum class Kind : std::uint8_t { kReadOnlyHome, kNoHome, kPrivateNamespaces, kSmallCgroup };
  static constexpr std::array kNames{"ReadOnlyHome", "NoHome", "PrivateNamespaces", "SmallCgroup"};

  // Changes the sandbox's environment. The cgroup has `memory` bytes.
  HardenedHost(Kind kind, Sandbox& sandbox, std::size_t memory);

  // False if this machine does not let the tests set it up.
  bool exists() const { return has_user_namespaces() && (!cgroup_ || cgroup_->exists()); }
  Command inside(const Command& command) const;

 private:
  Kind kind_;
  std::optional<Cgroup> cgroup_;
};

}  // namespace bulkhead::test
