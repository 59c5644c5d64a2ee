"""pyFAI: integrates a series of X-ray diffraction frames along rings, in one and two dimensions."""

from dataclasses import dataclass

import numpy as np
from pyFAI import detector_factory
from pyFAI.integrator.azimuthal import AzimuthalIntegrator

from .driver import drive, print_device, print_exact, require

BINS = 1000
# Unlike the histogram method, the sparse matrix needs no atomic sums, and so repeats exactly.
ON_DEVICE = ("bbox", "csr", "opencl")
ON_HOST = ("bbox", "histogram", "cython")


@dataclass(frozen=True)
class Size:
    detector: str
    frames: int


def run(size: Size) -> None:
    detector = detector_factory(size.detector)
    height, width = detector.shape
    centre = {"poni1": height * detector.pixel1 / 2, "poni2": width * detector.pixel2 / 2}
    integrator = AzimuthalIntegrator(dist=0.1, wavelength=1e-10, detector=detector, **centre)
    rings = 100 + 80 * np.cos(integrator.array_from_unit(unit="2th_deg") * 3)
    random = np.random.default_rng(1)
    frames = [random.poisson(rings).astype(np.int32) for _ in range(4)]

    curves, cakes = [], []
    for index in range(size.frames):
        frame = frames[index % len(frames)]
        scale = {"normalization_factor": 1 + index / size.frames}
        curves.append(integrator.integrate1d(frame, BINS, method=ON_DEVICE, error_model="poisson", **scale))
        if index % 10 == 0:
            cakes.append(integrator.integrate2d(frame, BINS // 2, 90, method=ON_DEVICE, **scale))

    # Without a device, or the memory on it, pyFAI picks another method.
    methods = {result.method for result in curves + cakes}
    require(all(method.impl_lower == "opencl" for method in methods), f"pyFAI used {methods}")
    print_device(integrator.engines[curves[0].method].engine.ctx.devices[0].name)
    reference = integrator.integrate1d(frames[0], BINS, method=ON_HOST)
    require(np.allclose(curves[0].intensity, reference.intensity, rtol=1e-3), "the host's curve differs")
    print_exact("curves", (values for curve in curves for values in (curve.intensity, curve.sigma)))
    print_exact("cakes", (cake.intensity for cake in cakes))


if __name__ == "__main__":
    drive(run, cpu=Size("Pilatus300k", 40), gpu=Size("Eiger2_4M", 1500), length="frames")
