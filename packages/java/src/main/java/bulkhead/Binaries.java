package bulkhead;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFileAttributes;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import java.util.List;

/** Unpacks the jar's binaries, once for each user and build. */
final class Binaries {
  private Binaries() {}

  /** Returns the prefix that holds bin and lib. `own` is any file that this process has made. */
  static Path unpack(Path own) throws IOException {
    String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
    List<String> index; // A digest of the files, and then their paths.
    try (InputStream stream = Binaries.class.getResourceAsStream(platform + "/index")) {
      if (stream == null) throw new IOException("this jar has no binaries for " + platform);
      index = Arrays.asList(new String(Streams.readAll(stream), UTF_8).split("\n"));
    }
    Path parent = Paths.get(System.getProperty("bulkhead.dir", System.getProperty("java.io.tmpdir")));
    Path prefix = parent.toAbsolutePath().resolve(
        "bulkhead-" + Files.getAttribute(own, "unix:uid") + "-" + index.get(0));
    createPrivate(prefix, own);
    // File by file, since many JVMs may do this at once, and a cleaner of old files may have taken some.
    for (String name : index.subList(1, index.size())) {
      Path file = prefix.resolve(name);
      if (Files.exists(file)) continue;
      Files.createDirectories(file.getParent());
      Path draft = Files.createTempFile(file.getParent(), "draft", null);
      try (InputStream stream = Binaries.class.getResourceAsStream(platform + "/" + name)) {
        Files.copy(stream, draft, StandardCopyOption.REPLACE_EXISTING);
        Files.setPosixFilePermissions(draft, PosixFilePermissions.fromString("rwx------"));
        Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
      } finally {
        Files.deleteIfExists(draft);
      }
    }
    return prefix;
  }

  /** The name can be guessed, so another user may have made it first. */
  private static void createPrivate(Path folder, Path own) throws IOException {
    Files.createDirectories(
        folder, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
    PosixFileAttributes found =
        Files.readAttributes(folder, PosixFileAttributes.class, LinkOption.NOFOLLOW_LINKS);
    if (!found.isDirectory() || !found.owner().equals(Files.getOwner(own))
        || !PosixFilePermissions.toString(found.permissions()).equals("rwx------")) {
      throw new IOException(folder + " is not this user's private folder");
    }
  }

  static void removeAtExit(File folder) {
    Runtime.getRuntime().addShutdownHook(new Thread(() -> remove(folder)));
  }

  private static void remove(File file) {
    File[] children = file.listFiles();
    if (children != null) Arrays.stream(children).forEach(Binaries::remove);
    file.delete();
  }
}
