#pragma once

#include <CL/cl_icd.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace test_driver {

// PoCL's own functions.
const cl_icd_dispatch& pocl();

// TEST_DRIVER_`name`; empty if it is not set.
std::string setting(const std::string& name);
std::optional<std::int64_t> number_setting(const std::string& name);

// Each replaces the entries of `table` that its misbehaviour needs.
void add_kernel_failure(cl_icd_dispatch& table);
void add_sticky_errors(cl_icd_dispatch& table);
void add_argument_habits(cl_icd_dispatch& table);
void add_limits(cl_icd_dispatch& table);
void add_gpu_identity(cl_icd_dispatch& table);
void add_pose(cl_icd_dispatch& table);
void add_fault_habit(cl_icd_dispatch& table);
void add_device_loss(cl_icd_dispatch& table);
void add_bit_flips(cl_icd_dispatch& table);

// What POSE names.
enum class Pose : std::uint8_t { kNone, kRocm, kIntel, kRusticl, kUnknown };
Pose pose();
// Before PoCL is loaded.
void prepare_pose();

template <typename Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// The last step of a query.
cl_int give(const std::string& answer, size_t size, void* value, size_t* size_ret);
// The device's position on its platform.
int ordinal_of(cl_device_id device);

// Fails as FAIL says, if FAIL_AT names this moment. Returns the code for the call to give, or CL_SUCCESS.
cl_int maybe_fail_at(std::string_view function);

void poison();
// What a poisoned driver answers to `function`; CL_SUCCESS if it still works, or before poison().
cl_int sticky_error(std::string_view function);
// Remembers an event, so that poison() can tell whether it had finished.
void track(cl_event event);

void wait_to_be_the_only_process();

}  // namespace test_driver
