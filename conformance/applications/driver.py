"""The command line and the output that the applications' drivers share."""

import argparse
import dataclasses
import hashlib
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

Size = TypeVar("Size")


def drive(run: Callable[[Size], None], cpu: Size, gpu: Size, length: str) -> None:
    """`length` names the field of the sizes that counts the repetitions."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument(
        "--size", choices=("cpu", "gpu"), default="cpu", help="the device to size the work for"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of steps or frames")
    options = parser.parse_args()
    size: Any = gpu if options.size == "gpu" else cpu
    size = dataclasses.replace(size, **{length: max(2, round(getattr(size, length) * options.scale))})
    start = time.perf_counter()
    run(size)
    print(f"seconds {time.perf_counter() - start:.3f}", flush=True)


def require(condition: object, problem: str) -> None:
    if not condition:
        sys.exit(f"failed: {problem}")


def print_device(name: str) -> None:
    print("device", name.strip())


def print_exact(name: str, arrays: Iterable[np.ndarray]) -> None:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    print("result", name, digest.hexdigest()[:16])


def print_near(name: str, value: float, relative_tolerance: float) -> None:
    require(np.isfinite(value), f"{name} is {value}")
    print(f"result {name} {value:.10g} +- {abs(value) * relative_tolerance:.3g}")
