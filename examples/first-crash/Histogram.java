import static org.jocl.CL.*;

import bulkhead.Bulkhead;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jocl.*;

/**
 * Counts people by age. One age is unknown, and is marked with MIN_VALUE, which the kernel does not expect.
 */
public final class Histogram {
  public static void main(String[] arguments) throws IOException {
    Bulkhead.enable();

    int[] ages = {31, 45, Integer.MIN_VALUE, 31};
    int[] counts = new int[128];
    String[] source = {Files.readString(Path.of("histogram.cl"))};

    setExceptionsEnabled(true);
    var platform = new cl_platform_id[1];
    var device = new cl_device_id[1];
    clGetPlatformIDs(1, platform, null);
    clGetDeviceIDs(platform[0], CL_DEVICE_TYPE_ALL, 1, device, null);
    cl_context context = clCreateContext(null, 1, device, null, null, null);
    @SuppressWarnings("deprecation")
    cl_command_queue queue = clCreateCommandQueue(context, device[0], 0, null);
    cl_program program = clCreateProgramWithSource(context, 1, source, null, null);
    clBuildProgram(program, 0, null, null, null, null);
    cl_kernel kernel = clCreateKernel(program, "histogram", null);
    cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * ages.length, Pointer.to(ages), null);
    cl_mem out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * counts.length, Pointer.to(counts), null);
    clSetKernelArg(kernel, 0, Sizeof.cl_mem, Pointer.to(in));
    clSetKernelArg(kernel, 1, Sizeof.cl_mem, Pointer.to(out));
    try {
      clEnqueueNDRangeKernel(queue, kernel, 1, null, new long[] {ages.length}, null, 0, null, null);
      clEnqueueReadBuffer(queue, out, CL_TRUE, 0, 4 * counts.length, Pointer.to(counts), 0, null, null);
      System.out.println(counts[31] + " people are 31");
    } catch (CLException error) {
      System.out.println(error.getMessage() + " after a " + Bulkhead.reports().get(0).kind());
    }
  }
}
