import static org.jocl.CL.*;

import org.jocl.*;

/** Overflows a buffer, and leaks two. JOCL passes the arrays from inside JNI critical regions. */
public final class WithJocl {
  private static final String[] SOURCE = {"kernel void put(global int* to, long at) { to[at] = 1; }"};

  public static void main(String[] arguments) {
    var device = FirstDevice.open();
    cl_context context = device.context();
    cl_command_queue queue = device.queue();
    cl_program program = clCreateProgramWithSource(context, 1, SOURCE, null, null);
    clBuildProgram(program, 0, null, null, null, null);
    cl_kernel kernel = clCreateKernel(program, "put", null);

    Pointer array = Pointer.to(new int[8]);
    cl_mem small = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 16, array, null); // small
    clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 32, array, null); // large
    clSetKernelArg(kernel, 0, Sizeof.cl_mem, Pointer.to(small));
    clSetKernelArg(kernel, 1, Sizeof.cl_long, Pointer.to(new long[] {4}));
    Runnable overflow = () -> launch(queue, kernel); // caller
    overflow.run();
  }

  private static void launch(cl_command_queue queue, cl_kernel kernel) {
    clEnqueueNDRangeKernel(queue, kernel, 1, null, new long[] {1}, null, 0, null, null); // launch
    clFinish(queue);
  }
}
