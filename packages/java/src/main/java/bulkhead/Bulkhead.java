package bulkhead;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.channels.Channels;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Keeps this JVM alive when its OpenCL kernels or driver crash. It works with any binding of OpenCL. */
public final class Bulkhead {
  private static final List<Report> reports = new ArrayList<>();
  private static Path scratch;
  private static Path prefix;
  private static boolean enabled;
  private static long inboxOffset;

  private Bulkhead() {}

  /**
   * Puts this JVM under Bulkhead. Call it before the first OpenCL call; after that, only the same flags are
   * accepted.
   *
   * @param flags those of `bulkhead env`, such as "--timeout=30s"
   * @throws BulkheadException if a flag is wrong, or it is too late
   */
  public static synchronized void enable(String... flags) {
    try {
      if (prefix == null) load();
      for (byte[] change : Streams.records(runEnv("--for-parent=" + scratch.toAbsolutePath(), flags)))
        apply(change);
      enabled = true;
    } catch (IOException | UnsatisfiedLinkError error) {
      throw new BulkheadException("bulkhead: cannot run the jar's binaries (" + error
              + "); -Dbulkhead.dir=FOLDER names a folder to unpack them in, which must allow programs to run",
          error);
    }
  }

  /** The reports of this JVM and its children since enable(), oldest first. */
  public static synchronized List<Report> reports() {
    if (!enabled) throw new IllegalStateException("call Bulkhead.enable() first");
    try (InputStream inbox =
             Channels.newInputStream(Files.newByteChannel(scratch.resolve("inbox")).position(inboxOffset))) {
      for (byte[] record : Streams.records(Streams.readAll(inbox))) {
        reports.add(new Report(new String(record, UTF_8)));
        inboxOffset += record.length + 1;
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    return new ArrayList<>(reports);
  }

  /** A new test begins, which must hear of a bug even if an earlier one has. */
  static synchronized void startAfresh() {
    try {
      runEnv("--tell-parent=afresh");
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  /** For the agent: loads the drivers beside the JVM's start, if this command used OpenCL on its last run. */
  static synchronized void startEarly() {
    startEarly((prefix + "\0").getBytes(UTF_8));
  }

  private static void load() throws IOException {
    if (scratch == null) {
      scratch = Files.createTempDirectory("bulkhead-");
      Binaries.removeAtExit(scratch.toFile());
    }
    Path unpacked = Binaries.unpack(scratch);
    // A copy, because a JVM lets only one class loader load a given file.
    Path library = Files.createTempFile(unpacked, "jni", ".so");
    try {
      Files.copy(
          unpacked.resolve("lib/bulkhead/libbulkhead-jni.so"), library, StandardCopyOption.REPLACE_EXISTING);
      NativeAccess.load(library.toString());
    } finally {
      Files.delete(library);
    }
    prefix = unpacked;
  }

  private static byte[] runEnv(String request, String... flags) throws IOException {
    List<String> command =
        new ArrayList<>(Arrays.asList(prefix.resolve("bin/bulkhead").toString(), "env", request));
    command.addAll(Arrays.asList(flags));
    Process process = new ProcessBuilder(command).redirectInput(new File("/dev/null")).start();
    try (InputStream out = process.getInputStream(); InputStream errors = process.getErrorStream()) {
      byte[] changes = Streams.readAll(out);
      String complaint = new String(Streams.readAll(errors), UTF_8).trim();
      if (process.waitFor() != 0) throw new BulkheadException(complaint, null);
      if (!complaint.isEmpty()) System.err.println(complaint);
      return changes;
    } catch (InterruptedException error) {
      Thread.currentThread().interrupt();
      throw new BulkheadException("bulkhead: interrupted while it ran its command", error);
    }
  }

  /** Takes NAME=VALUE, or NAME to unset it. They stay bytes, since a path need not be text. */
  private static void apply(byte[] change) {
    int end = 0;
    while (end < change.length && change[end] != '=') ++end;
    byte[] name = Arrays.copyOf(Arrays.copyOf(change, end), end + 1);
    byte[] value = end == change.length ? null : Arrays.copyOfRange(change, end + 1, change.length + 1);
    if (!setVariable(name, value))
      throw new BulkheadException("bulkhead: cannot set " + new String(change, UTF_8), null);
  }

  private static native boolean setVariable(byte[] name, byte[] value);

  private static native void startEarly(byte[] prefix);
}
