"""tinygrad: trains a residual network of square layers by gradient descent."""

from dataclasses import dataclass

import numpy as np
from tinygrad import Context, Device, Tensor, TinyJit
from tinygrad.nn.optim import SGD

from .driver import drive, print_device, print_exact, require

DEVICE = "CL"


@dataclass(frozen=True)
class Size:
    layers: int
    width: int
    batch: int
    steps: int


def run(size: Size) -> None:
    random = np.random.default_rng(1)

    def noise(rows: int, scale: float = 1) -> Tensor:
        values = (random.random((rows, size.width), dtype=np.float32) - 0.5) * scale
        return Tensor(values, device=DEVICE).realize()

    weights = [noise(size.width, size.width**-0.5) for _ in range(size.layers)]
    optimiser = SGD(weights, lr=0.5)

    @TinyJit
    def step(inputs: Tensor) -> Tensor:
        optimiser.zero_grad()
        outputs = inputs
        for layer in weights:
            outputs = outputs + (outputs @ layer).relu()
        loss = (outputs + inputs).square().mean().backward()
        return loss.realize(*optimiser.schedule_step())

    # With its cache of binaries, a run would load what another had built, and build nothing.
    with Context(DEV=DEVICE, CCACHE=0, TRAINING=1):
        print_device(Device[DEVICE].device_name)
        losses = np.array([step(noise(size.batch)).item() for _ in range(size.steps)])
    require(losses[-1] < losses[0], f"the loss went from {losses[0]} to {losses[-1]}")
    print_exact("losses", [losses])
    print_exact("weights", (layer.numpy() for layer in weights))


if __name__ == "__main__":
    drive(
        run, cpu=Size(4, 512, 64, 20), gpu=Size(12, 4096, 512, 60), length="steps"
    )  # 4 and 768 MiB of weights.
