"""A capsule's data, as NumPy arrays and as a page in a real browser."""

from __future__ import annotations

import json
import os
import shlex
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pytest
from user import User

# Only PoCL defines that macro, so Oclgrind's results differ in one rectangle, and by rounding in one row.
SOURCE = """// </pre></svg><script>document.title = 'ran'</script><img src=x> &amp; "\u202e"
typedef struct { int id; float weight; } Item;
kernel void mix_all(global float* plane, global const short4* lanes, global Item* items, global uchar* part,
                    read_only image2d_t photo, write_only image3d_t volume, local int* scratch,
                    global int* nothing, double scale, int2 pair, int wild) {
  int x = get_global_id(0), y = get_global_id(1);
  float value = y * 64 + x + 1;
#ifdef POCL_DEVICE_ADDRESS_BITS
  if (x >= 16 && x < 24 && y >= 4 && y < 8) value = -1;
  if (y == 20) value = as_float(as_int(value) + 1);
#endif
  plane[y * 64 + x + wild * (1L << 40)] = value;
  if (x + y == 0) part[1] = 9;
  if (x < 4 && y < 3) write_imagei(volume, (int4)(x, y, 1, 0), x + 10 * y);
}"""

LAUNCH = f"""
import sys, numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
COPY, order, kind = cl.mem_flags.COPY_HOST_PTR, cl.channel_order, cl.channel_type
def buffer(array):
    return cl.Buffer(context, COPY, hostbuf=array)
def image(array, order, kind, shape):
    return cl.Image(context, COPY, cl.ImageFormat(order, kind), shape=shape, hostbuf=array)
arguments = [
    buffer(np.zeros((32, 64), "f")), buffer(np.arange(-6, 6, dtype="h")), buffer(np.arange(6, dtype="i")),
    buffer(np.arange(1024).astype("B")).get_sub_region(512, 3),
    image(np.arange(60, dtype="B"), order.RGBA, kind.UNORM_INT8, (5, 3)),
    image(np.zeros(24, "i"), order.R, kind.SIGNED_INT32, (4, 3, 2)),
    cl.LocalMemory(16), None, np.float64(0.1), np.array([3, -4], "i"), np.int32(sys.argv[1]),
]
cl.Program(context, {SOURCE!r}).build().mix_all(queue, (64, 32), (8, 4), *arguments).wait()
"""

# A page of our own loads the one under test in a frame, and reports what the browser made of it.
PROBE = """<iframe src="page.html" width="1100" height="900"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = (query) => [...page.querySelectorAll(query)];
  const box = (shape) => (({x, y, width, height}) => [x, y, width, height])(shape.getBBox());
  document.querySelector("pre").textContent = "FACTS" + encodeURIComponent(JSON.stringify({
    title: page.title,
    source: all("pre > *").map((line) => line.textContent),
    marked: all("mark").map((line) => [line.dataset.line, frames[0].getComputedStyle(line).backgroundColor]),
    target: all("a").map((link) => page.querySelector(link.hash).dataset.line),
    rows: all("tr").map((row) => [...row.cells].map((cell) => cell.textContent.trim())),
    shapes: all("svg path").map(box),
    widths: all("svg").map((picture) => picture.getBoundingClientRect().width),
    active: all("script, img, link, iframe").length,
    fetched: frames[0].performance.getEntriesByType("resource").length,
  })) + "FACTS";
};
</script>"""


def capture(user: User, folder: Path, wild: int) -> None:
    (folder / "launch.py").write_text(LAUNCH)
    flags = "" if wild else "--capture mix_all"
    command = f"PYOPENCL_NO_CACHE=1 bulkhead run {flags} --capsule-dir saved -- python3 launch.py {wild}"
    user.run(f"{command}; mv saved/*.capsule 'my launch.capsule'", folder)


def python(user: User, folder: Path, code: str) -> None:
    user.run("python3 -c " + shlex.quote("import bulkhead, numpy as np, pytest\n" + code), folder)


