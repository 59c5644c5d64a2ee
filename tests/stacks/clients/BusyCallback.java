import static org.jocl.CL.*;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import org.jocl.*;

/**
 * A callback is "slow", or "collecting": it needs the collector, which JOCL holds off during a blocking read
 * into an array. It begins "during" such a read, "before" it, or before it and "ahead" of another command.
 */
public final class BusyCallback {
  private static volatile byte[] garbage;

  public static void main(String[] arguments) throws InterruptedException {
    var device = FirstDevice.open();
    cl_context context = device.context();
    cl_command_queue queue = device.queue();
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4, Pointer.to(new int[] {7}), null);

    cl_event gate = clCreateUserEvent(context, null);
    var marked = new cl_event();
    clEnqueueMarkerWithWaitList(queue, 1, new cl_event[] {gate}, marked);
    var begun = new CountDownLatch(1);
    var ended = new CountDownLatch(1);
    clSetEventCallback(marked, CL_COMPLETE, (event, status, data) -> {
      begun.countDown();
      if (arguments[0].equals("slow")) {
        LockSupport.parkNanos(300_000_000);
      } else {
        for (int array = 0; array < 500; ++array) garbage = new byte[1 << 20];
      }
      ended.countDown();
    }, null);
    if (arguments[1].equals("ahead")) clEnqueueMarkerWithWaitList(queue, 0, null, null);
    if (!arguments[1].equals("during")) {
      clSetUserEventStatus(gate, CL_COMPLETE);
      begun.await();
    } else {
      Thread reader = Thread.currentThread();
      new Thread(() -> {
        while (!reader.getStackTrace()[0].getMethodName().equals("clEnqueueReadBufferNative")) Thread.yield();
        LockSupport.parkNanos(300_000_000);
        clSetUserEventStatus(gate, CL_COMPLETE);
      }).start();
    }
    var value = new int[1];
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, Pointer.to(value), 0, null, null);
    System.out.println("read " + value[0] + (ended.getCount() == 0 ? " after" : " before") + " the callback");
    ended.await();
  }
}
