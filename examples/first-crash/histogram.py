"""Counts people by age. One age is unknown, and is marked with -2**31, which the kernel does not expect."""

from pathlib import Path

import bulkhead
import numpy as np
import pyopencl as cl

bulkhead.enable()

ages = np.array([31, 45, -(2**31), 31], dtype=np.int32)
counts = np.zeros(128, dtype=np.int32)

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
program = cl.Program(context, Path("histogram.cl").read_text()).build()
buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in (ages, counts)]
try:
    program.histogram(queue, ages.shape, None, *buffers)
    cl.enqueue_copy(queue, counts, buffers[1])
    print(counts[31], "people are 31")
except cl.Error:
    report = bulkhead.reports()[-1]
    print(f"{report.kernel} used {report.argument}[{report.index}] on line {report.line}")
