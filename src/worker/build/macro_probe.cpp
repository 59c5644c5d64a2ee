#include "worker/build/macro_probe.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/cache/key.h"
#include "base/compiler/options.h"
#include "base/compiler/pocl_cache.h"
#include "base/execution/launch.h"
#include "base/os/mutex.h"
#include "base/state/recipe.h"
#include "protocol/checks/analysis.h"
#include "worker/build/build_environment.h"
#include "worker/build/real_program.h"
#include "worker/driver/driver.h"

namespace bulkhead::worker {
namespace {

constexpr std::size_t kMostAnswerBytes = 256;

// The parentheses keep a text with commas one argument.
std::string probe_source(const std::vector<std::string>& names) {
  std::string constants = "#define __bh_quoted(x) #x\n#define __bh_text(x) __bh_quoted(x)\n";
  std::string copies;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string_view question = names[i];
    const bool is_whether_defined = question.starts_with(checks::kWhetherDefined);
    const bool is_whether_found = question.starts_with(checks::kWhetherFound);
    constants += fmt::format(
        "__constant char __bh_{}[] = \"\"\n#if {}{}\n#if {}\n__bh_text(({}))\n#endif\n#endif\n;\n", i,
        is_whether_defined ? "" : checks::kWhetherDefined, question.substr(0, question.find('(')),
        is_whether_found ? question : "1", is_whether_defined || is_whether_found ? "1" : question);
    copies +=
        fmt::format("for (i = 0; i < {0} && i < sizeof __bh_{1}; ++i) out[{1} * {0} + i] = __bh_{1}[i];\n",
                    kMostAnswerBytes, i);
  }
  return constants + "__kernel void __bh_probe(__global char* out) {\nuint i;\n" + copies + "}\n";
}

}  // namespace

MacroProbe::Answers MacroProbe::run(const state::BuildStep& step,
                                    const std::vector<std::string>& names) const {
  const cl_icd_dispatch& cl = context_.cl();
  cl_device_id device = context_.device(step.devices.empty() ? 0 : step.devices.front());
  const Real<cl_program> program = from_source(context_, probe_source(names));
  {
    const BuildEnvironment environment(step);
    check(cl.clBuildProgram(program.get(), 1, &device,
                            compiler::options_for_generated_source(step.options).c_str(), nullptr, nullptr));
  }
  std::string texts(names.size() * kMostAnswerBytes, '\0');
  const auto kernel = create(cl.clCreateKernel, program.get(), "__bh_probe");
  const auto queue = create(cl.clCreateCommandQueue, context_.handle(), device, 0);
  const auto buffer =
      create(cl.clCreateBuffer, context_.handle(), CL_MEM_COPY_HOST_PTR, texts.size(), texts.data());
  const std::size_t one = 1;
  check(execution::set_handle(kernel.get(), 0, buffer.get()));
  check(cl.clEnqueueNDRangeKernel(queue.get(), kernel.get(), 1, nullptr, &one, &one, 0, nullptr, nullptr));
  check(cl.clEnqueueReadBuffer(queue.get(), buffer.get(), CL_TRUE, 0, texts.size(), texts.data(), 0, nullptr,
                               nullptr));
  Answers answers;
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::string text = texts.substr(i * kMostAnswerBytes, kMostAnswerBytes);
    text.resize(std::min(text.find('\0'), text.size()));
    answers[names[i]] = text.size() < 2 ? std::nullopt : std::optional(text.substr(1, text.size() - 2));
  }
  return answers;
}

// The driver also finds a file that has appeared in the build's directory since the build. Its own files are
// those that it finds from elsewhere too.
MacroProbe::Answers MacroProbe::without_programs_files(const state::BuildStep& step, Answers answers) const {
  std::vector<std::string> found;
  for (const auto& [question, answer] : answers) {
    if (answer && question.starts_with(checks::kWhetherFound)) found.push_back(question);
  }
  // PoCL aborts in a launch if the way to its cache changes.
  if (found.empty() || compiler::PoclCache().folder.is_relative()) return answers;
  state::BuildStep elsewhere = step;
  elsewhere.directory = "/proc";  // It has no headers, and a driver cannot start a new cache there.
  Answers own = run(elsewhere, found);
  const BuildEnvironment back_again(step);
  own.merge(answers);
  return own;
}

cache::Key MacroProbe::key_for(const state::BuildStep& step) const {
  cache::Key key;
  for (const std::string& piece : identity_) cache::mix(key, piece);
  cache::mix(key, fmt::format("the macros of device {}", step.devices.empty() ? 0 : step.devices.front()));
  cache::mix(key, compiler::options_for_generated_source(step.options));
  cache::mix(key, driver_variables_of(step).all);
  return key;
}

bool MacroProbe::plan(const state::BuildStep& step, const std::vector<std::string>& names) {
  if (names.empty()) return false;
  const Answers known = ask(step, {});
  const os::MutexLock lock(mutex_);
  planned_[key_for(step)].insert(names.begin(), names.end());
  return !std::ranges::all_of(names, [&](const std::string& name) { return known.contains(name); });
}

MacroProbe::Answers MacroProbe::ask(const state::BuildStep& step, const std::vector<std::string>& names) {
  const cache::Key key = key_for(step);
  Answers answers = readings_.load<Answers>(key).value_or(Answers());
  const auto is_known = [&](const std::string& name) { return answers.contains(name); };
  if (std::ranges::all_of(names, is_known)) return answers;
  os::MutexLock lock(mutex_);
  std::set<std::string> open = std::exchange(planned_[key], {});
  lock.unlock();
  open.insert(names.begin(), names.end());
  std::erase_if(open, is_known);
  answers.merge(without_programs_files(step, run(step, {open.begin(), open.end()})));
  lock.lock();
  answers.merge(readings_.load<Answers>(key).value_or(Answers()));
  // Nobody knows which variables the driver has used once they have changed.
  if (changed_driver_variables().empty()) readings_.store(key, answers);
  return answers;
}

}  // namespace bulkhead::worker
