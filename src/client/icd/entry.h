#pragma once

#include <CL/cl_icd.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/drivers/dispatch.h"
#include "base/os/race_detector.h"
#include "base/report/host_stack.h"
#include "base/report/totals.h"
#include "base/report/trace.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "client/icd/reserve.h"
#include "client/model/base/handle.h"
#include "client/model/base/ref.h"
#include "client/model/objects/context.h"
#include "client/model/objects/context_lock.h"
#include "client/model/objects/device.h"
#include "client/model/runtime/runtime.h"
#include "client/supervisor/fault.h"
#include "client/verification/verification.h"

// Turns a function that throws into an OpenCL entry point that does not.
//
// The function takes the entry point's parameters, less those that every call of its kind has: one that makes
// an object leaves out the error pointer, and a query leaves out the last three and returns its bytes. A
// command takes a Submission in place of its queue, its wait list and its event.
#define BULKHEAD_ENTRY(table, name, function)                                                   \
  ((table).name = &::bulkhead::icd::Entry<#name, ::bulkhead::icd::kWithAllParameters<function>, \
                                          decltype((table).name)>::call)

namespace bulkhead::icd {

using model::Error;
using model::Kind;
using model::Locked;
using model::Ref;
using state::Bytes;
using wire::to_bytes;

inline void require(bool holds, cl_int otherwise) {
  if (!holds) throw Error(otherwise);
}

// The code for the exception in flight, which is reported if it is a misuse or nobody else would explain it.
cl_int status_of_failure(const char* call) noexcept;

// The last step of every query.
void deliver(const Bytes& value, std::size_t size, void* destination, std::size_t* size_ret);

template <typename T>
Bytes array_bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()),
          values.size() * sizeof(T)};  // NOLINT(bugprone-sizeof-expression)
}

Bytes handles_of(const model::Devices& devices);

// A list of pairs up to and with its final zero; empty for null.
template <typename Property>
state::Properties property_list(const Property* list) {
  state::Properties properties;
  if (list == nullptr) return properties;
  for (; *list != 0; list += 2) {
    properties.push_back(static_cast<std::int64_t>(list[0]));
    properties.push_back(static_cast<std::int64_t>(list[1]));
  }
  properties.push_back(0);
  return properties;
}

std::optional<std::int64_t> property_in(const state::Properties& properties, std::int64_t name);

template <typename T>
void retain(const void* handle) {
  Locked<T>(handle)->retain();
}

template <typename T>
void release(const void* handle) {
  Locked<T>(handle)->release();
}

// submission.h has the case of a command.
template <auto kFunction>
inline constexpr auto kWithAllParameters = kFunction;

// An entry point's name as a template argument.
template <std::size_t kSize>
struct CallName {
  constexpr CallName(const char (&name)[kSize]) { std::copy_n(name, kSize, text.begin()); }  // NOLINT
  std::array<char, kSize> text{};
};

template <CallName kName, auto kFunction, typename Signature>
struct Entry;

// Wraps `kFunction` as an OpenCL entry point: it adapts the parameters, traces the call, and turns exceptions
// into error codes.
template <CallName kName, auto kFunction, typename Result, typename... Parameters>
struct Entry<kName, kFunction, Result (*)(Parameters...)> {
  static Result call(Parameters... parameters) noexcept {
    const os::InLibrary ours;
    report::Span span("call", kName.text.data());
    const std::tuple<Parameters...> all(parameters...);
    try {
      if (kStartsSomething && reserve_is_low.load(std::memory_order_relaxed) && heap_is_exhausted())
        throw std::bad_alloc();
      std::optional<report::CallerStack> caller;
      if (needs_stack(all)) caller.emplace(kName.text.data());
      if constexpr (std::is_pointer_v<Result>) {
        return make_object(all);
      } else if constexpr (kTakesAll) {
        kFunction(parameters...);
        return Result();
      } else {
        deliver(with_first<kCount - 3>(all), std::get<kCount - 3>(all), std::get<kCount - 2>(all),
                std::get<kCount - 1>(all));
        return CL_SUCCESS;
      }
    } catch (...) {
      const cl_int status = status_of_failure(kName.text.data());
      span.set_status(status);
      if constexpr (std::is_same_v<Result, cl_int>) return status;
      set_status(all, status);
      return Result();
    }
  }

