"""sasmodels: fits partly aligned rods to a series of two-dimensional small-angle scattering patterns."""

from dataclasses import dataclass

import numpy as np
from sasmodels import kernelcl
from sasmodels.core import load_model
from sasmodels.data import empty_data2D
from sasmodels.direct_model import DirectModel
from scipy.optimize import least_squares

from .driver import drive, print_device, print_exact, require

FITTED = ("radius", "length", "phi")  # In angstroms and degrees.
NOISE = 0.02


@dataclass(frozen=True)
class Size:
    side: int
    points: int  # In each of the three distributions over which a pattern is averaged.
    patterns: int


def run(size: Size) -> None:
    model = load_model("cylinder", dtype="single")
    # Without a device, sasmodels compiles the model for the host.
    require(isinstance(model, kernelcl.GpuModel), f"sasmodels made a {type(model).__name__}")
    print_device(kernelcl.environment().queue[model.dtype].device.name)
    calculate = DirectModel(empty_data2D(np.linspace(-0.1, 0.1, size.side)), model)
    fixed = {"theta": 80, "background": 0.1, "radius_pd": 0.1, "theta_pd": 10, "phi_pd": 10}
    fixed |= {f"{name}_pd_n": size.points for name in ("radius", "theta", "phi")}

    def pattern(values: np.ndarray) -> np.ndarray:
        return calculate(**fixed, **dict(zip(FITTED, values)))

    def misfit(values: np.ndarray, measured: np.ndarray) -> np.ndarray:
        return np.log(pattern(values) / measured) / NOISE

    random = np.random.default_rng(1)
    fits = []
    for _ in range(size.patterns):
        truth = random.uniform((22, 180, 27), (28, 220, 33))
        measured = pattern(truth) * random.normal(1, NOISE, size.side**2)
        # The default steps and tolerances are too fine for single precision.
        fit = least_squares(misfit, (25, 200, 30), method="lm", diff_step=1e-3, xtol=1e-3, args=(measured,))
        require(np.allclose(fit.x, truth, rtol=0.05), f"the fit gave {fit.x} for {truth}")
        fits.append(fit)
    print_exact("parameters", (fit.x for fit in fits))
    print_exact("residuals", (fit.fun for fit in fits))


if __name__ == "__main__":
    drive(run, cpu=Size(40, 5, 4), gpu=Size(192, 11, 20), length="patterns")
