package bulkhead;

/** Bulkhead could not be enabled. The message gives the cause and the cure. */
public final class BulkheadException extends RuntimeException {
  private static final long serialVersionUID = 1;

  BulkheadException(String message, Throwable cause) {
    super(message, cause);
  }
}
