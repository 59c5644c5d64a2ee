"""Counts the steps in which Collatz's rule takes a number to 1. From 0 it never gets there."""

import numpy as np
import pyopencl as cl

SOURCE = """kernel void collatz(uint n, global volatile uint* steps) {
  for (*steps = 0; n != 1; ++*steps) n = n % 2 ? 3 * n + 1 : n / 2;
}"""

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
collatz = cl.Program(context, SOURCE).build().collatz
steps = np.zeros(1, dtype=np.uint32)
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, steps.nbytes)
for number in (27, 0, 97):
    try:
        collatz(queue, (1,), None, np.uint32(number), buffer)
        cl.enqueue_copy(queue, steps, buffer)
        print(f"{number} takes {steps[0]} steps", flush=True)
    except cl.Error:
        print(f"{number} failed", flush=True)
