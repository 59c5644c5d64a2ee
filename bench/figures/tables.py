"""Turns the results of both devices into the tables of the manual."""

import re
from collections.abc import Callable, Iterable
from statistics import geometric_mean, median
from typing import Any

from . import ROOT
from .parts import CHECKED_PROGRAMS, CHECKS
from .results import Results

PAGES = ("README.md", "docs/reference/performance.md")
LABELS = ("GPU", "CPU")
PROGRAMS = {
    "hashcat": "hashcat",
    "gemm": "CLBlast GEMM",
    "clpeak": "clpeak",
    "pyopencl": "PyOpenCL arrays",
    "openmm": "OpenMM",
    "opencv": "OpenCV",
    "tinygrad": "tinygrad",
    "pyfai": "pyFAI",
    "lightgbm": "LightGBM",
    "pyclesperanto": "pyclesperanto",
    "pyvkfft": "pyvkfft",
    "sasmodels": "sasmodels",
}
CALLS = {
    "launch/round-trip": "a launch, then `clFinish`",
    "launch/pipelined": "one of 1,000 launches before `clFinish`",
    "busy-launch/round-trip": "a launch, then `clFinish`, while other work fills every core",
    "threads/16": "a launch, with 16 threads launching",
    "temporary/16MiB": "make, use and release a 16 MiB buffer",
    "transfer/heap-write": "256 MiB from the heap",
    "transfer/heap-read": "256 MiB to the heap",
    "transfer/pinned-write": "256 MiB from pinned memory",
    "transfer/pinned-read": "256 MiB to pinned memory",
    "transfer/map-plain": "map and unmap 256 MiB",
    "transfer/map-pinned": "the same with `CL_MEM_ALLOC_HOST_PTR`",
    "start/first-result": "from a process's start to its first result",
    "late-start/in-calls": "its time in OpenCL calls, with early start",
    "churn/round": "create a context, run, release",
    "footprint/during-100ms-kernels": "cores busy during long kernels",
}

Figure = dict[str, Any]
Row = list[str]


def rounded(value: float) -> str:
    """To three significant digits, and never with an exponent."""
    return f"{float(f'{value:.3g}'):f}".rstrip("0").rstrip(".")


def seconds(value: float) -> str:
    factor, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{rounded(value * factor)} {unit}"


def size(count: int) -> str:
    return f"{rounded(count / 2**30)} GiB" if count >= 2**30 else f"{count >> 20} MiB"


def side(figure: Figure, name: str) -> str:
    value = median(figure[name])
    return seconds(value) if figure["unit"] == "s" else f"{value:.2f}"


def ratio_cell(figure: Figure) -> str:
    value = median(figure["bulkhead"]) / median(figure["direct"])
    text = f"{value:.2f}" if value >= 0.01 else f"1/{rounded(1 / value)}"
    return text + (r"\*" if figure["unprotected_runs"] else "")


def runs_of(results: Results) -> dict[str, Figure]:
    """Of the programs that were measured."""
    figures = results.parts["programs"] | results.parts["applications"]
    return {program: figures[f"{program}/run"] for program in PROGRAMS if f"{program}/run" in figures}


def mean_of_programs(results: Results, name: str) -> float:
    return geometric_mean(median(figure[name]) for figure in runs_of(results).values())


def comparison(title: str, rows: Iterable[tuple[str, Figure | None, Figure | None]]) -> list[Row]:
    def cells(figure: Figure | None) -> Row:
        return [side(figure, "direct"), ratio_cell(figure)] if figure else ["not measured", ""]

    heading = [title, *(cell for label in LABELS for cell in (f"{label}, bare", "Ratio"))]
    return [heading] + [
        [label, *(cell for figure in figures for cell in cells(figure))] for label, *figures in rows
    ]


