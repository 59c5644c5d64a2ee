import bulkhead.Bulkhead;
import com.jogamp.opencl.*;
import java.nio.IntBuffer;

public final class WithJogamp {
  public static void main(String[] arguments) {
    Bulkhead.enable();
    CLContext context = CLContext.create();
    CLCommandQueue queue = context.getDevices()[0].createCommandQueue();
    CLKernel kernel = context.createProgram(Counter.source()).build().createCLKernel("histogram");
    CLBuffer<IntBuffer> ages = context.createIntBuffer(1);
    CLBuffer<IntBuffer> counts = context.createIntBuffer(128);
    ages.getBuffer().put(0, Integer.MIN_VALUE);
    try {
      queue.putWriteBuffer(ages, true).put1DRangeKernel(kernel.putArgs(ages, counts), 0, 1, 1).finish();
    } catch (CLException error) {
      System.out.println("survived a " + Bulkhead.reports().get(0).kind());
    }
  }
}
