"""The sizes that suit the device on which JAX computes."""

import functools
import math
from dataclasses import dataclass, replace

import jax

from pinnc import policy

SQUARES = 12  # matrices of the size of a dense factor, that its rows and a QR of them take at once


@dataclass(frozen=True)
class Hardware:
    accelerated: bool
    chunk: int  # points a call, so that no shape ever changes
    room: float  # multiplies the sizes of networks and of linear problems, in weights
    memory: float = math.inf  # of each card, in bytes


CPU = Hardware(False, 512, 1.0)  # a layer's jets then stay in cache
ACCELERATOR = Hardware(True, 4096, 3.0)  # a call costs the same until the device is full


def hardware() -> Hardware:
    return CPU if jax.default_backend() == "cpu" else _of_the_cards()


def card(memory: float) -> Hardware:
    fits = math.sqrt(memory / (8 * SQUARES)) / policy.MOST_COLUMNS
    return replace(ACCELERATOR, room=min(ACCELERATOR.room, fits), memory=memory)


@functools.cache
def _of_the_cards() -> Hardware:
    return card(min((one.memory_stats() or {}).get("bytes_limit", math.inf) for one in jax.local_devices()))