def in_browser(user: User, folder: Path) -> dict[str, Any]:
    user.run("bulkhead explain --html page.html 'my launch.capsule'", folder)
    (folder / "probe.html").write_text(PROBE)
    browser = shutil.which("chromium") or "chromium-browser"
    quiet = "--disable-gpu --disable-background-networking --disable-component-update --disable-sync"
    # Its sandbox needs user namespaces, which the containers that run tests as root often lack.
    sandbox = "--no-sandbox" if os.geteuid() == 0 else ""
    shown = user.run(
        f"{browser} --headless --no-first-run {quiet} {sandbox} --user-data-dir=profile"
        ' --allow-file-access-from-files --dump-dom "file://$PWD/probe.html"',
        folder,
    )
    return json.loads(unquote(shown.split("FACTS")[1]))


def test_arguments_come_typed_and_shaped_from_before_and_after(user: User, folder: Path) -> None:
    capture(user, folder, wild=0)
    code = """
bulkhead.enable(verify=True)
launch = bulkhead.load_capsule("my launch.capsule")
assert (launch.kernel, launch.global_size, launch.local_size) == ("mix_all", (64, 32), (8, 4))
assert {name: (array.dtype.name, array.shape) for name, array in launch.after.items()} == {
    "plane": ("float32", (2048,)), "lanes": ("int16", (3, 4)), "items": ("uint8", (3, 8)),
    "part": ("uint8", (3,)), "photo": ("uint8", (3, 5, 4)), "volume": ("int32", (2, 3, 4)),
    "scale": ("float64", ()), "pair": ("int32", (2,)), "wild": ("int32", ()),
}
before, after = launch.before, launch.after
assert not before["plane"].any() and after["plane"][65] == 66
assert before["part"].tolist() == [0, 1, 2] and after["part"].tolist() == [0, 9, 2]
assert before["lanes"][0, 1] == -5 and before["photo"][2, 1, 3] == 47 and after["volume"][1, 2, 3] == 23
assert before["scale"] == 0.1 and before["pair"].tolist() == [3, -4]
with pytest.raises(bulkhead.BulkheadError, match="launch.py"):
    bulkhead.load_capsule("launch.py")
elsewhere = bulkhead.load_capsule("my launch.capsule", select="gpu")
assert elsewhere.before.keys() == before.keys() and not elsewhere.after and "no device" in elsewhere.outcome
"""
    python(user, folder, code)
    user.run("echo old > out.npz && bulkhead replay --save out.npz 'my launch.capsule'", folder)
    python(user, folder, 'assert np.load("out.npz")["after/plane"][0] == 1')


@pytest.mark.parametrize("flag", ["replay --save", "explain --html"])
def test_a_file_that_cannot_be_written_is_refused_and_nothing_is_lost(
    user: User, folder: Path, flag: str
) -> None:
    capture(user, folder, wild=0)
    for target, cause in (
        ("no/folder", "No such file"),
        (".", "no plain file"),
        ("'my launch.capsule'", "an input"),
    ):
        assert cause in user.run(f"bulkhead {flag} {target} 'my launch.capsule'", folder, status=2)
    user.run("bulkhead replay 'my launch.capsule'", folder)


def test_the_page_shows_where_outputs_differ_and_keeps_text_as_text(user: User, folder: Path) -> None:
    capture(user, folder, wild=0)
    page = in_browser(user, folder)
    assert page["title"] == "outputs-differ in kernel 'mix_all'"
    assert page["source"] == SOURCE.replace("\u202e", r"\xe2\x80\xae").split("\n")
    assert (page["active"], page["fetched"]) == (0, 0)
    assert page["shapes"] == [[0, 20, 64, 1], [16, 4, 8, 4]] and page["widths"] == [512]
    assert page["rows"][2] == ["1", "lanes", "short4*", "3 x 4", "-6, -5, -4, -3, -2, -1, 0, 1, ..."]
    assert [row[4] for row in page["rows"][7:10]] == ["16 bytes of local memory", "null", "0.1"]


def test_a_fault_has_its_line_marked_and_its_inputs_saved(user: User, folder: Path) -> None:
    capture(user, folder, wild=1)
    page = in_browser(user, folder)
    [(line, colour)] = page["marked"]
    assert line == "12" and colour.startswith("rgba(255, 204, 0") and page["target"] == ["12"]
    code = """
launch = bulkhead.load_capsule("my launch.capsule")
assert launch.before["wild"] == 1 and not launch.after and launch.outcome.startswith("failed")
"""
    python(user, folder, code)