 private:
  using All = std::tuple<Parameters...>;
  static constexpr std::string_view kText = kName.text.data();
  static constexpr bool kStartsSomething = kText.starts_with("clCreate") || kText.starts_with("clEnqueue");
  static constexpr std::size_t kCount = sizeof...(Parameters);
  static constexpr bool kTakesAll = std::is_invocable_v<decltype(kFunction), Parameters...>;

  // Whether a report may have to say where this call was made.
  static bool needs_stack([[maybe_unused]] const All& all) {
    if constexpr (kText.starts_with("clEnqueue") || kText.starts_with("clCreateBuffer") ||
                  kText.starts_with("clCreateImage")) {
      if (settings::checks().any() || report::is_timing_commands()) return true;
    }
    if constexpr (kText == "clEnqueueNDRangeKernel" || kText == "clEnqueueTask") {
      if (verification::wants_stacks()) return true;
    }
    if constexpr (kText == "clBuildProgram" || kText == "clCompileProgram" || kText == "clLinkProgram") {
      if (report::is_summing()) return true;
    }
    if constexpr (kText == "clCreateUserEvent") {
      if (settings::checks().any() || settings::current().timeout) return true;
    }
    if constexpr ((std::is_same_v<Parameters, cl_event*> || ...)) {
      return settings::current().leaks && std::get<cl_event*>(all) != nullptr;
    } else {
      constexpr bool kMakesObject =
          kText.starts_with("clCreate") || kText == "clCloneKernel" || kText == "clLinkProgram";
      return kMakesObject && settings::current().leaks;
    }
  }

  template <std::size_t kFirst>
  static auto with_first(const All& all) {
    return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      return kFunction(std::get<kIndex>(all)...);
    }
    (std::make_index_sequence<kFirst>());
  }

  static Result make_object(const All& all) {
    void* made = with_first < kTakesAll ? kCount : kCount - 1 > (all);
    if (!kTakesAll) set_status(all, CL_SUCCESS);
    return static_cast<Result>(made);
  }

  static void set_status([[maybe_unused]] const All& all, [[maybe_unused]] cl_int status) {
    if constexpr (std::is_pointer_v<Result>) {
      if constexpr (std::is_same_v<std::tuple_element_t<kCount - 1, All>, cl_int*>) {
        if (cl_int* destination = std::get<kCount - 1>(all)) *destination = status;
      }
    }
  }
};

// The chapters of the API.
void add_platforms(cl_icd_dispatch& table);
void add_contexts(cl_icd_dispatch& table);
void add_queues(cl_icd_dispatch& table);
void add_memory_objects(cl_icd_dispatch& table);
void add_buffer_commands(cl_icd_dispatch& table);
void add_images(cl_icd_dispatch& table);
void add_image_commands(cl_icd_dispatch& table);
void add_svm(cl_icd_dispatch& table);
void add_samplers(cl_icd_dispatch& table);
void add_programs(cl_icd_dispatch& table);
void add_kernels(cl_icd_dispatch& table);
void add_events(cl_icd_dispatch& table);
drivers::SuggestLocalSize suggestion_entry();

// The functions of cl_intel_unified_shared_memory, by name.
using ExtensionFunctions = std::map<std::string_view, void*>;
void add_usm(ExtensionFunctions& functions);

// Runs one of the program's own callbacks.
template <typename Callback, typename... Arguments>
void call_program(Callback callback, Arguments... arguments) {
  const os::InProgram theirs;
  callback(arguments...);
}

}  // namespace bulkhead::icd
