/** Keeps one Counter to the end, which loses its program and its buffers. */
public final class Leaky {
  private static final Counter counter = new Counter();

  public static void main(String[] arguments) {
    counter.count(5);
    if (Boolean.parseBoolean(arguments[0])) System.gc();
  }
}
