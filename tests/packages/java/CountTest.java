import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import bulkhead.BulkheadExtension;
import org.jocl.CLException;
import org.junit.jupiter.api.*;
import org.junit.jupiter.api.extension.ExtendWith;

/** Two of these fail on purpose. */
@ExtendWith(BulkheadExtension.class)
@TestMethodOrder(MethodOrderer.MethodName.class)
class CountTest {
  private static final Counter counter = new Counter();

  @Test
  void aBefore() {
    assertEquals(1, counter.count(5));
  }

  @Test
  void bFaults() {
    counter.count(Integer.MIN_VALUE);
  }

  @Test
  void cSwallowsTheError() {
    assertThrows(CLException.class, () -> counter.count(Integer.MIN_VALUE));
  }

  @Test
  @Tag("bulkhead-expected")
  void dExpectsIt() {
    assertThrows(CLException.class, () -> counter.count(Integer.MIN_VALUE));
  }

  @Test
  void eAfter() {
    assertEquals(1, counter.count(5));
  }
}
