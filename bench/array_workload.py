#!/usr/bin/python3
"""array_workload.py ROUNDS [MIB]: checked PyOpenCL arithmetic with temporaries, by default on 4 MiB."""

import sys

import numpy as np
import pyopencl as cl
import pyopencl.array

ITEMS = (int(sys.argv[2]) if len(sys.argv) > 2 else 4) << 18
SAMPLED = 64
MULTIPLIER = np.uint32(1664525)


def main() -> None:
    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    start = np.arange(ITEMS, dtype=np.uint32)
    salt = pyopencl.array.to_device(queue, start)
    state = salt.copy()
    expected = start[:SAMPLED].copy()
    for round_number in range(int(sys.argv[1])):
        state = state * MULTIPLIER + salt
        expected = expected * MULTIPLIER + start[:SAMPLED]
        if round_number % 20 == 0 and not np.array_equal(state[:SAMPLED].get(), expected):
            sys.exit(f"wrong values in round {round_number}")
    print("all values are right" if np.array_equal(state.get()[:SAMPLED], expected) else "wrong at the end")


if __name__ == "__main__":
    main()
