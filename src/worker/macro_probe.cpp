#include "worker/macro_probe.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "compiler/options.h"
#include "execution/launch.h"
#include "os/mutex.h"
#include "state/recipe.h"
#include "worker/build_environment.h"
#include "worker/driver.h"
#include "worker/real_program.h"

namespace bulkhead::worker {
namespace {

constexpr std::size_t kMostAnswerBytes = 256;

// The parentheses keep a text with commas one argument.
std::string probe_source(const std::vector<std::string>& names) {
  std::string constants = "#define __bh_quoted(x) #x\n#define __bh_text(x) __bh_quoted(x)\n";
  std::string copies;
  for (std::size_t i = 0; i < names.size(); ++i) {
    constants += fmt::format(
        "#ifdef {0}\n__constant char __bh_{1}[] = __bh_text(({0}));\n#else\n__constant char __bh_{1}[] = "
        "\"\";\n#endif\n",
        names[i], i);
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
  cl_device_id device = context_.device(0);
  const Real<cl_program> program = from_source(context_, probe_source(names));
  {
    const BuildEnvironment environment(step);
    check(cl.clBuildProgram(program.get(), 1, &device, step.options.c_str(), nullptr, nullptr));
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

MacroProbe::Answers MacroProbe::ask(const state::BuildStep& step, const std::vector<std::string>& names) {
  state::BuildStep plain = step;
  plain.options = compiler::options_for_generated_source(step.options);
  const std::string circumstances = plain.options + driver_variables_of(step).all;
  os::MutexLock lock(mutex_);
  Answers answers = known_[circumstances];
  lock.unlock();
  std::vector<std::string> open;
  std::ranges::copy_if(names, std::back_inserter(open),
                       [&](const std::string& name) { return !answers.contains(name); });
  if (open.empty()) return answers;
  answers.merge(run(plain, open));
  lock.lock();
  known_[circumstances].insert(answers.begin(), answers.end());
  return answers;
}

}  // namespace bulkhead::worker
