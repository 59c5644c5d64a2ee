"""The outside suites: where their programs are, how to run them, and how to read what they print."""

import ast
import gzip
import json
import re
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from .case import WHOLE_CASE, Case, Outcomes, Reader
from .install import ENABLE_LLVMPIPE, Installer

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Site:
    root: Path  # Where the suites' Debian packages are installed or unpacked.
    python: str  # An interpreter that has PyOpenCL and pytest.
    install: Installer
    match: re.Pattern[str]  # The cases that will run; what only others need is not worth installing.
    size: str  # Of the applications: "cpu" or "gpu".
    preinstalled: bool  # Whether `python` has the applications already.


def prints(pattern: str) -> Reader:
    """A case of one test, which passes if it exits 0 and prints `pattern`. The match must not change."""

    def read(status: int, output: str) -> Outcomes:
        found = re.search(pattern, output)
        return {WHOLE_CASE: f"pass {found[0]}" if status == 0 and found else "fail"}

    return read


def read_clinfo(_status: int, output: str) -> Outcomes:
    answers = re.findall(r"^(?:\[(\S+)\])? +(CL_\w+) *(.*)$", output, re.MULTILINE)
    return {
        f"{owner or 'platform'}/{query}": f"pass {' '.join(answer.split())}"
        for owner, query, answer in answers
        if query != "CL_DEVICE_LUID_KHR"  # Drivers leave it unwritten on Linux.
    }


def clinfo(site: Site) -> Iterator[Case]:
    yield Case(
        "clinfo", [str(site.root / "usr/bin/clinfo"), "--raw"], read_clinfo, quick=True, cacheable=False
    )


def clpeak(site: Site) -> Iterator[Case]:
    for test, last_line in (("transfer-bandwidth", "memcpy to mapped ptr"), ("kernel-latency", "latency :")):
        yield Case(f"clpeak/{test}", [str(site.root / "usr/bin/clpeak"), f"--{test}"], prints(last_line))


def read_piglit(status: int, output: str) -> Outcomes:
    results = [json.loads(text)["result"] for text in re.findall(r'PIGLIT: (\{"result".*\})', output)]
    result = results[-1] if results and status == 0 else "fail"
    if result == "skip":
        return {WHOLE_CASE: "skip"}
    # A test that fails as a whole may still have parts that pass, and those must go on passing.
    parts = {} if result == "pass" else dict(re.findall(r'PIGLIT: \{"subtest": \{"(.*)" *: *"(\w+)"', output))
    return {**parts, WHOLE_CASE: "pass" if result == "pass" else "fail"}


def piglit(site: Site) -> Iterator[Case]:
    home = site.root / "usr/lib" / sysconfig.get_config_var("MULTIARCH") / "piglit"
    with gzip.open(home / "tests/cl.xml.gz") as profile:
        tests = ElementTree.parse(profile).getroot()
    for index, test in enumerate(tests):
        name = test.attrib["name"].replace("@", "/")
        options = {option.attrib["name"]: ast.literal_eval(option.attrib["value"]) for option in test}
        program, *arguments = options.get("command") or ["cl-program-tester", str(home / options["filename"])]
        quick = name.startswith(("api/", "custom/")) or index % 150 == 0
        yield Case(f"piglit/{name}", [str(home / "bin" / program), *arguments], read_piglit, quick)


def read_pytest(_status: int, output: str) -> Outcomes:
    verdicts = {"PASSED": "pass", "XPASS": "pass", "SKIPPED": "skip", "XFAIL": "skip"}
    lines = re.findall(r"^\S+\.py::(.*?) (PASSED|XPASS|SKIPPED|XFAIL|FAILED|ERROR)\b", output, re.MULTILINE)
    # Test names hold the addresses of the device and its platform.
    return {
        re.sub(r"<context factory for .*?>>-?", "", test): verdicts.get(word, "fail") for test, word in lines
    }


