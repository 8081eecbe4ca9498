"""Arrays cut into chunks of one size, so that a compiled kernel serves any number of points."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pinnc.networks.hardware import hardware
from pinnc.networks.team import agreed


def chunks(array: np.ndarray, size: int | None = None) -> np.ndarray:
    """The last axis cut into equal chunks, along a new first axis. Copies of the last entry fill the last chunk."""
    (*leading, count), size = array.shape, size or hardware().chunk
    cut = np.empty((-(-count // size), *leading, size), array.dtype)
    cut[-1:] = array[..., -1:]
    for chunk, start in zip(cut, range(0, count, size), strict=True):
        chunk[..., : count - start] = array[..., start : start + size]
    return cut


def joined(results: Sequence[Any], count: int) -> np.ndarray:
    return agreed(np.concatenate([np.asarray(result) for result in results], axis=-1, dtype=float)[..., :count])
