#!/usr/bin/python3
"""The loop of loops.cpp, through PyOpenCL."""

import sys
import time
from collections.abc import Callable

import numpy as np
import pyopencl as cl

SOURCE = """kernel void mix_in(global uint* values, uint step) {
  size_t i = get_global_id(0);
  values[i] = values[i] * 31u + step;
}"""
EXPECTED = (((31 + 1) * 31 + 1) * 31 + 1) * 31 + 1


def mean_seconds(work: Callable[[], None], duration: float) -> float:
    work()
    start = time.perf_counter()
    rounds = 0
    while time.perf_counter() < start + duration:
        work()
        rounds += 1
    return (time.perf_counter() - start) / rounds


def measure(queue: cl.CommandQueue, mix: cl.Kernel, size: int) -> float:
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)
    ones = np.ones(size // 4, np.uint32)
    output = np.zeros_like(ones)

    def one_round() -> None:
        cl.enqueue_copy(queue, buffer, ones)
        for _ in range(4):
            mix(queue, ones.shape, None, buffer, 1)
        output[-1] = 0
        cl.enqueue_copy(queue, output, buffer)
        if output[-1] != EXPECTED:
            sys.exit("wrong result")

    mean_seconds(one_round, 0.1)
    seconds = mean_seconds(one_round, 0.25)
    if not (output == EXPECTED).all():
        sys.exit("wrong result")
    return seconds


def main() -> None:
    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    mix = cl.Program(queue.context, SOURCE).build().mix_in
    mix.set_scalar_arg_dtypes([None, np.uint32])
    for name, size in ("4KiB", 4 << 10), ("16MiB", 16 << 20):
        print(name, measure(queue, mix, size), "s")


if __name__ == "__main__":
    main()
