import com.aparapi.Kernel;
import com.aparapi.Range;
import com.aparapi.device.OpenCLDevice;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Random;

/**
 * Aparapi: moves bodies under their gravity, with a kernel that it translates from bytecode. The arguments
 * and the output are those of the Python drivers in the folder above.
 */
public class NBody {
  static final float TIME_STEP = 0.01f;
  static final float SOFTENING = 0.01f;

  record Size(int bodies, int steps) {}

  /** Positions and velocities are x, y and z of each body in turn. */
  static class Gravity extends Kernel {
    final int bodies;
    final float[] positions;
    final float[] velocities;

    Gravity(int bodies) {
      this.bodies = bodies;
      positions = new float[3 * bodies];
      velocities = new float[3 * bodies];
    }

    @Override
    public void run() {
      int self = 3 * getGlobalId();
      float x = 0;
      float y = 0;
      float z = 0;
      for (int other = 0; other < 3 * bodies; other += 3) {
        float dx = positions[other] - positions[self];
        float dy = positions[other + 1] - positions[self + 1];
        float dz = positions[other + 2] - positions[self + 2];
        float inverse = rsqrt(dx * dx + dy * dy + dz * dz + SOFTENING);
        float pull = inverse * inverse * inverse;
        x += dx * pull;
        y += dy * pull;
        z += dz * pull;
      }
      velocities[self] += x * TIME_STEP / bodies;
      velocities[self + 1] += y * TIME_STEP / bodies;
      velocities[self + 2] += z * TIME_STEP / bodies;
    }
  }

  static void simulate(Size size) throws NoSuchAlgorithmException {
    List<OpenCLDevice> devices = OpenCLDevice.listDevices(null);
    require(!devices.isEmpty(), "Aparapi found no OpenCL device");
    OpenCLDevice device = devices.get(0);
    System.out.println("device " + device.getName().strip());

    Gravity gravity = new Gravity(size.bodies);
    Random random = new Random(1);
    for (int i = 0; i < gravity.positions.length; i++) gravity.positions[i] = random.nextFloat() - 0.5f;
    double before = spread(gravity.positions);
    Range range = device.createRange(size.bodies, 64);
    for (int step = 0; step < size.steps; step++) {
      gravity.execute(range);
      // After an error Aparapi may run the kernel on Java's threads.
      require(
          gravity.isRunningCL(), "Aparapi fell back on " + gravity.getTargetDevice().getShortDescription());
      for (int i = 0; i < gravity.positions.length; i++)
        gravity.positions[i] += gravity.velocities[i] * TIME_STEP;
    }
    gravity.dispose();
    require(spread(gravity.positions) < before, "the bodies did not fall together");

    ByteBuffer bytes = ByteBuffer.allocate(Float.BYTES * gravity.positions.length);
    bytes.asFloatBuffer().put(gravity.positions);
    byte[] digest = MessageDigest.getInstance("SHA-256").digest(bytes.array());
    System.out.println("result positions " + HexFormat.of().formatHex(digest, 0, 8));
  }

  static double spread(float[] positions) {
    double sum = 0;
    for (float coordinate : positions) sum += coordinate * coordinate;
    return sum;
  }

  static void require(boolean condition, String problem) {
    if (condition) return;
    System.err.println("failed: " + problem);
    System.exit(1);
  }

  public static void main(String[] args) throws NoSuchAlgorithmException {
    String arguments = String.join(" ", args);
    require(arguments.matches("|--size (cpu|gpu)( --scale [0-9.e+-]+)?"),
        "usage: NBody [--size cpu|gpu [--scale FACTOR]]");
    boolean gpu = arguments.contains("gpu");
    double scale = args.length == 4 ? Double.parseDouble(args[3]) : 1;
    int steps = (int) Math.max(2, Math.round((gpu ? 50 : 40) * scale));
    long start = System.nanoTime();
    simulate(new Size(gpu ? 393_216 : 4096, steps));
    System.out.printf(Locale.ROOT, "seconds %.3f%n", (System.nanoTime() - start) / 1e9);
  }
}
