"""Programs that bring their own loader and drivers. These need conda-forge and PyPI."""

import json
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from user import ROOT, User

LINE = "kernel.cl:3:3: atomic_inc(&counts[age]);"
NO_SYSTEM_DRIVER = "export OPENCL_VENDOR_PATH=/nonexistent"
OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
LIST = """
import pyopencl
print([platform.version for platform in pyopencl.get_platforms()])
"""
LIST_CONTAINED = f"""{LIST}
maps = open("/proc/self/maps").read()
assert "libbulkhead" in maps and "libpocl" not in maps and "liboclgrind" not in maps, maps
"""
BUILD = """
import pyopencl
pyopencl.Program(pyopencl.create_some_context(interactive=False), "kernel void k() {}").build()
"""
AWAIT_EARLY_DRIVER = """
import contextlib, os, pathlib, sys, time, pyopencl
time.sleep(2)
loaded = False
for process in pathlib.Path("/proc").glob("[0-9]*"):
    with contextlib.suppress(OSError):
        words = (process / "cmdline").read_text()
        loaded |= words.startswith(os.getcwd() + "/own/lib") and sys.prefix in words
print(loaded)
pyopencl.create_some_context(interactive=False)
"""
WAYS = {
    "run": "bulkhead run -- {python} contained.py",
    "env": 'eval "$(bulkhead env)"; {python} contained.py',
    "enable": "{python} -c 'import bulkhead; bulkhead.enable(); import contained'",
    "enable-after-import": "{python} -c 'import bulkhead, pyopencl; bulkhead.enable(); import contained'",
    "script": "bulkhead run -- sh -c 'cd . && {python} contained.py; true'",
}


@pytest.fixture(scope="module")
def owner(user: User, packages: Path) -> Iterator[User]:
    """Has ~/pip with pyopencl[pocl], and ~/conda with conda-forge's loader, PoCL and PyOpenCL."""
    wheel = shlex.quote(str(max(packages.glob("*.whl"))))
    script = f"""
        /usr/bin/python3 -m venv pip && pip/bin/pip install -q 'pyopencl[pocl]' {wheel} &&
        micromamba create -q -y --always-copy -p ./conda -c conda-forge python pip ocl-icd pocl pyopencl &&
        conda/bin/python -m pip install -q --no-index {wheel} &&
        micromamba create -q -y --always-copy -p ./cuda -c conda-forge cuda-opencl ocl-icd-system &&
        chown -R --reference=. pip conda cuda"""
    subprocess.run(["bash", "-c", script], cwd=user.home, check=True)
    vendors = user.environment.pop("OCL_ICD_VENDORS")
    yield user
    user.environment["OCL_ICD_VENDORS"] = vendors


@pytest.fixture
def scripts(folder: Path) -> Path:
    (folder / "direct.py").write_text(LIST)
    (folder / "contained.py").write_text(LIST_CONTAINED)
    return folder


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("prefix", "before", "count"),
    [
        ("conda", "true", 1),
        ("conda", "mkdir -p v/a; ln -sfn /etc/OpenCL/vendors v/a/b; export OCL_ICD_VENDORS=v", None),
        ("pip", NO_SYSTEM_DRIVER, 1),
        ("pip", "mkdir -p none; export OCL_ICD_VENDORS=$PWD/none", 1),
        ("pip", "export OCL_ICD_VENDORS=~/vendors", 2),
        ("pip", f"export OCL_ICD_VENDORS=~/vendors OCL_ICD_FILENAMES={OCLGRIND}", 3),
    ],
    ids=["conda", "conda-linked", "pip-alone", "pip-and-empty", "pip-and-system", "pip-and-filenames"],
)
def test_the_platforms_are_the_direct_ones_and_contained(
    owner: User, scripts: Path, prefix: str, before: str, count: int | None, way: str
) -> None:
    python = f"~/{prefix}/bin/python"
    direct = owner.run(f"{before}; {python} direct.py", scripts)
    assert count is None or direct.count("OpenCL ") == count
    assert owner.run(f"{before}; {WAYS[way].format(python=python)}", scripts) == direct


@pytest.mark.parametrize("prefix", ["pip", "conda"])
def test_a_node_with_no_driver_gets_from_a_crash_to_its_cause(owner: User, folder: Path, prefix: str) -> None:
    before = f"export PATH=~/{prefix}/bin:$PATH CONDA_PREFIX=~/{prefix}"
    if prefix == "pip":
        before = f"export PATH=~/pip/bin:$PATH; {NO_SYSTEM_DRIVER}"
        direct = owner.run(f"{before}; python -c {shlex.quote(BUILD)}", folder, status=None)
        if "unknown target CPU" in direct:
            pytest.skip("PyPI's PoCL is older than this CPU, and builds nothing directly either")
    assert LINE in owner.run(f"{before}; python histogram.py", folder, status=None)
    assert "kernel-bug" in owner.run(f"{before}; bulkhead explain", folder)
    drivers = [
        each["driver"] for each in json.loads(owner.run(f"{before}; bulkhead devices --json"))["devices"]
    ]
    assert any(driver.startswith(str(owner.home / prefix)) for driver in drivers)
    owner.run("sed -i 's/atomic_inc/if (age >= 0) &/' histogram.cl", folder)
    job = "bulkhead run --devices 1 -- python histogram.py"
    assert owner.run(f"{before}; {job}", folder).endswith("2 people are 31\n")


