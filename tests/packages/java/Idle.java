import bulkhead.Bulkhead;

/** Uses no native code of its own. */
public final class Idle {
  public static void main(String[] arguments) throws NoSuchMethodException {
    if (arguments.length > 0) Bulkhead.enable();
    System.out.println(Bulkhead.reports().size() + " reports");
    try {
      Object.class.getDeclaredMethod("clone").setAccessible(true);
      System.out.println("java.lang is open");
    } catch (RuntimeException closed) {
      System.out.println("java.lang is closed");
    }
  }
}
