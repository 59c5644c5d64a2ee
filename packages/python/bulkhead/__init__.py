"""Keeps this process alive when its OpenCL kernels or driver crash.

import bulkhead
bulkhead.enable(timeout="30s")  # Before the first OpenCL call.
...
for report in bulkhead.reports():
    print(report.kind, report.kernel, report.line)
"""

from ._enable import BulkheadError, enable, reports
from ._report import Report

__all__ = ["BulkheadError", "Report", "enable", "reports"]
