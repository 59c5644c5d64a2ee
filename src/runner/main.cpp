// bulkhead-runner: a plain OpenCL program that runs the capsule on its stdin.
//
//   bulkhead-runner EVENTS devices
//   bulkhead-runner EVENTS loader
//   bulkhead-runner EVENTS self-test NAME
//   bulkhead-runner EVENTS run DEVICE_INDEX [OUTPUTS]
//   bulkhead-runner EVENTS inspect 0 [OUTPUTS]          (on Oclgrind)
//
// It appends a JSON object to the file EVENTS before each step, so that its parent knows how far it got. The
// file OUTPUTS gets what the launch left in memory.

#include <dlfcn.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <exception>
#include <fstream>
#include <ios>
#include <nlohmann/json.hpp>
#include <ostream>
#include <string>
#include <vector>

#include "base/state/blob.h"
#include "base/state/context.h"
#include "base/state/launch.h"
#include "capsule/capsule.h"
#include "capsule/format.h"
#include "capsule/omission.h"
#include "runner/calls.h"
#include "runner/loader.h"
#include "runner/self_test.h"
#include "runner/session.h"

namespace bulkhead::diagnosis::runner {
namespace {

using nlohmann::json;

// Writes what happens in a run to a file, as one line of JSON for each event. Each is flushed, since the
// driver may crash next.
class Events {
 public:
  explicit Events(const std::string& path) : file_(path, std::ios::app) {}
  void add(const json& event) {
    file_ << event.dump(-1, ' ', false, json::error_handler_t::replace) << '\n' << std::flush;
  }

 private:
  std::ofstream file_;
};

void list_devices(Events& events) {
  json devices = json::array();
  for (cl_device_id device : all_devices()) {
    const capsule::Device identity = identify(device);
    devices.push_back({identity.platform, identity.name, identity.driver_version});
  }
  events.add({{"devices", devices}});
}

// ocl-icd and Khronos' loader answer this; the CUDA toolkit's does not.
std::string loader_name() {
  constexpr cl_uint kVersion = 2;
  constexpr cl_uint kName = 3;
  const auto find =
      reinterpret_cast<void* (*)(const char*)>(loader_function("clGetExtensionFunctionAddress"));
  const auto ask = reinterpret_cast<cl_int (*)(cl_uint, std::size_t, void*, std::size_t*)>(
      find("clGetICDLoaderInfoOCLICD"));
  std::array<char, 256> name{};
  std::array<char, 256> version{};
  if (ask == nullptr || ask(kName, name.size() - 1, name.data(), nullptr) != CL_SUCCESS) return {};
  ask(kVersion, version.size() - 1, version.data(), nullptr);
  return std::string(name.data()) + ' ' + version.data();
}

void describe_loader(Events& events) {
  Dl_info loader{};
  dladdr(loader_function("clGetPlatformIDs"), &loader);
  platforms();
  const auto is_bulkhead = [](dl_phdr_info* module, std::size_t /*size*/, void* /*unused*/) {
    return std::string_view(module->dlpi_name).ends_with("libbulkhead.so") ? 1 : 0;
  };
  events.add({{"loader", {loader.dli_fname, loader_name(), dl_iterate_phdr(is_bulkhead, nullptr) != 0}}});
}

// Oclgrind takes the bytes that a fill wrote for unset, so there the zeros must come from the host.
void hold_zeros(state::Context& context) {
  for (state::Object& object : context.objects) {
    if (object.has_own_memory() && !object.contents)
      object.contents = state::Blob::of(std::string(object.shape.bytes(), '\0'));
  }
}

void run_capsule(Events& events, std::size_t device_index, bool inspect, const std::string& outputs) {
  capsule::Capsule capsule = capsule::read(STDIN_FILENO);
  Session session(all_devices().at(device_index));
  // Nothing but the manifest vouches for the sizes of omitted contents.
  if (capsule::omission_in(capsule)) {
    session.require_room(capsule.size_of(capsule.memories()));
    if (inspect) hold_zeros(capsule.context);
  }
  // Memory comes before the program, so that Oclgrind numbers it from 1 in the capsule's order.
  session.create_objects(capsule.context);
  events.add({{"step", "build"}, {"local_memory", session.local_memory()}});
  session.build(capsule.program);
  if (!capsule.launch) return;

  state::Launch& launch = *capsule.launch;
  session.create_kernel(capsule.kernel, launch);
  if (inspect) {
    json parameters = json::array();
    for (cl_uint index = 0; index < launch.arguments.size(); ++index) {
      parameters.push_back(
          {session.parameter(index, CL_KERNEL_ARG_NAME), session.parameter(index, CL_KERNEL_ARG_TYPE_NAME)});
    }
    // Left to itself, Oclgrind makes groups of one work-item, in which no barrier or race can go wrong.
    if (!launch.local) launch.local = session.typical_local_size(launch);
    events.add({{"parameters", parameters}, {"local", launch.range(launch.local)}});
  }
  events.add({{"step", "launch"}});
  const auto start = std::chrono::steady_clock::now();
  session.launch(launch);
  const std::chrono::nanoseconds took = std::chrono::steady_clock::now() - start;
  events.add({{"nanoseconds", took.count()}});
  if (!inspect) events.add({{"checksums", session.checksums(capsule)}});
  if (outputs.empty()) return;
  std::ofstream file(outputs, std::ios::binary);
  session.write_outputs(capsule, file);
}

void serve(const std::vector<std::string>& arguments) {
  Events events(arguments.at(0));
  try {
    if (arguments.at(1) == "devices") {
      list_devices(events);
    } else if (arguments.at(1) == "loader") {
      describe_loader(events);
    } else if (arguments.at(1) == "self-test") {
      events.add({{"wrong", run_self_test(arguments.at(2), all_devices().at(0))}});
    } else {
      run_capsule(events, std::stoul(arguments.at(2)), arguments.at(1) == "inspect",
                  arguments.size() > 3 ? arguments[3] : "");
    }
    events.add({{"done", true}});
  } catch (const CallFailed& failure) {
    events.add({{"call", failure.what()}, {"status", failure.status}, {"log", failure.log}});
  }
}

}  // namespace
}  // namespace bulkhead::diagnosis::runner

int main(int argc, char** argv) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};  // Crashes are expected here, and a core would hold the user's data.
  setrlimit(RLIMIT_CORE, &no_core);
  int status = 0;
  try {
    bulkhead::diagnosis::runner::serve({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "bulkhead-runner: %s\n", error.what());
    status = 2;
  }
  (void)std::fflush(nullptr);
  _exit(status);  // What a driver does at exit is no part of the trial.
}
