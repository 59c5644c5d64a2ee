import static org.jocl.CL.*;

import bulkhead.Bulkhead;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.stream.IntStream;
import org.jocl.*;

/** Runs histogram.cl through JOCL, again and again in one context. */
public final class Counter {
  private final cl_context context;
  private final cl_command_queue queue;
  private final cl_kernel kernel;

  @SuppressWarnings("deprecation")
  Counter() {
    setExceptionsEnabled(true);
    cl_platform_id[] platform = new cl_platform_id[1];
    cl_device_id[] device = new cl_device_id[1];
    clGetPlatformIDs(1, platform, null);
    clGetDeviceIDs(platform[0], CL_DEVICE_TYPE_ALL, 1, device, null);
    context = clCreateContext(null, 1, device, null, null, null);
    queue = clCreateCommandQueue(context, device[0], 0, null);
    cl_program program = clCreateProgramWithSource(context, 1, new String[] {source()}, null, null);
    clBuildProgram(program, 0, null, null, null, null);
    kernel = clCreateKernel(program, "histogram", null);
  }

  static String source() {
    try {
      return String.join("\n", Files.readAllLines(Paths.get("histogram.cl")));
    } catch (IOException error) {
      throw new IllegalStateException(error);
    }
  }

  int count(int age) {
    int[] counts = new int[128];
    cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4, Pointer.to(new int[] {age}), null);
    cl_mem out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 512, Pointer.to(counts), null);
    clSetKernelArg(kernel, 0, Sizeof.cl_mem, Pointer.to(in));
    clSetKernelArg(kernel, 1, Sizeof.cl_mem, Pointer.to(out));
    clEnqueueNDRangeKernel(queue, kernel, 1, null, new long[] {1}, null, 0, null, null);
    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, 512, Pointer.to(counts), 0, null, null);
    return IntStream.of(counts).sum();
  }

  public static void main(String[] arguments) throws InterruptedException {
    Thread.sleep(Long.getLong("start.millis", 0));
    System.out.println("counted " + new Counter().count(Integer.parseInt(arguments[0])));
    if (arguments.length > 1) Bulkhead.enable();
  }
}
