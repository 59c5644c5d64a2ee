"""OpenCV's UMat: uploads video frames, draws their edges over them, and downloads them."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from .driver import drive, print_device, print_exact, require


@dataclass(frozen=True)
class Size:
    width: int
    height: int
    frames: int


def stages(frame: cv2.UMat) -> Iterator[tuple[str, cv2.UMat]]:
    yield "GaussianBlur", (smooth := cv2.GaussianBlur(frame, (7, 7), 1.5))
    yield "cvtColor to grey", (grey := cv2.cvtColor(smooth, cv2.COLOR_BGR2GRAY))
    yield "medianBlur", (grey := cv2.medianBlur(grey, 5))
    yield "Sobel", (slope := cv2.Sobel(grey, cv2.CV_32F, 1, 0))
    yield "convertScaleAbs", (edges := cv2.convertScaleAbs(slope))
    yield "dilate", (edges := cv2.dilate(edges, np.ones((3, 3), np.uint8)))
    yield "cvtColor to BGR", (overlay := cv2.cvtColor(edges, cv2.COLOR_GRAY2BGR))
    yield "addWeighted", cv2.addWeighted(smooth, 0.7, overlay, 0.3, 0)


def require_kernels(frame: np.ndarray, cache: Path) -> None:
    """Each function may take its host path without a word. One that builds a kernel adds to the cache."""
    before = 0
    for name, _ in stages(cv2.UMat(frame)):
        stored = sum(file.stat().st_size for file in cache.rglob("*.bin"))
        require(stored > before, f"{name} did not run through OpenCL")
        before = stored


def process(frames: list[np.ndarray], count: int) -> Iterator[np.ndarray]:
    for index in range(count):
        *_, (_, output) = stages(cv2.UMat(frames[index % len(frames)]))
        # Hashing every frame whole would take longer than the work. The rows that are taken rotate.
        yield output.get()[index % 64 :: 64] if index >= len(frames) else output.get()


def run(size: Size) -> None:
    random = np.random.default_rng(1)
    frames = [random.integers(256, size=(size.height, size.width, 3), dtype=np.uint8) for _ in range(5)]
    with tempfile.TemporaryDirectory() as cache:
        os.environ["OPENCV_OPENCL_CACHE_DIR"] = cache
        os.environ.setdefault("OPENCV_OPENCL_DEVICE", ":GPU|CPU:")  # By itself it takes only a GPU.
        require(cv2.ocl.useOpenCL(), "OpenCV found no OpenCL device")
        print_device(cv2.ocl.Device.getDefault().name())
        require_kernels(frames[0], Path(cache))
        print_exact("frames", process(frames, size.frames))


if __name__ == "__main__":
    drive(run, cpu=Size(1280, 720, 20), gpu=Size(3840, 2160, 600), length="frames")
