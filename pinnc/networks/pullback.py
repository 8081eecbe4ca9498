"""Sums the gradients at a function's points into the rows of a Jacobian that read those points."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pinnc.networks.approximation import Span
from pinnc.networks.hardware import hardware
from pinnc.networks.team import agreed


class Run(NamedTuple):
    """Consecutive points that belong to consecutive rows."""

    point: int
    row: int
    length: int


@dataclass(frozen=True, eq=False)
class Pullback:
    """Each of the `passes` gives, for one chunk of points, consecutive blocks of (weights, points)."""

    span: Span
    passes: Sequence[Callable[[], list[Any]]]
    runs: Sequence[Run]
    rows: int

    def write(self, out: np.ndarray) -> None:
        """Fills `out`, (the span's weights, rows), on the host."""
        chunk, chosen = hardware().chunk, self.span.chosen
        firsts = {run.row: run for run in reversed(self.runs)}  # these overwrite, which spares a pass to clear
        unread = np.full(self.rows, True)
        for run in firsts.values():
            unread[run.row : run.row + run.length] = False
        out[:, unread] = 0.0
        with jax.enable_x64():
            for index, blocks in enumerate(_ahead(self.passes)):
                top = weight = 0
                for block in map(agreed, map(np.asarray, blocks)):
                    weight += len(block)
                    if chosen is not None and len(some := chosen[top : np.searchsorted(chosen, weight)]) < len(block):
                        block = block[some - (weight - len(block))]
                    for run in self.runs:
                        low, high = max(run.point, index * chunk), min(run.point + run.length, (index + 1) * chunk)
                        if low < high:
                            target = out[top : top + len(block), run.row + low - run.point : run.row + high - run.point]
                            source = block[:, low - index * chunk : high - index * chunk]
                            np.copyto(target, source) if firsts[run.row] is run else np.add(target, source, out=target)
                    top += len(block)

    def shard(self, rows: range) -> jax.Array:
        """Some of the rows, on the default device: (rows, the span's weights). Only their own chunks are computed."""
        targets = np.full((len(self.passes), hardware().chunk), len(rows))  # a target out of range is dropped
        for run in self.runs:
            own = np.arange(run.row, run.row + run.length) - rows.start
            targets.flat[run.point : run.point + run.length] = np.where(own < 0, len(rows), own)
        total = jnp.zeros((len(rows), self.span.size))
        for compute, some in zip(self.passes, targets, strict=True):
            if (some < len(rows)).any():
                total = _added(total, compute(), self.span.chosen, some)
        return total


@functools.partial(jax.jit, donate_argnums=0)
def _added(total: jax.Array, blocks: list[jax.Array], chosen: jax.Array | None, targets: jax.Array) -> jax.Array:
    gradients = jnp.concatenate(blocks)
    return total.at[targets].add((gradients if chosen is None else gradients[chosen]).T, mode="drop")


def _ahead(passes: Sequence[Callable[[], Any]]) -> Iterator[Any]:
    """Starts each computation before the last one's result is used, so that the two overlap."""
    waiting: list[Any] = []
    for compute in passes:
        waiting.append(compute())
        if len(waiting) > 1:
            yield waiting.pop(0)
    yield from waiting
