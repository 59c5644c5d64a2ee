import os
import shlex
from pathlib import Path

import pytest
from user import User

CRASH = """
import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
program = cl.Program(context, open("histogram.cl").read()).build()

def count(age):
    counts = np.zeros(128, np.int32)
    arrays = np.array([age], np.int32), counts
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in arrays]
    program.histogram(queue, (1,), None, *buffers)
    cl.enqueue_copy(queue, counts, buffers[1])
    return counts.sum()
"""


def python(user: User, folder: Path, code: str, status: int = 0, before: str = "") -> str:
    return user.run(
        f"{before} python3 -c {shlex.quote('import bulkhead' + os.linesep + code)}", folder, status
    )


def test_settings_take_effect_and_reports_are_typed(user: User, folder: Path) -> None:
    code = f"""
import pathlib, pyopencl  # Importing it makes no OpenCL call.
bulkhead.enable(check=["bounds", "nan"], no_capsules=True, timeout="30s",
                report=pathlib.Path("a b=é.jsonl"), wait=None)
{CRASH}
assert count(128) == 0 and count(5) == 1
[report] = bulkhead.reports()
assert (report.kind, report.line, report.argument) == ("bad-access", 3, "counts")
assert (report.index, report.length) == (128, 128)
assert report.capsule is None and report.data["element_size"] == 4
assert str(report).startswith("bulkhead: bad-access")
assert bulkhead.reports() == [report]
"""
    assert python(user, folder, code).endswith("bulkhead: checked 1 kernel in full\n")
    assert '"bad-access"' in (folder / "a b=é.jsonl").read_text()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import pyopencl; pyopencl.get_platforms(); bulkhead.enable()", "OpenCL has already been used"),
        (
            "bulkhead.enable(); import pyopencl; pyopencl.get_platforms(); bulkhead.enable(leaks=True)",
            "already",
        ),
        ("bulkhead.enable(timeout=30)", "--timeout"),
        ("bulkhead.enable(timout='1s')", "unknown flag '--timout'; did you mean --timeout?"),
        ("bulkhead.enable(devices=1)", "--devices needs a wrapper"),
        ("bulkhead.enable(suppress='missing')", "missing"),
        ("bulkhead.reports()", "call bulkhead.enable() first"),
    ],
    ids=["late", "changed", "value", "name", "wrapper", "file", "order"],
)
def test_a_mistake_is_named(user: User, folder: Path, code: str, message: str) -> None:
    last_line = python(user, folder, code, status=1).splitlines()[-1]
    assert "BulkheadError" in last_line and message in last_line


def test_a_mistyped_variable_gets_one_warning(user: User, folder: Path) -> None:
    code = "bulkhead.enable(); import pyopencl; pyopencl.get_platforms(); bulkhead.enable()"
    assert python(user, folder, code, before="BULKHEAD_TIMOUT=1s").count("mean BULKHEAD_TIMEOUT?") == 1


def test_pyopencl_cannot_retry_its_way_past_a_skipped_launch(user: User, folder: Path) -> None:
    code = f"bulkhead.enable(on_fault='skip')\n{CRASH}\ncount(5)\nprint('counted', count(-2**31))"
    assert "clEnqueueReadBuffer failed" in python(user, folder, code, status=1)


def test_a_notebook_cell_can_be_run_again(user: User, folder: Path) -> None:
    cell = f"bulkhead.enable(timeout='30s', trace='trace.json')\n{CRASH}\nassert count(5) == 1\n"
    python(user, folder, cell + cell)


def test_children_are_covered_and_nothing_is_left(user: User, folder: Path) -> None:
    code = """
import subprocess, sys
bulkhead.enable()
subprocess.run([sys.executable, "histogram.py"], check=True)
assert [report.kind for report in bulkhead.reports()] == ["fault"]
"""
    python(user, folder, code, before="mkdir tmp; TMPDIR=$PWD/tmp")
    assert not list((folder / "tmp").iterdir())


def test_it_works_inside_a_wrapper_of_another_installation(user: User, folder: Path) -> None:
    user.run("cp -r ~/venv/lib/*/site-packages/bulkhead other", folder)
    output = user.run("other/bin/bulkhead run --error-exitcode 7 -- python3 histogram.py", folder, status=7)
    assert "on line 3" in output


def test_it_works_where_the_installation_cannot_be_written(user: User, folder: Path) -> None:
    user.run(
        "pip install -q --no-index --ignore-installed --target site ~/*.whl && chmod -R a-w site", folder
    )
    try:
        assert "on line 3" in user.run("PYTHONPATH=site python3 histogram.py", folder)
    finally:
        user.run("chmod -R u+w site", folder)


def test_the_command_leaves_no_trace_of_python(user: User) -> None:
    probe = "sh -c 'grep SigIgn /proc/self/status; echo $LC_CTYPE'"
    assert user.run(f"LANG=C bulkhead run -- {probe}") == user.run(f"LANG=C {probe}")


TESTS = """
import pytest
from conftest import count

def test_before(): assert count(5) == 1
def test_faults(): count(-2**31)
def test_swallows_the_error():
    with pytest.raises(Exception): count(-2**31)
@pytest.mark.bulkhead_expected
def test_expects_it():
    with pytest.raises(Exception): count(-2**31)
def test_after(): assert count(5) == 1
"""


def test_pytest_fails_the_guilty_tests_and_goes_on(user: User, folder: Path) -> None:
    (folder / "conftest.py").write_text(CRASH)
    (folder / "test_count.py").write_text(TESTS)
    output = user.run("BULKHEAD_LEAK=1 python3 -m pytest --bulkhead --show-capture=no -rf", folder, status=1)
    assert output.count("did you mean BULKHEAD_LEAKS?") == 1
    assert "2 failed, 3 passed" in output, output
    assert "FAILED test_count.py::test_faults" in output and "FAILED test_count.py::test_swallows" in output
    assert output.count("kernel.cl:3:3: atomic_inc(&counts[age]);") == 2


def test_each_test_gets_its_own_report_and_shows_it_once(user: User, folder: Path) -> None:
    (folder / "conftest.py").write_text(CRASH)
    (folder / "test_edge.py").write_text(
        "import pytest\nfrom conftest import count\n"
        "@pytest.mark.parametrize('round', range(3))\ndef test_edge(round): count(128)\n"
    )
    output = user.run("BULKHEAD_CHECK=bounds python3 -m pytest --bulkhead -rN", folder, status=1)
    assert "3 failed" in output and output.count("bulkhead: bad-access") == 3, output
    assert output.count("at test_edge") == 3 and "_pytest/python.py" not in output


def test_the_plugin_does_nothing_unless_asked(user: User, folder: Path) -> None:
    (folder / "test_plain.py").write_text(
        "import os\ndef test_plain(): assert 'BULKHEAD_INBOXES' not in os.environ\n"
    )
    assert "1 passed" in user.run("python3 -m pytest", folder)


def test_all_packages_share_one_version(user: User, packages: Path) -> None:
    version = user.run("bulkhead --version").split()[1]
    assert f"Version: {version}\n" in user.run("pip show bulkhead")
    assert (packages / f"bulkhead-{version}.jar").exists()


def test_a_script_has_a_summary_only_if_it_asks(user: User, folder: Path) -> None:
    assert "enable(summary=True)" in python(user, folder, "bulkhead.enable(); bulkhead.summary()", status=1)
    code = f"bulkhead.enable(summary=True){CRASH}count(5); assert 'histogram  ' in bulkhead.summary()"
    assert "summary of process" in python(user, folder, code)
