package bulkhead;

import java.lang.instrument.Instrumentation;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Collections;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;

/**
 * Loads the jar's library. From JDK 24 on, that takes a flag on the command line, or the JVM warns or
 * refuses. An agent has the user's leave already, so it skips the check, and leaves it as it was for all
 * other code.
 */
final class NativeAccess {
  private static Method uncheckedLoad;

  private NativeAccess() {}

  /** Gets a class loader, and so a module, of its own: java.lang is opened to nothing else. */
  public static final class Opener implements Callable<Method> {
    @Override
    public Method call() throws NoSuchMethodException {
      Method load = Runtime.class.getDeclaredMethod("load0", Class.class, String.class);
      load.setAccessible(true);
      return load;
    }
  }

  /** This jar is built for Java 8, so it reaches modules by reflection. */
  static void grant(Instrumentation agent) {
    String version = System.getProperty("java.specification.version");
    if (version.startsWith("1.") || Integer.parseInt(version) < 24) return;
    URL jar = NativeAccess.class.getProtectionDomain().getCodeSource().getLocation();
    try (URLClassLoader apart = new URLClassLoader(new URL[] {jar}, null)) {
      Class<?> opener = apart.loadClass(Opener.class.getName());
      Method moduleOf = Class.class.getMethod("getModule");
      Set<?> none = Collections.emptySet();
      Map<?, ?> nothing = Collections.emptyMap();
      Map<?, ?> opens = Collections.singletonMap("java.lang", Collections.singleton(moduleOf.invoke(opener)));
      Instrumentation.class
          .getMethod("redefineModule", moduleOf.getReturnType(), Set.class, Map.class, Map.class, Set.class,
              Map.class)
          .invoke(agent, moduleOf.invoke(Runtime.class), none, nothing, opens, none, nothing);
      uncheckedLoad = (Method) ((Callable<?>) opener.getConstructor().newInstance()).call();
    } catch (Exception error) {
      uncheckedLoad = null; // The JVM's own check decides.
    }
  }

  static void load(String library) {
    try {
      if (uncheckedLoad == null) {
        System.load(library);
      } else {
        uncheckedLoad.invoke(Runtime.getRuntime(), Bulkhead.class, library);
      }
    } catch (InvocationTargetException | IllegalAccessException error) {
      throw new UnsatisfiedLinkError(String.valueOf(error.getCause()));
    } catch (RuntimeException error) {
      if (!error.getClass().getSimpleName().equals("IllegalCallerException")) throw error;
      throw new BulkheadException(
          "bulkhead: this JVM forbids native code; give it --enable-native-access=ALL-UNNAMED, "
              + "or =bulkhead if the jar is on the module path",
          error);
    }
  }
}
