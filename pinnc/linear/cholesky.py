"""The Cholesky factor of a block-sparse matrix, as one dense panel for each front."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.linalg import blas, lapack

from pinnc.linear.ordering import Ordering
from pinnc.linear.threads import block_of


class Indefinite(ArithmeticError):
    """Rounding has left a pivot that is not positive."""


class Cholesky:
    """`R'R`. A front's panel holds its own rows of R: the triangle, and then the columns of the blocks it touches."""

    def __init__(self, ordering: Ordering, blocks: Iterable[tuple[int, int, np.ndarray]]) -> None:
        """`blocks` are summed, each at its block row and column. Of a pair off the diagonal, give either one."""
        self.ordering, sizes, fronts = ordering, ordering.sizes, ordering.fronts
        self._front = {block: index for index, front in enumerate(fronts) for block in front.own}
        self._offsets = [self._laid_out([*own, *rest]) for own, rest in fronts]
        self._panels = [np.zeros((own, own + rest), order="F") for own, rest in ordering.shapes]
        for row, column, block in blocks:
            if (self._front[row], row) > (self._front[column], column):
                row, column, block = column, row, block.T
            offsets = self._offsets[self._front[row]]
            top, left = offsets[row], offsets[column]
            self._panels[self._front[row]][top : top + sizes[row], left : left + sizes[column]] += block
        for front, panel in zip(fronts, self._panels, strict=True):
            with block_of(len(panel) * panel.shape[1] ** 2):
                self._eliminate(front.rest, panel)
        starts = np.cumsum([0, *sizes])
        ranges = [np.arange(start, end, dtype=np.int32) for start, end in itertools.pairwise(starts)]
        self._indices = [np.concatenate([ranges[block] for block in (*own, *rest)]) for own, rest in fronts]

    def _eliminate(self, rest: list[int], panel: np.ndarray) -> None:
        own = len(panel)
        if lapack.dpotrf(panel[:, :own], clean=0, overwrite_a=1)[1] or not np.isfinite(panel[-1, own - 1]):
            raise Indefinite
        if rest:
            blas.dtrsm(1.0, panel[:, :own], panel[:, own:], trans_a=1, overwrite_b=1)
            self._subtract(rest, blas.dsyrk(1.0, panel[:, own:], trans=1))

    def _laid_out(self, blocks: list[int]) -> dict[int, int]:
        return dict(
            zip(blocks, itertools.accumulate((self.ordering.sizes[b] for b in blocks), initial=0), strict=False)
        )

    def _subtract(self, blocks: list[int], update: np.ndarray) -> None:
        """Takes a front's update, which is an upper triangle over these blocks, from the later panels."""
        sources, first = self._laid_out(blocks), 0
        for target, group in itertools.groupby(blocks, self._front.__getitem__):
            own, offsets, panel = list(group), self._offsets[target], self._panels[target]
            columns = list(self._runs(blocks[first:], sources, offsets))
            for taken, given in self._runs(own, sources, offsets):
                for source, into in columns:
                    if source.stop > taken.start:
                        panel[given, into] -= update[taken, source]
            first += len(own)

    def _runs(self, blocks: list[int], here: dict[int, int], there: dict[int, int]) -> Iterator[tuple[slice, slice]]:
        """The stretches of these blocks that are in one piece in both layouts."""
        for shift, group in itertools.groupby(blocks, lambda block: there[block] - here[block]):
            run = list(group)
            start, end = here[run[0]], here[run[-1]] + self.ordering.sizes[run[-1]]
            yield slice(start, end), slice(start + shift, end + shift)

    def solve(self, right: np.ndarray) -> np.ndarray:
        """For a vector, or for each column of a matrix."""
        found, steps = right.copy(), list(zip(self._panels, self._indices, strict=True))
        for panel, indices in steps:
            own = len(panel)
            found[indices[:own]] = solved = divided(panel[:, :own], found[indices[:own]], transposed=True)
            found[indices[own:]] -= panel[:, own:].T @ solved
        for panel, indices in reversed(steps):
            own, known = len(panel), found[indices]
            found[indices[:own]] = divided(panel[:, :own], known[:own] - panel[:, own:] @ known[own:])
        return found


def divided(triangle: np.ndarray, right: np.ndarray, transposed: bool = False) -> np.ndarray:
    if right.ndim == 1:
        return blas.dtrsv(triangle, right, trans=transposed)
    return blas.dtrsm(1.0, triangle, right.T, side=1, trans_a=not transposed).T
