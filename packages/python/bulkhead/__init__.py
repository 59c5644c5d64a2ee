"""Keeps this process alive when its OpenCL kernels or driver crash.

import bulkhead
bulkhead.enable(timeout="30s")  # Before the first OpenCL call.
...
for report in bulkhead.reports():
    print(report.kind, report.kernel, report.line)
"""

from ._command import BulkheadError
from ._enable import checking, enable, reports
from ._report import Report
from ._running import cancel

__all__ = ["BulkheadError", "Report", "cancel", "checking", "enable", "reports"]
