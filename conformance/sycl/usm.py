"""Uses each kind of unified shared memory through dpctl. With "fault", a kernel crashes first."""

import ctypes
import hashlib
import sys

import dpctl
import dpctl.memory
import dpctl.program
import numpy as np

ITEMS = 1 << 24
SOURCE = """
kernel void advance(global uint* v, ulong salt) { size_t i = get_global_id(0); v[i] = v[i] * 31 + i + salt; }
kernel void write_far(global uint* v, ulong distance) { v[distance] = 1; }
"""


def new_queue() -> dpctl.SyclQueue:
    device = dpctl.SyclDevice("opencl:cpu")
    return dpctl.SyclQueue(
        dpctl.SyclContext([device]), device
    )  # Without a list, it is SYCL's one default context.


def launch(queue: dpctl.SyclQueue, name: str, memory: object, number: int, items: int) -> None:
    kernel = dpctl.program.create_program_from_source(queue, SOURCE).get_sycl_kernel(name)
    queue.submit(kernel, [memory, ctypes.c_ulonglong(number)], [items])


def digest_after_work(queue: dpctl.SyclQueue, kind: str) -> str:
    memory = getattr(dpctl.memory, f"MemoryUSM{kind}")(ITEMS * 4, queue=queue)
    memory.memset(1)
    for salt in range(3):
        launch(queue, "advance", memory, salt, ITEMS)
        if kind != "Device":
            np.frombuffer(memory, np.uint32)[salt::1000] += 5
    return hashlib.sha256(memory.copy_to_host()).hexdigest()[:16]


def fault() -> None:
    queue = new_queue()
    memory = dpctl.memory.MemoryUSMDevice(64, queue=queue)
    launch(queue, "write_far", memory, 1 << 40, 1)
    try:
        dpctl.memory.MemoryUSMDevice(64, queue=queue)
    except dpctl.memory.USMAllocationError:
        print("result fault the context was lost")
    else:
        sys.exit("the context still works")


def main() -> None:
    if sys.argv[1:] == ["fault"]:
        fault()
    queue = new_queue()
    for kind in ("Device", "Shared", "Host"):
        print("result", kind.lower(), digest_after_work(queue, kind))


main()
