"""The Python package in a real Jupyter kernel."""

from __future__ import annotations

import json
import re
from pathlib import Path

from user import User

# Runs each cell of cells.json, and prints their outputs. A cell that prints "waiting" is interrupted.
DRIVER = """
import json, sys, threading
from jupyter_client import KernelManager

manager = KernelManager()
manager.kernel_spec.argv[0] = sys.executable
manager.start_kernel()
client = manager.client()
client.start_channels()
client.wait_for_ready(timeout=120)
results = []
for cell in json.load(open("cells.json")):
    shown = {"text": "", "html": [], "error": ""}

    def take(message):
        kind, content = message["msg_type"], message["content"]
        if kind == "stream":
            shown["text"] += content["text"]
            if "waiting" in content["text"]:
                threading.Timer(0.3, manager.interrupt_kernel).start()
        elif kind == "execute_result":
            shown["value"] = content["data"]["text/plain"]
        elif kind == "display_data":
            shown["html"].append(content["data"]["text/html"])
        elif kind == "error":
            shown["error"] = content["ename"] + ": " + content["evalue"]

    client.execute_interactive(cell, output_hook=take, timeout=120, stop_on_error=False)
    results.append(shown)
manager.shutdown_kernel()
json.dump(results, open("shown.json", "w"))
"""

SET_UP = """
import threading, time, bulkhead, numpy as np, pyopencl as cl, pyopencl.array as ca
bulkhead.enable()
queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
kept = ca.to_device(queue, np.arange(1000, dtype="f"))
program = cl.Program(queue.context, '''kernel void spin(volatile global float* x) { while (x[0] == 0) {} }
kernel void next(global float* x, global float* y) {
  int i = get_global_id(0);
  y[i] = x[i + 1];  // <script>
}
kernel void clear(global float* x, int width) { x[get_global_id(1) * width + get_global_id(0)] = 0; }
''').build()
spin, shift, clear = program.spin, program.next, program.clear
def run_shift():
    shift(queue, (1000,), None, kept.data, ca.empty_like(kept).data).wait()
"""
IS_KEPT = "assert (kept.get() == np.arange(1000)).all()"


def run_cells(user: User, folder: Path, *cells: str) -> list[dict]:
    """What each cell showed. The notebook's data must outlive them all."""
    (folder / "driver.py").write_text(DRIVER)
    (folder / "cells.json").write_text(json.dumps([SET_UP, *cells, IS_KEPT]))
    user.run("PYOPENCL_NO_CACHE=1 python3 driver.py", folder)
    first, *shown, last = json.loads((folder / "shown.json").read_text())
    assert not first["error"] and not last["error"], (first, shown, last)
    return shown


def test_checks_come_on_for_a_live_context_and_each_cell_gets_its_report(user: User, folder: Path) -> None:
    before, first, second, after, refused = run_cells(
        user,
        folder,
        "run_shift()",
        "with bulkhead.checking('all'):\n    run_shift()\n    run_shift()",
        "with bulkhead.checking(['bounds']): run_shift()\nprint(bulkhead.reports()[-1].data['stack'][-1])",
        "run_shift()",
        "with bulkhead.checking('bonds'): pass",
    )
    assert not before["html"] and not after["html"]
    [html] = first["html"]
    assert "reads index 1000 of &#x27;x&#x27;" in html and "<mark" in html and "<span style=" in html
    assert "&lt;script&gt;" in html and "<script>" not in html
    assert "at run_shift (In[1]:14)" in html and "(In[3]:2)" in html and "IPython" not in html
    assert "kernel.cl" not in first["text"]
    assert len(second["html"]) == 1 and "'file': 'In[4]'" in second["text"]
    assert "BulkheadError" in refused["error"] and "did you mean bounds?" in refused["error"]


def test_an_interrupt_or_cancel_stops_only_a_kernel_that_is_stuck(user: User, folder: Path) -> None:
    interrupted, cancelled, busy, idle = run_cells(
        user,
        folder,
        "done = spin(queue, (1,), None, kept.data); print('waiting', flush=True); done.wait()",
        "done = spin(queue, (1,), None, kept.data); "
        "threading.Timer(0.5, bulkhead.cancel).start(); done.wait()",
        "print('waiting', flush=True)\nwhile True: time.sleep(0.01); kept.get()",
        "print(bulkhead.cancel())",
    )
    for shown in (interrupted, cancelled):
        [html] = shown["html"]
        assert shown["error"] and "a launch was cancelled" in html and "kernel: spin" in html
    assert busy["error"].startswith("KeyboardInterrupt") and not busy["html"]
    assert idle["text"] == "False\n"


def test_a_missing_guard_costs_no_data(user: User, folder: Path) -> None:
    cell = """picture = ca.to_device(queue, np.ones((290, 500), "f"))
clear(queue, (512, 304), (16, 16), picture.data, np.int32(500)).wait()"""
    for shown in run_cells(user, folder, cell, cell):
        [html] = shown["html"]
        assert "get_global_id(0) &lt; width" in html and "the launch was skipped" in html


def test_a_context_that_cannot_move_keeps_its_checks(user: User, folder: Path) -> None:
    [shown] = run_cells(
        user, folder, "svm = cl.csvm_empty(queue.context, 4, 'f')\nwith bulkhead.checking(): run_shift()"
    )
    assert "the checks of context 1 cannot change, because it uses shared virtual memory" in shown["error"]


def test_the_summary_needs_no_setting(user: User, folder: Path) -> None:
    _, shown = run_cells(
        user,
        folder,
        "for _ in range(7): clear(queue, (10, 5), None, kept.copy().data, np.int32(10)).wait()",
        "bulkhead.summary()",
    )
    assert re.search(r"^  clear +7 .* 10x5 +auto +.*:1$", shown["value"], re.MULTILINE), shown
