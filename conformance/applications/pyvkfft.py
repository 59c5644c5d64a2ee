"""pyvkfft on PyOpenCL's arrays: sends a laser beam through a Kerr medium, by the split-step method."""

from dataclasses import dataclass

import numpy as np
import pyopencl as cl
import pyopencl.array
from pyopencl.elementwise import ElementwiseKernel
from pyvkfft.fft import fftn, ifftn

from .driver import drive, print_device, print_exact, require

WIDTH = 40  # Of the window, in radii of the beam.
STEP = 1e-3  # In diffraction lengths.
STEPS_BETWEEN_READINGS = 50
DRIFT = 1e-5  # The share of the power that rounding may add or remove in a step.


@dataclass(frozen=True)
class Size:
    side: int
    steps: int


def run(size: Size) -> None:
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    print_device(queue.device.name)
    refract = ElementwiseKernel(
        context,
        "float2 *field, float step",
        """float2 e = field[i];
           float turn = step * dot(e, e), c = cos(turn), s = sin(turn);
           field[i] = (float2)(c * e.x - s * e.y, s * e.x + c * e.y)""",
        "refract",
    )
    profile = np.exp(-(np.linspace(-WIDTH / 2, WIDTH / 2, size.side) ** 2) / 2).astype(np.complex64)
    wavenumbers = 2 * np.pi * np.fft.fftfreq(size.side, WIDTH / size.side)
    phases = np.exp(-0.5j * STEP * wavenumbers**2).astype(np.complex64)
    beam = np.outer(profile, profile)
    field = pyopencl.array.to_device(queue, beam)
    diffraction = pyopencl.array.to_device(queue, np.outer(phases, phases))

    # The beam is a product of two profiles, so its spectrum is the product of theirs.
    spectrum, probe = np.fft.fft(profile), field.copy()
    error = np.abs(fftn(probe, probe)[0].get() - spectrum[0] * spectrum).max()
    require(error < 1e-4 * abs(spectrum[0]) ** 2, "NumPy's spectrum differs")

    sections = []
    for index in range(size.steps):
        fftn(field, field)
        field *= diffraction
        ifftn(field, field)
        refract(field, STEP)
        if index % STEPS_BETWEEN_READINGS == 0:
            sections.append(field[size.side // 2].get())

    last = field.get()
    before, after = (np.square(np.abs(each)).sum() for each in (beam, last))
    require(abs(after / before - 1) < DRIFT * size.steps, f"the power went from {before} to {after}")
    print_exact("sections", sections)
    print_exact("field", [last])


if __name__ == "__main__":
    drive(run, cpu=Size(512, 80), gpu=Size(2048, 10_000), length="steps")
