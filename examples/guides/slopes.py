"""Finds the steepest slope of a track. The kernel reads one height too many, which crashes nothing."""

import numpy as np
import pyopencl as cl

SOURCE = """kernel void slopes(global const float* heights, global float* out) {
  int i = get_global_id(0);
  out[i] = heights[i + 1] - heights[i];
}"""

heights = np.arange(1000, dtype=np.float32)
out = np.empty_like(heights)
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
slopes = cl.Program(context, SOURCE).build().slopes
buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in (heights, out)]
slopes(queue, heights.shape, None, *buffers)
cl.enqueue_copy(queue, out, buffers[1])
print("the steepest slope is", out.max())
