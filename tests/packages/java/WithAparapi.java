import bulkhead.Bulkhead;
import com.aparapi.Kernel;
import com.aparapi.device.OpenCLDevice;

public final class WithAparapi extends Kernel {
  final int[] ages = {Integer.MIN_VALUE};
  final int[] counts = new int[128];

  @Override
  public void run() {
    counts[ages[getGlobalId()]] = 1;
  }

  public static void main(String[] arguments) {
    Bulkhead.enable();
    try {
      new WithAparapi().execute(OpenCLDevice.listDevices(null).get(0).createRange(1));
    } catch (RuntimeException error) {
      System.out.println(error); // Aparapi tries again in Java, where the index is no better.
    }
    System.out.println("survived a " + Bulkhead.reports().get(0).kind());
    System.exit(0);
  }
}
