"""Boxes that cover a domain without overlap: which one holds a point, and where two of them meet."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

FEW = 8  # boxes, among which a point's own is found by trying each
PAIRS = 2**21  # of a point and a box, compared at once

# A plane `x[axis] = level` with the boxes below it and those above; or a few boxes.
Tree: TypeAlias = tuple[int, float, "Tree", "Tree"] | np.ndarray


class Joint(NamedTuple):
    """A part of the upper face of box `below` that is also in the lower face of `above`, less a periodic `shift`."""

    below: int
    above: int
    axis: int
    lower: np.ndarray
    upper: np.ndarray
    shift: float


@dataclass(frozen=True, eq=False)
class Tiling:
    """The corners of each box, (boxes, axes). Boxes that meet have exactly the same number for their common face."""

    lower: np.ndarray
    upper: np.ndarray

    def __len__(self) -> int:
        return len(self.lower)

    @functools.cached_property
    def half(self) -> np.ndarray:
        return (self.upper - self.lower) / 2

    @functools.cached_property
    def middle(self) -> np.ndarray:
        return (self.upper + self.lower) / 2

    def owners(self, at: np.ndarray) -> np.ndarray:
        """For each point, the box that holds it, or else the one that it misses by least."""
        owners, pending = np.zeros(len(at), int), [(self.tree, np.arange(len(at)))]
        while pending:
            tree, rows = pending.pop()
            if isinstance(tree, tuple):
                above = at[rows, tree[0]] >= tree[1]
                pending += [pair for pair in ((tree[2], rows[~above]), (tree[3], rows[above])) if len(pair[1])]
            else:
                owners[rows] = self._nearest(at[rows], tree)
        lost = np.flatnonzero(((at < self.lower[owners]) | (at > self.upper[owners])).any(axis=1))
        for rows in np.array_split(lost, 1 + len(lost) * len(self) // PAIRS):
            owners[rows] = self._nearest(at[rows], np.arange(len(self)))
        return owners

    def _nearest(self, at: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        misses = np.zeros((len(at), len(boxes)))
        for axis, size in enumerate(self.size):
            column = at[:, axis, None]
            outside = np.maximum(self.lower[boxes, axis] - column, column - self.upper[boxes, axis])
            misses += np.maximum(outside, 0) / size
        return boxes[misses.argmin(axis=1)]

    @functools.cached_property
    def size(self) -> np.ndarray:
        return self.upper.max(axis=0) - self.lower.min(axis=0)

    @functools.cached_property
    def tree(self) -> Tree:
        def divided(boxes: np.ndarray) -> Tree:
            planes = []
            for axis in range(self.lower.shape[1]) if len(boxes) > FEW else ():
                order = boxes[np.argsort(self.lower[boxes, axis])]
                clear = np.maximum.accumulate(self.upper[order, axis])[:-1] <= self.lower[order[1:], axis]
                if len(counts := np.flatnonzero(clear) + 1):
                    count = counts[np.argmin(abs(2 * counts - len(boxes)))]
                    planes.append((abs(2 * count - len(boxes)), axis, order[:count], order[count:]))
            if not planes:
                return boxes[np.lexsort(-self.lower[boxes].T)]  # a point on a face belongs to the box above it
            _, axis, below, above = min(planes, key=lambda plane: plane[:2])
            return axis, float(self.lower[above[0], axis]), divided(below), divided(above)

        return divided(np.arange(len(self)))

    def joints(self, periodic: tuple[int, ...] = ()) -> Iterator[Joint]:
        for axis in range(self.lower.shape[1]):
            first, last = self.lower[:, axis].min(), self.upper[:, axis].max()
            for level in np.unique(self.upper[:, axis]):
                facing = first if level == last and axis in periodic else level
                below, above = (
                    np.flatnonzero(self.upper[:, axis] == level),
                    np.flatnonzero(self.lower[:, axis] == facing),
                )
                lower = np.maximum(self.lower[below, None], self.lower[above])
                upper = np.minimum(self.upper[below, None], self.upper[above])
                lower[..., axis] = upper[..., axis] = level
                for i, j in np.argwhere(np.delete(upper > lower, axis, axis=2).all(axis=2)):
                    yield Joint(int(below[i]), int(above[j]), axis, lower[i, j], upper[i, j], float(level - facing))

    def split(self, along: np.ndarray) -> tuple["Tiling", np.ndarray]:
        """Each box halved along the axes that are marked for it, (boxes, axes); and the parent of each new box."""
        lower, upper, parents = self.lower, self.upper, np.arange(len(self))
        for axis in range(lower.shape[1]):
            rows = np.flatnonzero(along[parents, axis])
            lower, upper = np.vstack([lower, lower[rows]]), np.vstack([upper, upper[rows]])
            upper[rows, axis] = lower[len(parents) :, axis] = self.middle[parents[rows], axis]
            parents = np.r_[parents, parents[rows]]
        return Tiling(lower, upper), parents

    def halves(self, roots: "Tiling", axis: int) -> list[tuple[int, int]]:
        """The pairs of boxes that came from halving one along this axis, on the way from the `roots`."""
        root, sides = roots.owners(self.middle), 2 * self.half[:, axis]
        places = np.round((self.lower[:, axis] - roots.lower[root, axis]) / sides)
        others = np.delete(np.hstack([self.lower, self.upper]), [axis, axis + self.lower.shape[1]], axis=1)
        keys = np.column_stack([root, np.round(2 * roots.half[root, axis] / sides), places // 2, others])
        found: dict[bytes, list[int]] = {}
        for box in np.argsort(places, kind="stable").tolist():
            found.setdefault(keys[box].tobytes(), []).append(box)
        return [(pair[0], pair[1]) for pair in found.values() if len(pair) == 2]

    def merged(self, pairs: Sequence[tuple[int, int]]) -> "Tiling":
        (below, above), upper = np.reshape(pairs, (-1, 2)).astype(int).T, self.upper.copy()
        upper[below] = upper[above]
        return Tiling(np.delete(self.lower, above, axis=0), np.delete(upper, above, axis=0))

    def only(self, boxes: np.ndarray) -> "Tiling":
        return Tiling(self.lower[boxes], self.upper[boxes])


def grid(*edges: np.ndarray) -> Tiling:
    """The boxes between consecutive edges of each axis."""
    corners = ([edge[:-1] for edge in edges], [edge[1:] for edge in edges])
    return Tiling(*(np.stack(np.meshgrid(*ends, indexing="ij"), axis=-1).reshape(-1, len(edges)) for ends in corners))
