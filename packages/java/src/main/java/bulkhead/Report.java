package bulkhead;

/** One of Bulkhead's reports. Its string is the text that went to stderr. */
public final class Report {
  private final String kind;
  private final String json;
  private final String text;

  Report(String record) {
    String[] parts = record.split("\n", 3);
    kind = parts[0];
    json = parts[1];
    text = parts[2].trim();
  }

  /** Such as "fault", "timeout" or "recovered". */
  public String kind() {
    return kind;
  }

  /** As one line of --report. */
  public String json() {
    return json;
  }

  @Override
  public String toString() {
    return text;
  }
}
