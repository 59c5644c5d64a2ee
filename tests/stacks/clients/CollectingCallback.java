import static org.jocl.CL.*;

import java.util.concurrent.CountDownLatch;
import org.jocl.*;

/** A callback needs the collector, which JOCL holds off during a blocking read into an array. */
public final class CollectingCallback {
  private static volatile byte[] garbage;

  @SuppressWarnings("deprecation")
  public static void main(String[] arguments) throws InterruptedException {
    setExceptionsEnabled(true);
    var platforms = new cl_platform_id[1];
    clGetPlatformIDs(1, platforms, null);
    var devices = new cl_device_id[1];
    clGetDeviceIDs(platforms[0], CL_DEVICE_TYPE_ALL, 1, devices, null);
    cl_context context = clCreateContext(null, 1, devices, null, null, null);
    cl_command_queue queue = clCreateCommandQueue(context, devices[0], 0, null);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4, Pointer.to(new int[] {7}), null);

    cl_event gate = clCreateUserEvent(context, null);
    var marked = new cl_event();
    clEnqueueMarkerWithWaitList(queue, 1, new cl_event[] {gate}, marked);
    var collected = new CountDownLatch(1);
    clSetEventCallback(marked, CL_COMPLETE, (event, status, data) -> {
      for (int array = 0; array < 500; ++array) garbage = new byte[1 << 20];
      collected.countDown();
    }, null);
    clSetUserEventStatus(gate, CL_COMPLETE);
    var value = new int[1];
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, Pointer.to(value), 0, null, null);
    collected.await();
    System.out.println("read " + value[0]);
  }
}
