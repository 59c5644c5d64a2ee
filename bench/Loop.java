import static org.jocl.CL.*;

import java.util.Arrays;
import org.jocl.*;

/** The loop of loops.cpp, through JOCL and on Java's own arrays. */
public final class Loop {
  private static final String[] SOURCE = {"kernel void mix_in(global uint* values, uint step) {",
      "size_t i = get_global_id(0);", "values[i] = values[i] * 31u + step; }"};
  private static final int EXPECTED = (((31 + 1) * 31 + 1) * 31 + 1) * 31 + 1;

  public static void main(String[] arguments) {
    setExceptionsEnabled(true);
    var platforms = new cl_platform_id[1];
    clGetPlatformIDs(1, platforms, null);
    var devices = new cl_device_id[1];
    clGetDeviceIDs(platforms[0], CL_DEVICE_TYPE_ALL, 1, devices, null);
    cl_context context = clCreateContext(null, 1, devices, null, null, null);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, devices[0], null, null);
    cl_program program = clCreateProgramWithSource(context, SOURCE.length, SOURCE, null, null);
    clBuildProgram(program, 0, null, null, null, null);
    cl_kernel mix = clCreateKernel(program, "mix_in", null);
    System.out.println("4KiB " + measure(context, queue, mix, 4 << 10) + " s");
    System.out.println("16MiB " + measure(context, queue, mix, 16 << 20) + " s");
    clReleaseKernel(mix);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
  }

  private static double measure(cl_context context, cl_command_queue queue, cl_kernel mix, int bytes) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, null, null);
    int items = bytes / Sizeof.cl_uint;
    var input = new int[items];
    Arrays.fill(input, 1);
    var output = new int[items];
    Runnable round = () -> {
      clEnqueueWriteBuffer(queue, buffer, true, 0, bytes, Pointer.to(input), 0, null, null);
      for (int i = 0; i < 4; ++i) {
        clSetKernelArg(mix, 0, Sizeof.cl_mem, Pointer.to(buffer));
        clSetKernelArg(mix, 1, Sizeof.cl_uint, Pointer.to(new int[] {1}));
        clEnqueueNDRangeKernel(queue, mix, 1, null, new long[] {items}, null, 0, null, null);
      }
      output[items - 1] = 0;
      clEnqueueReadBuffer(queue, buffer, true, 0, bytes, Pointer.to(output), 0, null, null);
      verify(output[items - 1]);
    };
    meanSeconds(round, 0.1);
    double seconds = meanSeconds(round, 0.25);
    for (int value : output) verify(value);
    clReleaseMemObject(buffer);
    return seconds;
  }

  private static void verify(int value) {
    if (value != EXPECTED) throw new IllegalStateException("wrong result");
  }

  private static double meanSeconds(Runnable work, double duration) {
    work.run();
    long start = System.nanoTime();
    int rounds = 0;
    for (; System.nanoTime() - start < duration * 1e9; ++rounds) work.run();
    return (System.nanoTime() - start) * 1e-9 / rounds;
  }
}
