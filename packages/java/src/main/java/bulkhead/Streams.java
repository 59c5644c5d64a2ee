package bulkhead;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

final class Streams {
  private Streams() {}

  /** Java 8 has no InputStream.readAllBytes. */
  static byte[] readAll(InputStream stream) throws IOException {
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    byte[] block = new byte[8192];
    for (int count; (count = stream.read(block)) > 0;) all.write(block, 0, count);
    return all.toByteArray();
  }

  /** Those that end in a zero byte, without it. */
  static List<byte[]> records(byte[] bytes) {
    List<byte[]> records = new ArrayList<>();
    for (int start = 0, at = 0; at < bytes.length; ++at) {
      if (bytes[at] != 0) continue;
      records.add(Arrays.copyOfRange(bytes, start, at));
      start = at + 1;
    }
    return records;
  }
}
