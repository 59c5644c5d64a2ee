#include "support/hosts.h"

#include <unistd.h>

#include <chrono>
#include <fstream>

namespace bulkhead::test {

Cgroup::Cgroup(std::size_t limit) {
  const std::string name = "bulkhead-test-" + std::to_string(getpid());
  for (const auto& [root, file] :
       {std::pair("/sys/fs/cgroup/memory", "memory.limit_in_bytes"), {"/sys/fs/cgroup", "memory.max"}}) {
    std::error_code error;
    if (!std::filesystem::exists(Path(root) / "cgroup.procs") ||
        !std::filesystem::create_directory(Path(root) / name, error))
      continue;
    folder_ = Path(root) / name;
    is_limited_ = bool(std::ofstream(folder_ / file) << limit << std::flush);
    return;
  }
}

Cgroup::~Cgroup() {
  if (!folder_.empty())
    static_cast<void>(eventually([this] { return rmdir(folder_.c_str()) == 0; }, std::chrono::seconds(10)));
}

Command Cgroup::inside(const Command& command) const {
  return joined({"sh", "-c", R"(echo $$ > "$0/cgroup.procs" && exec "$@")", folder_}, command);
}

bool has_user_namespaces() {
  static const bool has = Sandbox().run(with_mounts("true", {"true"})).exit_code == 0;
  return has;
}

Command with_mounts(const std::string& script, const Command& command) {
  return joined({"unshare", "--map-root-user", "--mount", "sh", "-ec", script + "; exec \"$@\"", "sh"},
                command);
}

HardenedHost::HardenedHost(Kind kind, Sandbox& sandbox, std::size_t memory) : kind_(kind) {
  if (kind == Kind::kSmallCgroup) cgroup_.emplace(memory);
  if (kind != Kind::kReadOnlyHome && kind != Kind::kNoHome) return;
  for (const char* variable : {"XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "POCL_CACHE_DIR"})
    sandbox.environment().erase(variable);
  std::filesystem::create_directory(sandbox.path("homes"));
  if (kind == Kind::kReadOnlyHome) std::filesystem::create_directory(sandbox.path("homes/service"));
  sandbox.environment()["HOME"] = sandbox.path("homes/service");
}

Command HardenedHost::inside(const Command& command) const {
  const Command as_user = joined({"unshare", "--map-user=1000", "--map-group=1000"}, command);
  if (kind_ == Kind::kSmallCgroup) return cgroup_->inside(as_user);
  if (kind_ != Kind::kPrivateNamespaces) return with_mounts("mount -o bind,ro homes homes", as_user);
  // The command is the first process there, as in a container.
  return joined(
      {"unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc", "--net", "--ipc"},
      as_user);
}

}  // namespace bulkhead::test
