"""Tests that may differ, because they use or show what Bulkhead removes."""

import re

EXPECTED = {
    r"clinfo/.*_EXTENSIONS(_WITH_VERSION)?": "extensions that cannot cross a process boundary are removed",
    r"clinfo/.*/CL_DEVICE_COMMAND_BUFFER_.*": "command buffers are removed",
    r"clinfo/.*_(SEMAPHORE|EXTERNAL_MEMORY)_.*": "semaphores and external memory are removed",
    r"clinfo/.*_MEM_CAPABILITIES_INTEL": "some kinds of unified shared memory are removed",
    r"clinfo/.*/CL_DEVICE_SVM_CAPABILITIES": "fine-grained SVM is removed",
    r"clinfo/.*/CL_DEVICE_EXECUTION_CAPABILITIES": "native kernels are removed",
    r"pyopencl/test_wrapper/test_fine_grain_svm.*": "fine-grained SVM is removed",
}


def reason_for(test: str) -> str | None:
    return next((reason for pattern, reason in EXPECTED.items() if re.fullmatch(pattern, test)), None)
