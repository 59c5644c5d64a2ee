// Adds to an array behind CL_MEM_USE_HOST_PTR, before and after the collector has moved it.
import static org.jocl.CL.*;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.jocl.*;

public class MovingArray {
  static final int ITEMS = 2048;
  static final int BYTES = ITEMS * Sizeof.cl_int;
  static cl_command_queue queue;
  static cl_kernel kernel;

  static void addOne(cl_mem... buffers) {
    for (cl_mem buffer : buffers) {
      clSetKernelArg(kernel, 0, Sizeof.cl_mem, Pointer.to(buffer));
      clEnqueueNDRangeKernel(queue, kernel, 1, null, new long[] {ITEMS}, null, 0, null, null);
    }
    clFinish(queue);
  }

  public static void main(String[] words) {
    var device = FirstDevice.open();
    var context = device.context();
    queue = device.queue();
    String[] source = {"kernel void add(global int* values) { ++values[get_global_id(0)]; }"};
    var program = clCreateProgramWithSource(context, 1, source, null, null);
    clBuildProgram(program, 0, null, null, null, null);
    kernel = clCreateKernel(program, "add", null);

    System.gc(); // So that none starts by itself during the first launch.
    var array = new int[ITEMS];
    var direct = ByteBuffer.allocateDirect(BYTES).order(ByteOrder.nativeOrder());
    var onHeap = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, Pointer.to(array), null);
    var offHeap = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, Pointer.to(direct), null);
    array[5] = 1;
    direct.putInt(5 * Sizeof.cl_int, 1);
    addOne(onHeap, offHeap);

    System.gc();
    var others = new int[4000][ITEMS];
    addOne(onHeap, offHeap);
    var read = new int[ITEMS];
    clEnqueueReadBuffer(queue, onHeap, true, 0, BYTES, Pointer.to(read), 0, null, null);
    var mapped = clEnqueueMapBuffer(queue, onHeap, true, CL_MAP_READ, 0, BYTES, 0, null, null, null);
    System.out.printf("array %d, buffer %d, mapped %d, direct %d, damaged %d%n", array[5], read[5],
        mapped.order(ByteOrder.nativeOrder()).getInt(5 * Sizeof.cl_int), direct.getInt(5 * Sizeof.cl_int),
        Arrays.stream(others).flatMapToInt(Arrays::stream).filter(value -> value != 0).count());
  }
}
