"""simulate.py [STEPS]: stands for a long job, and checks every result. SIGTERM ends it early."""

import math
import signal
import sys
import threading
import time

import numpy as np
import pyopencl as cl

SOURCE = "kernel void advance(global uint* state) { state[get_global_id(0)] += 1; }"

last_step = int(sys.argv[1]) if len(sys.argv) > 1 else math.inf
stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())

state = np.zeros(1 << 20, dtype=np.uint32)
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
advance = cl.Program(context, SOURCE).build().advance
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=state)
steps = 0
while steps < last_step and not stop.is_set():
    advance(queue, state.shape, None, buffer)
    cl.enqueue_copy(queue, state[:16], buffer)
    steps += 1
    assert (state[:16] == steps).all()
    if steps == 1:
        print("simulating", flush=True)
    time.sleep(0.01)
cl.enqueue_copy(queue, state, buffer)
assert (state == steps).all()
print(f"all {steps} steps were right")