def pyopencl(site: Site) -> Iterator[Case]:
    tests = site.root / "usr/share/doc/python-pyopencl-doc/examples"
    for file in sorted(tests.glob("test_*.py")):
        yield Case(
            f"pyopencl/{file.stem}",
            [site.python, "-B", "-m", "pytest", "-v", "--tb=short", "-p", "no:cacheprovider", file.name],
            read_pytest,
            quick=file.stem == "test_wrapper",
            environment={"PYOPENCL_TEST": "0:0"},
            directory=tests,
        )


def read_clblast(_status: int, output: str) -> Outcomes:
    plain = re.sub(r"\x1b\[[0-9;]*m", "", output)
    summaries = re.findall(
        r"Starting tests for the '(\w+)'.*?(\d+) test\(s\) passed.*?(\d+) test\(s\) failed", plain, re.S
    )
    return {routine: f"pass {good} checks" if bad == "0" else "fail" for routine, good, bad in summaries}


# Every level of BLAS and every way that the library uses the API. The other routines reuse these kernels.
CLBLAST_ROUTINES = "axpy amax asum copy dot nrm2 scal swap axpybatched gemv ger trsv omatcopy im2col syrk"


def clblast(site: Site) -> Iterator[Case]:
    for routine in CLBLAST_ROUTINES.split():
        program = site.root / f"usr/bin/clblast_test_x{routine}"
        yield Case(f"clblast/{routine}", [str(program)], read_clblast, quick=routine == "axpy")


FFMPEG_FILTERS = {
    "unsharp": "hwupload,unsharp_opencl",
    "avgblur": "hwupload,avgblur_opencl=3",
    "boxblur": "hwupload,boxblur_opencl",
    "convolution": "hwupload,convolution_opencl='0 -1 0 -1 5 -1 0 -1 0'",
    "dilation": "hwupload,dilation_opencl",
    "erosion": "hwupload,erosion_opencl",
    "sobel": "hwupload,sobel_opencl",
    "transpose": "hwupload,transpose_opencl",
    "pad": "hwupload,pad_opencl=w=400:h=300:x=8:y=8",
    "nlmeans": "hwupload,nlmeans_opencl=r=3:p=3",
    "overlay": "hwupload,split[a][b];[b]transpose_opencl[c];[a][c]overlay_opencl=x=16",
}


def ffmpeg(site: Site) -> Iterator[Case]:
    command = [str(site.root / "usr/bin/ffmpeg"), "-v", "error", "-init_hw_device", "opencl=o:0.0"]
    command += ["-filter_hw_device", "o", "-f", "lavfi", "-i", "testsrc2=size=320x240:duration=0.4"]
    for name, graph in FFMPEG_FILTERS.items():
        filtering = ["-filter_complex", f"format=yuv420p,{graph},hwdownload,format=yuv420p", "-f", "md5", "-"]
        yield Case(f"ffmpeg/{name}", command + filtering, prints(r"MD5=\w+"), quick=name == "unsharp")


def hashcat(site: Site) -> Iterator[Case]:
    digest = "69c459dd76c6198f72f0c20ddd3c9447"
    command = [
        str(site.root / "usr/bin/hashcat"),
        "-m",
        "0",
        "-a",
        "3",
        "--potfile-disable",
        "--restore-disable",
    ]
    command += ["--backend-ignore-cuda", "--backend-ignore-hip", digest, "?l?l?l?l?l"]
    yield Case("hashcat/md5", command, prints(f"{digest}:zebra"))


def jogamp(site: Site) -> Iterator[Case]:
    jars = site.install.maven(HERE / "jogamp/pom.xml")
    command = ["java", "-cp", f"{jars}/*", str(HERE / "jogamp/QueuePool.java")]
    two_devices = {"POCL_DEVICES": "pthread pthread"}
    yield Case("jogamp/pool", command, prints(r"ok.*"), quick=True, environment=two_devices)
    yield Case("jogamp/pool-with-fault", [*command, "fault"], prints(r"ok.*"), True, two_devices, None)


