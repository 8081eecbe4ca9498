"""Trains one window: steps under a fixed factor, which Anderson's method combines so that they need not be exact."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pinnc.collocation.slabs import Computed, Slab, Solver
from pinnc.collocation.window import Window
from pinnc.policy import Pace

MEMORY = 10  # steps that are combined
MOST_STEPS = 40
UNSIZED = 1e3  # a step of so many times the size of a function shows that it had none


class Iterated(NamedTuple):
    """The best window that was met, the length of its step over the `sizes` of the functions, and the steps taken."""

    window: Window
    computed: Computed
    left: float
    sizes: np.ndarray
    steps: int


def iterated(
    slab: Slab,
    solver: Solver,
    compute: Callable[[Window], Computed],
    window: Window,
    computed: Computed,
    floors: np.ndarray,
    goal: float,
    pace: Pace,
) -> Iterated:
    """Until a step is shorter than `goal`, or the steps shrink more slowly than the `pace` asks."""
    roots, lengths = np.sqrt(slab.points.weight / window.nodes.count), list[float]()
    anderson = Anderson(MEMORY)
    best, sizes = Iterated(window, computed, math.inf, floors, 0), np.zeros(len(floors))
    for count in range(1, MOST_STEPS + 1):
        step = solver.step(computed.misses, window.width)
        if not np.isfinite(step).all():
            break
        target, moves = replace(window, rises=window.rises + step), slab.values(step) * roots
        # A function may wake from rest only once others have, and the lengths so far then mean nothing.
        if not (np.linalg.norm(moves, axis=(0, 2)) < UNSIZED * sizes).all():
            reached = np.vstack([window.start[:1], window.start[0] + target.rises])
            sizes = np.maximum(slab.sizes(slab.values(reached)), floors)
            lengths, anderson, best = [], Anderson(MEMORY), best._replace(left=math.inf)
        change = (moves / sizes[:, None]).ravel()
        lengths.append(math.sqrt(change @ change))
        if lengths[-1] < pace.rise * best.left:
            best = Iterated(target if lengths[-1] < goal else window, computed, lengths[-1], sizes, count)
        slow = (
            len(lengths) > pace.steps
            and not min(lengths[-pace.steps :]) < lengths[-pace.steps - 1] * pace.fall**pace.steps
        )
        if lengths[-1] < goal or slow:
            break
        window = replace(window, rises=anderson.next(target.rises, change))
        computed = compute(window)
    return best._replace(steps=count)


@dataclass
class Anderson:
    """Combines the last few targets, in the shares of sum 1 under which their steps have the shortest sum."""

    memory: int
    targets: list[np.ndarray] = field(default_factory=list)
    changes: list[np.ndarray] = field(default_factory=list)
    gram: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))

    def next(self, target: np.ndarray, change: np.ndarray) -> np.ndarray:
        kept = slice(1 - self.memory, None)
        self.targets, self.changes = [*self.targets[kept], target], [*self.changes[kept], change]
        self.gram = gram = np.pad(self.gram[kept, kept], (0, 1))
        gram[-1] = gram[:, -1] = [change @ other for other in self.changes]
        lengths = np.sqrt(np.diag(gram))
        shares = np.linalg.solve(gram / np.outer(lengths, lengths) + 1e-12 * np.eye(len(gram)), 1 / lengths) / lengths
        return target + sum(
            w * (one - target) for w, one in zip(shares[:-1] / shares.sum(), self.targets, strict=False)
        )
