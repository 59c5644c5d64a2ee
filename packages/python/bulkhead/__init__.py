"""Keeps this process alive when its OpenCL kernels or driver crash.

import bulkhead
bulkhead.enable(timeout="30s")  # Before the first OpenCL call.
...
for report in bulkhead.reports():
    print(report.kind, report.kernel, report.line)
"""

from ._capsule import Capsule, load_capsule
from ._command import BulkheadError
from ._enable import checking, enable, reports
from ._report import Report
from ._running import cancel, summary

__all__ = [
    "BulkheadError",
    "Capsule",
    "Report",
    "cancel",
    "checking",
    "enable",
    "load_capsule",
    "reports",
    "summary",
]
