"""Calls OpenCL without the GIL. With the argument "daemons", threads go on doing so while Python exits."""

import sys
import threading
from ctypes import CDLL, byref, c_char_p, c_int64, c_size_t, c_void_p

cl = CDLL("libOpenCL.so.1")
SOURCE = c_char_p(b"kernel void put(global int* to, long at) { to[at] = 1; }")


def create(what: str, *arguments: object) -> c_void_p:
    function = cl["clCreate" + what]
    function.restype = c_void_p
    return c_void_p(function(*arguments, None))  # create


class Größe:
    def __init__(self, at: int) -> None:
        cl.clSetKernelArg(kernel, 0, c_size_t(8), byref(small))
        cl.clSetKernelArg(kernel, 1, c_size_t(8), byref(c_int64(at)))
        cl.clEnqueueTask(queue, kernel, 0, None, None)  # launch
        cl.clFinish(queue)


def überlauf() -> None:
    Größe(4)  # caller


def churn(started: threading.Barrier) -> None:
    started.wait()
    while True:
        cl.clReleaseEvent(create("UserEvent", context))


platform, device = c_void_p(), c_void_p()
cl.clGetPlatformIDs(1, byref(platform), None)
cl.clGetDeviceIDs(platform, c_int64(0xFFFFFFFF), 1, byref(device), None)
context = create("Context", None, 1, byref(device), None, None)
small = create("Buffer", context, c_int64(0), c_size_t(16), None)  # small
large = create("Buffer", context, c_int64(0), c_size_t(32), None)  # large
if sys.argv[1:] == ["daemons"]:
    barrier = threading.Barrier(5)
    for _ in range(4):
        threading.Thread(target=churn, args=[barrier], daemon=True).start()
    barrier.wait()
else:
    queue = create("CommandQueue", context, device, c_int64(0))
    program = create("ProgramWithSource", context, 1, byref(SOURCE), None)
    cl.clBuildProgram(program, 0, None, None, None, None)
    kernel = create("Kernel", program, b"put")
    überlauf()
