"""pyclesperanto: finds and measures the nuclei in a time-lapse of fluorescence micrographs."""

from dataclasses import dataclass

import numpy as np
import pyclesperanto as cle

from .driver import drive, print_device, print_exact, require

SPACING = 32  # Each square of this side holds one nucleus or none, so their number is known.


@dataclass(frozen=True)
class Size:
    side: int
    frames: int


def micrograph(occupied: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Noisy and unevenly lit, with a nucleus somewhere in each occupied square."""
    side, present = len(occupied) * SPACING, occupied[:, None, :, None]
    y, x = random.uniform(12, SPACING - 12, (2, *present.shape)).astype(np.float32)
    radius = random.uniform(4, 8, present.shape).astype(np.float32)
    pixels = np.arange(SPACING, dtype=np.float32)
    inside = present & ((pixels[:, None, None] - y) ** 2 + (pixels - x) ** 2 < radius**2)
    image = random.integers(200, size=(side, side), dtype=np.uint16)
    image += np.linspace(100, 1500, side).astype(np.uint16)
    image += inside.reshape(side, side) * np.uint16(800)
    return image


def run(size: Size) -> None:
    require(cle.get_backend_name() == "opencl", f"pyclesperanto uses {cle.get_backend_name()}")
    print_device(cle.get_device().name)
    random = np.random.default_rng(1)
    # All frames have the same nuclei, since pyclesperanto builds nine more programs for each new count.
    occupied = random.random((size.side // SPACING,) * 2) < 0.3
    frames, nuclei = [micrograph(occupied, random) for _ in range(3)], occupied.sum()

    label_images, measurements = [], []
    for index in range(size.frames):
        image = cle.push(frames[index % len(frames)])
        smooth = cle.gaussian_blur(image, sigma_x=1.5, sigma_y=1.5)
        level = cle.top_hat(smooth, radius_x=12, radius_y=12)
        labels = cle.connected_component_labeling(cle.threshold_otsu(level))
        table = cle.labels_statistics(labels, image)
        require(len(table["area"]) == nuclei, f"frame {index} has {nuclei} nuclei, not {len(table['area'])}")
        measurements += [np.asarray(table[name]) for name in ("area", "mean_intensity", "centroid_x")]
        if index < len(frames):
            label_images.append(cle.pull(labels))
    print_exact("labels", label_images)
    print_exact("measurements", measurements)


if __name__ == "__main__":
    drive(run, cpu=Size(512, 18), gpu=Size(2048, 150), length="frames")