def test_doctor_tests_the_wheels_driver_without_a_system_loader(owner: User, folder: Path) -> None:
    (folder / "libOpenCL.so.1").write_text("no library")
    output = owner.run(f"{NO_SYSTEM_DRIVER}; LD_LIBRARY_PATH=$PWD ~/pip/bin/bulkhead doctor", folder, None)
    assert "only programs that bring a loader" in output and "right results" in output


@pytest.mark.parametrize("prefix", ["pip", "conda"])
def test_enable_knows_that_it_is_too_late(owner: User, scripts: Path, prefix: str) -> None:
    before = NO_SYSTEM_DRIVER if prefix == "pip" else "true"
    for settings in ("", f'driver="{OCLGRIND}"'):
        code = f"import bulkhead, direct; bulkhead.enable({settings})"
        output = owner.run(f"{before}; ~/{prefix}/bin/python -c '{code}'", scripts, status=1)
        assert "OpenCL has already been used" in output


def test_a_chosen_driver_replaces_the_one_in_the_wheel(owner: User, scripts: Path) -> None:
    output = owner.run(f"bulkhead run --driver {OCLGRIND} -- ~/pip/bin/python contained.py", scripts)
    assert "Oclgrind" in output and "PoCL" not in output


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"env OCL_ICD_FILENAMES={OCLGRIND} ~/pip/bin/python direct.py", "set OCL_ICD_FILENAMES"),
        ("env OCL_ICD_VENDORS=$HOME/vendors ~/conda/bin/python direct.py", "this program is not protected"),
        ('~/pip/bin/python -c "{other}; import direct"', "import pyopencl before any other library"),
        ('~/conda/bin/python -c "import direct; {other}"', "the program has two loaders"),
    ],
    ids=["filenames", "vendors", "wheel-second", "two-loaders"],
)
def test_what_cannot_be_done_is_said(owner: User, scripts: Path, command: str, message: str) -> None:
    system = max(Path("/usr/lib").glob("*/libOpenCL.so.1"))
    other = f"from ctypes import *; CDLL('{system}').clGetPlatformIDs(0, None, byref(c_uint()))"
    command = command.format(other=other)
    output = owner.run(f"bulkhead run -- {command}", scripts)
    assert message in output
    assert output.count("OpenCL 3.0") == owner.run(command, scripts).count("OpenCL 3.0")


@pytest.mark.parametrize("prefix", ["pip", "conda"])
def test_a_second_run_borrows_a_worker_for_its_own_driver(owner: User, folder: Path, prefix: str) -> None:
    (folder / "slow.py").write_text(AWAIT_EARLY_DRIVER)
    before = NO_SYSTEM_DRIVER if prefix == "pip" else "true"
    # A copy of the command of its own tells this test's workers from those of others.
    owner.run("cp -r ~/pip/lib/*/site-packages/bulkhead own", folder)
    command = f"own/bin/bulkhead run --cache-dir cache --trace trace.json -- ~/{prefix}/bin/python slow.py"
    for borrows in (False, True):
        assert owner.run(f"{before}; {command}", folder) == f"{borrows}\n"
        assert ("borrow early workers" in (folder / "trace.json").read_text()) == borrows
        owner.await_own_processes()


@pytest.mark.parametrize("folder_of_loader", ["cuda/lib", "cuda/targets/*/lib"])
def test_a_c_program_follows_the_loaders_of_cudas_package(owner: User, folder_of_loader: str) -> None:
    [libraries] = owner.home.glob(folder_of_loader)
    before = f"export LD_LIBRARY_PATH={libraries} OCL_ICD_FILENAMES={OCLGRIND}"
    direct = owner.run(f"{before}; clinfo --list")
    assert "Portable" in direct and ("Oclgrind" in direct) == ("targets" in folder_of_loader)
    lines = owner.run(f"{before}; bulkhead run -- clinfo --list").splitlines()
    # The package's own .icd file names a library that it does not install.
    assert [line for line in lines if "libOpenCL.so: cannot open" not in line] == direct.splitlines()


def test_the_java_agent_follows_condas_loader(owner: User, folder: Path) -> None:
    source = owner.copy(ROOT / "tests/packages/java/Counter.java", f"{folder.name}/Counter.java")
    owner.run(f"javac -proc:none {source} && mkdir lib && ln -s ~/conda/lib/libOpenCL.so* lib", folder)
    java = "LD_LIBRARY_PATH=$PWD/lib java"
    output = owner.run(
        f"{java} -javaagent:$HOME/jars/bulkhead.jar=--report=r.jsonl Counter -2147483648", folder, None
    )
    device = owner.run(
        "~/conda/bin/python -c 'import pyopencl; print(pyopencl.get_platforms()[0].get_devices()[0].name)'"
    )
    assert LINE in output and f"fault on {device.strip()}" in output
    assert "OpenCL has already been used" in owner.run(f"{java} Counter 5 enable-too-late", folder, status=1)
