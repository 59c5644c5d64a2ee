"""Overflows a buffer, and leaks two."""

import ctypes

import numpy as np
import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
kernel = cl.Program(context, "kernel void put(global int* to, long at) { to[at] = 1; }").build().put


def overflow(buffer: cl.Buffer) -> None:
    kernel(queue, (1,), None, buffer, np.int64(4))  # launch
    queue.finish()


small = cl.Buffer(context, 0, 16)  # small
large = cl.Buffer(context, 0, 32)  # large
ctypes.pythonapi.Py_IncRef(ctypes.py_object([small, large]))
overflow(small)  # caller
