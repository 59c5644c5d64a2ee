"""LightGBM with device=gpu: boosts regression trees on a dense table."""

import ctypes
import re
from dataclasses import dataclass

import lightgbm
import numpy as np

from .driver import drive, print_device, print_exact, require

M_MMAP_THRESHOLD = -3


@dataclass(frozen=True)
class Size:
    rows: int
    columns: int
    leaves: int
    rounds: int


class Log:
    """Only its log says where LightGBM builds histograms."""

    text = ""

    def info(self, message: str) -> None:
        self.text += message + "\n"

    warning = info


def rounded_squared_error(scores: np.ndarray, data: lightgbm.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The kernels add atomically. In doubles, these gradients have the same sum in any order."""
    return np.round((scores - data.get_label()) * 256) / 256, np.ones_like(scores)


def run(size: Size) -> None:
    # LightGBM frees host memory that a queued unmap still names. malloc hides a late access to it once NumPy
    # has freed a larger block, unless the threshold is held at its initial value.
    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 128 * 1024)
    log = Log()
    lightgbm.register_logger(log)
    table = np.random.default_rng(1).random((size.rows, size.columns), dtype=np.float32)
    target = 4 * table[:, 0] * table[:, 1] + np.abs(table[:, 2:] - 0.5).sum(axis=1) / size.columns * 8
    target -= target.mean()
    parameters = {
        "device": "gpu",
        "gpu_use_dp": True,
        "objective": rounded_squared_error,
        "num_leaves": size.leaves,
        "max_bin": 63,
        "seed": 1,
    }
    model = lightgbm.train(parameters, lightgbm.Dataset(table, target), size.rounds)

    devices = re.findall(r"Using GPU Device: (.*), Vendor", log.text)
    on_device = re.search(r"[1-9]\d* dense feature groups .* transferred to GPU", log.text)
    require(devices and on_device, f"LightGBM did not train through OpenCL:\n{log.text}")
    print_device(devices[0])
    sample = slice(100_000)
    predictions = np.asarray(model.predict(table[sample]))
    require(np.var(predictions - target[sample]) < np.var(target) / 4, "the model has not learnt the target")
    print_exact("predictions", [predictions])


if __name__ == "__main__":
    drive(run, cpu=Size(50_000, 28, 31, 30), gpu=Size(2_000_000, 100, 255, 40), length="rounds")
