"""The sizes that suit the device on which JAX computes."""

from dataclasses import dataclass

import jax


@dataclass(frozen=True)
class Hardware:
    accelerated: bool
    chunk: int  # points a call, so that no shape ever changes
    room: float  # multiplies the sizes of networks and of linear problems, in weights


CPU = Hardware(False, 512, 1.0)  # a layer's jets then stay in cache
ACCELERATOR = Hardware(True, 4096, 3.0)  # a call costs the same until the device is full


def hardware() -> Hardware:
    return CPU if jax.default_backend() == "cpu" else ACCELERATOR
