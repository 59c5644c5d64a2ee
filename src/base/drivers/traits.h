#pragma once

#include <array>
#include <string_view>

#include "base/drivers/profile.h"

// Every known difference between drivers: its name, the drivers that have it, and the evidence.
namespace bulkhead::drivers {

// Capabilities.

constexpr Trait kUsesHostMemory{
    kCpu, "PoCL 3.1 runs kernels on a CL_MEM_USE_HOST_PTR buffer in place, and maps it with no copy"};
constexpr Trait kUsesHostCores{kCpu,
                               "A CPU device's kernels need the cores that a waiting thread would spin on"};
constexpr Trait kCallsBackPromptly{
    kCpu, "PoCL 3.1 calls back as a command ends; NVIDIA 580 calls back late, and never after a fault"};
constexpr Trait kCallsBackBeforeWaitsEnd{
    kCpu, "PoCL 3.1: a command's callbacks have ended before the next command starts, or clFinish returns"};
constexpr Trait kCallsBackForQueuesAtOnce{
    kCpu, "PoCL 3.1 calls back on the thread that ran the command, or that set the user event"};
constexpr Trait kCompilesWithoutDevice{kCpu, "A CPU driver's compiler takes nothing that a lease stands for"};
constexpr Trait kAllocatesAtFirstUse{
    kAccelerator,
    "NVIDIA 580 accepts any clCreateBuffer, and refuses the first command that needs the memory"};
constexpr Trait kPinsMappedHostPointers{
    kAccelerator,
    "NVIDIA 580 uses DMA for the memory of a CL_MEM_USE_HOST_PTR buffer once it has been mapped"};

constexpr Trait kShowsFaultsToPolling{
    kNvidia | kPocl | kOclgrind,
    "NVIDIA 580 fails the event and PoCL 3.1 crashes. On Intel's GPUs the event stays CL_SUBMITTED until a "
    "wait (compute-runtime, opencl/source/event/event.cpp)"};

// Quirks of some drivers.

constexpr Trait kAbortsOnKernelFault{
    kRocm, "ROCr prints the address and calls abort() (ROCR-Runtime, core/runtime/runtime.cpp)"};
constexpr Trait kReadsSettingsFiles{
    kIntelGpu,
    "igdrcl.config and neo.config, or any variable under NEOReadDebugKeys, can change a build "
    "(compute-runtime, shared/source/utilities/debug_settings_reader.cpp)"};
constexpr Trait kLinksLibclc{
    kRusticl,
    "Mesa links each program with a file of libclc's, which is upgraded apart from it (nir_load_libclc.c)"};
constexpr Trait kHasUnknownBuildInputs{kUnknownDriver, "Nobody has read what this driver's builds depend on"};
constexpr Trait kHasUnknownEffectsOfLoading{
    kUnknownDriver,
    "Nobody has read what this driver takes as it loads. TI's takes a lock on the whole node"};

constexpr Trait kCompilesEveryKernelForBinary{
    kPocl,
    "PoCL 3.1 compiles a kernel at its first launch, but all of them when asked for the binary's size"};
constexpr Trait kMishandlesBranchesAfterBarriers{
    kPocl,
    "PoCL 3.1 miscompiles a conditional block with a barrier if several branches lead from it to the exit"};
constexpr Trait kInlinesUsersOfIds{
    kPocl, "PoCL 3.1 inlines every function that asks for a work-item's id, even one that is `noinline`"};
constexpr Trait kDefaultsToNewestLanguage{
    kPocl | kNvidia | kUnknownDriver,
    "PoCL 3.1 and NVIDIA 580: __OPENCL_C_VERSION__ is 300 with no -cl-std. An unknown driver may do so too"};
constexpr Trait kAllowsUnlistedVariablesInOpenCl3{
    kNvidia | kUnknownDriver,
    "NVIDIA 580 builds program-scope variables as OpenCL C 3.0, and gives their size as 0"};
constexpr Trait kSpendsRegistersFreely{
    kNvidia,
    "NVIDIA 580 gives a kernel up to 255 registers, and then refuses a work-group that needs over 65,536"};
constexpr Trait kSplitsWarpsAtAtomics{
    kNvidia, "NVIDIA 580: a warp does not converge again after an atomic or a volatile load in a function"};
constexpr Trait kRunsKernelsInsideEnqueue{kSingleThreadedPocl,
                                          "PoCL's basic device has no thread of its own"};
constexpr Trait kTakesSmallWritesAtOnce{
    kNvidia, "NVIDIA 580: a non-blocking write of up to 64 KiB has read its source when the call returns"};

constexpr Trait kMishandlesSubBuffers{kCpu, "PoCL 3.1's sub-buffers fail in images and rectangular copies"};
constexpr Trait kGivesMemoryToFirstObjectUsed{kAccelerator,
                                              "NVIDIA 580: if a sub-buffer is used before its parent, "
                                              "releasing it copies all of the parent to the host, "
                                              "at 1 ms for each MiB"};

// A part of a driver's compiler that it loads only when it needs it, and that is upgraded apart from it.
struct CompilerLibrary {
  Trait trait;
  std::string_view name;  // The start of its file's name.
};

inline constexpr std::array kCompilerLibraries{
    CompilerLibrary{{kRocm, "ROCm/clr, rocclr/device/comgrctx.cpp"}, "libamd_comgr.so"},
    CompilerLibrary{{kIntelGpu, "compute-runtime, shared/source/dll/linux/options_linux.inl"}, "libigc.so"},
    CompilerLibrary{{kIntelGpu, "The same"}, "libigdfcl.so"},
};

// Quirks that cost nothing to avoid, and are so avoided on every driver.

constexpr Trait kExitsOnUnsupportedDeviceQueue{
    kEveryDriver, "PoCL 3.1 exits when asked for a device-side queue, where it should refuse"};
constexpr Trait kAlignsWideLoadsOfHalves{
    kEveryDriver,
    "PoCL 3.1's vload_half8 crashes on an unaligned address, unless the compiler folds its load"};
constexpr Trait kAbortsOnUnbuiltDevice{
    kEveryDriver, "PoCL 3.1 aborts on a launch for a device that the program was not built for"};
constexpr Trait kBreaksMemoryOfFailedCommands{
    kEveryDriver, "PoCL 3.1 crashes at the next use of a memory object that a failed command had"};
constexpr Trait kKeepsVariablesOfReleasedPrograms{
    kEveryDriver, "PoCL 3.1 keeps a released program's variables loaded, and a later build of it finds them"};
constexpr Trait kSetsDevicesUpWithoutLock{
    kEveryDriver,
    "PoCL 3.1 sets devices up when they are first listed, and shows other threads half-made ones"};
constexpr Trait kNamesParentOfSubDevice{
    kEveryDriver, "PoCL 3.1 answers CL_PROGRAM_DEVICES with the parent of a sub-device"};
constexpr Trait kCrashesOnNamesOfNoKernels{
    kEveryDriver, "NVIDIA 580 crashes on CL_PROGRAM_KERNEL_NAMES for a program that has no kernel"};
constexpr Trait kCrashesOnMigratedSubBuffer{
    kEveryDriver, "NVIDIA 580 can crash when a sub-buffer is migrated to the host and then released"};
constexpr Trait kKeepsBuildOptions{kEveryDriver, "NVIDIA 580 keeps an option such as -w for later builds"};

}  // namespace bulkhead::drivers
