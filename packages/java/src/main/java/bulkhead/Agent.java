package bulkhead;

import java.lang.instrument.Instrumentation;

/** For programs that cannot be changed: -javaagent:bulkhead.jar=--timeout=30s,--check=bounds,sync */
public final class Agent {
  private Agent() {}

  public static void premain(String flags, Instrumentation agent) {
    try {
      NativeAccess.grant(agent);
      Bulkhead.enable(flags == null || flags.isEmpty() ? new String[0] : flags.split(",(?=--)"));
      Bulkhead.startEarly();
    } catch (BulkheadException error) {
      // An exception from here would make the JVM abort.
      System.err.println(error.getMessage());
      System.exit(2);
    }
  }
}
