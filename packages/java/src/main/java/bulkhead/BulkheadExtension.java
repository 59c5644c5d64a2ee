package bulkhead;

import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.TestExecutionExceptionHandler;

/**
 * With {@code @ExtendWith(BulkheadExtension.class)}, a test whose kernel faults fails with the report, and
 * the tests after it run. Bulkhead's reports do not fail a test that has the tag "bulkhead-expected".
 */
public final class BulkheadExtension
    implements TestExecutionExceptionHandler, BeforeEachCallback, AfterEachCallback, AfterAllCallback {
  private static int seen;
  private static int seenAtFreshStart;

  /** JUnit makes this before it initialises the test's class, which may use OpenCL. */
  public BulkheadExtension() {
    // Tests often share a context, which must outlive a bad launch.
    String chosen = System.getenv("BULKHEAD_ON_FAULT");
    Bulkhead.enable("--on-fault=" + (chosen == null || chosen.isEmpty() ? "skip" : chosen));
  }

  @Override
  public void beforeEach(ExtensionContext test) {
    synchronized (BulkheadExtension.class) {
      boolean checks =
          System.getenv("BULKHEAD_CHECK") != null || System.getenv("BULKHEAD_CHECK_KERNELS") != null;
      if (checks || seen > seenAtFreshStart) Bulkhead.startAfresh();
      seenAtFreshStart = seen;
    }
  }

  @Override
  public void handleTestExecutionException(ExtensionContext test, Throwable thrown) throws Throwable {
    failOnNewReports(test, thrown);
    throw thrown;
  }

  @Override
  public void afterEach(ExtensionContext test) {
    failOnNewReports(test, null);
  }

  @Override
  public void afterAll(ExtensionContext tests) {
    failOnNewReports(tests, null);
  }

  private static synchronized void failOnNewReports(ExtensionContext test, Throwable cause) {
    List<Report> every = Bulkhead.reports();
    String text = every.stream()
                      .skip(seen)
                      .filter(report -> !report.kind().equals("recovered"))
                      .map(Report::toString)
                      .collect(Collectors.joining("\n"));
    seen = every.size();
    if (!text.isEmpty() && !test.getTags().contains("bulkhead-expected"))
      throw new AssertionError(text, cause);
  }
}
