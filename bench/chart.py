#!/usr/bin/python3
"""chart.py CHART.svg RESULTS.json...: draws the ratios in files that `./dev bench --json` wrote."""

import json
import sys
from pathlib import Path

from matplotlib import pyplot

ROWS = {
    "launch/round-trip": "launch and clFinish",
    "launch/pipelined": "pipelined launches",
    "launch/enqueue": "one enqueue",
    "temporary/16MiB": "a temporary buffer",
    "transfer/heap-write": "256 MiB from the heap",
    "transfer/heap-read": "256 MiB to the heap",
    "transfer/pinned-write": "256 MiB from pinned memory",
    "transfer/map-pinned": "map and unmap",
    "start/first-result": "start to first result",
    "late-start/in-calls": "a late start, in calls",
    "churn/round": "create, run, release",
    "hashcat/run": "hashcat",
    "gemm/run": "CLBlast GEMM",
    "clpeak/run": "clpeak",
    "pyopencl/run": "PyOpenCL arrays",
    "openmm/run": "OpenMM",
    "opencv/run": "OpenCV",
    "tinygrad/run": "tinygrad",
    "pyfai/run": "pyFAI",
    "lightgbm/run": "LightGBM",
}


def main(chart: str, files: list[str]) -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bulkhead"})
    figure, axes = pyplot.subplots(figsize=(8, 10), layout="constrained")
    height = 0.8 / len(files)
    for index, file in enumerate(files):
        results = json.loads(Path(file).read_text())
        ratios = {row["name"]: row["ratio"] for row in results["figures"]}
        bars = {place + index * height: ratios[name] for place, name in enumerate(ROWS) if name in ratios}
        drawn = axes.barh(list(bars), list(bars.values()), height, label=results["device"])
        axes.bar_label(drawn, fmt="%.3g", padding=3, fontsize=8)
    axes.set_yticks([place + 0.4 - height / 2 for place in range(len(ROWS))], ROWS.values())
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.margins(x=0.1)
    axes.set_xlabel("time through Bulkhead ÷ time on the bare driver (lower is better)")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), fontsize=8, frameon=False)
    figure.savefig(chart, metadata={"Date": None})


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