def read_devices(_status: int, output: str) -> Outcomes:
    return {device: f"pass {digest}" for digest, device in re.findall(r"^result (\w+) (.*)$", output, re.M)}


def vendors(site: Site) -> Iterator[Case]:
    """All drivers at once through Bulkhead, against each alone: together in one process their LLVMs clash."""
    together = site.install.vendors_folder("together", map(site.install.driver, Installer.DRIVERS))
    for loader, preload in (("ocl-icd", ""), ("cuda-loader", str(site.install.cuda_loader()))):
        for driver in Installer.DRIVERS:
            alone = site.install.alone(driver)
            yield Case(
                f"vendors/{loader}/{driver}",
                [site.python, str(HERE / "every_device.py")],
                read_devices,
                environment={"OCL_ICD_VENDORS": together, "LD_PRELOAD": preload, **ENABLE_LLVMPIPE},
                direct_environment={**alone, "LD_PRELOAD": f"{preload} {alone['LD_PRELOAD']}"},
            )


def read_application(status: int, output: str) -> Outcomes:
    # When a launch fails, OpenCV only prints this, and goes on without the device.
    if status != 0 or "OpenCL error" in output:
        return {}
    lines = re.findall(r"^(device) (.*)$", output, re.M) + re.findall(r"^result (\S+) (.*)$", output, re.M)
    return {name: f"pass {value}" for name, value in lines}


def sycl(site: Site) -> Iterator[Case]:
    """On Intel's CPU runtime, from the same wheels as SYCL's own."""
    python = site.install.pip(HERE / "sycl/requirements.txt", site.python)
    vendors = site.install.vendors_folder("sycl", [str(python.parent.parent / "lib/libintelocl.so")])
    command = [str(python), str(HERE / "sycl/usm.py")]
    yield Case("sycl/usm", command, read_application, environment={"OCL_ICD_VENDORS": vendors})
    yield Case(
        "sycl/usm-with-fault",
        [*command, "fault"],
        read_application,
        False,
        {"OCL_ICD_VENDORS": vendors},
        None,
    )


def seconds_in(log: Path) -> float:
    return float(re.findall(r"^seconds (\S+)$", log.read_text(errors="replace"), re.M)[-1])


def application_command(site: Site, name: str) -> list[str]:
    home = HERE / "applications"
    if name == "aparapi":
        jars = site.install.maven(home / "aparapi/pom.xml")
        return ["java", "-cp", f"{jars}/*", str(home / "aparapi/NBody.java")]
    python = site.python if site.preinstalled else site.install.pip(home / "requirements.txt", site.python)
    return [str(python), "-m", f"conformance.applications.{name}"]


APPLICATIONS = (
    "lightgbm",
    "pyfai",
    "openmm",
    "opencv",
    "tinygrad",
    "pyclesperanto",
    "pyvkfft",
    "sasmodels",
    "aparapi",
)


def application(site: Site, name: str, *arguments: str) -> Case:
    command = [*application_command(site, name), "--size", site.size, *arguments]
    return Case(
        f"applications/{name}",
        command,
        read_application,
        directory=HERE.parent,
        cacheable=False,
        measured=True,
    )


def applications(site: Site) -> Iterator[Case]:
    return (application(site, name) for name in APPLICATIONS if site.match.search(f"applications/{name}"))


SUITES: dict[str, Callable[[Site], Iterator[Case]]] = {
    suite.__name__: suite
    for suite in (
        clinfo,
        piglit,
        pyopencl,
        clblast,
        ffmpeg,
        jogamp,
        hashcat,
        clpeak,
        vendors,
        sycl,
        applications,
    )
}
QUICK_SUITES = ("clinfo", "piglit", "pyopencl", "clblast", "ffmpeg", "jogamp")