def headline(gpu: Results, _: Results) -> list[Row]:
    def call(label: str, name: str) -> Row:
        return [label, *(side(gpu.parts["calls"][name], each) for each in ("direct", "bulkhead"))]

    return [
        [f"On an {gpu.device.partition(',')[0]}", "Bare driver", "Bulkhead"],
        [
            f"{len(runs_of(gpu))} real programs, from start to end (geometric mean)",
            *(seconds(mean_of_programs(gpu, each)) for each in ("direct", "bulkhead")),
        ],
        call("create a context, run a kernel and release it all, in a loop", "churn/round"),
        call("launch one tiny kernel and wait for it", "launch/round-trip"),
        call("CPU cores kept busy while a long kernel runs", "footprint/during-100ms-kernels"),
    ]


def machines(*both: Results) -> list[Row]:
    return [["", "Device", "Host"]] + [
        [label, each.device.removesuffix(" (CPU)"), each.host] for label, each in zip(LABELS, both)
    ]


def programs(gpu: Results, cpu: Results) -> list[Row]:
    gpu_mean, cpu_mean = (
        f"**{mean_of_programs(each, 'bulkhead') / mean_of_programs(each, 'direct'):.2f}**"
        for each in (gpu, cpu)
    )
    rows = ((label, runs_of(gpu).get(name), runs_of(cpu).get(name)) for name, label in PROGRAMS.items())
    return [*comparison("Program", rows), ["geometric mean", "", gpu_mean, "", cpu_mean]]


def calls(gpu: Results, cpu: Results) -> list[Row]:
    return comparison(
        "Work", ((label, gpu.parts["calls"][name], cpu.parts["calls"][name]) for name, label in CALLS.items())
    )


def checks(*both: Results) -> list[Row]:
    return [["Program", *(f"`{flag}`" for flag in CHECKS)]] + [
        [
            f"{PROGRAMS[program]}, {label}",
            *(ratio_cell(each.parts["checks"][flag][f"{program}/run"]) for flag in CHECKS),
        ]
        for label, each in zip(LABELS, both)
        for program in CHECKED_PROGRAMS
    ]


def protection(*both: Results) -> list[Row]:
    def cells(row: dict[str, Any]) -> Row:
        tally, share = row["tally"], row["protected_share"]
        is_whole = share == 1 and tally["survived"] == tally["kills"]
        times = (row[key] for key in ("longest_pause", "longest_recovery"))
        return [
            f"{row['cost']:.2f}" + ("" if is_whole else r"\*"),
            size(row["memory_held"]),
            *(seconds(time) if time else "not measured" for time in times),
        ]

    return [["Data", "Ratio", "Extra host memory", "Longest pause", "Longest recovery"]] + [
        [re.sub(r"resident-(\d+)(.)", rf"\1 \2iB, {label}", name), *cells(row)]
        for label, each in zip(LABELS, both)
        for name, row in each.parts["protection"].items()
    ]


def suspension(*both: Results) -> list[Row]:
    parts = (each.parts["suspension"] for each in both)
    return [["Data", "Suspend", "Resume"]] + [
        [f"{size(part['bytes'])}, {label}", *(seconds(median(part[step])) for step in ("suspend", "resume"))]
        for label, part in zip(LABELS, parts)
    ]


TABLES: dict[str, Callable[[Results, Results], list[Row]]] = {
    table.__name__: table for table in (headline, machines, programs, calls, checks, protection, suspension)
}


def markdown(rows: list[Row]) -> str:
    heading, *body = ("| " + " | ".join(row) + " |\n" for row in rows)
    return heading + "|---" * len(rows[0]) + "|\n" + "".join(body)


def write_tables(gpu: Results, cpu: Results) -> None:
    """Replaces the table that follows each `<!-- figures: NAME -->` in the pages."""
    for page in (ROOT / name for name in PAGES):
        page.write_text(
            re.sub(
                r"(<!-- figures: (\w+) -->\n)(?:\|.*\n)*",
                lambda mark: mark[1] + markdown(TABLES[mark[2]](gpu, cpu)),
                page.read_text(),
            )
        )
