"""How a block-sparse Cholesky factor is laid out in dense panels, and which parts of one update which of another."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pinnc.linear.ordering import Front, Ordering

WIDEST = 420  # rows of a panel: enough for products at full rate, and few enough to give each thread its own
PADDING = 12000  # zeros that cost less than the calls for one more panel


class Update(NamedTuple):
    """Runs of a source's columns, with their places in a later panel: among its `rows`, and among all its `columns`."""

    source: int
    rows: list[tuple[slice, slice]]
    columns: list[tuple[slice, slice]]


class Panels:
    """A panel holds some rows of the factor: their triangle, and then the columns of the blocks that they touch."""

    def __init__(self, ordering: Ordering) -> None:
        self.sizes, self.work = ordering.sizes, ordering.work
        self.fronts = [part for front in _merged(ordering) for part in _split(front, self.sizes)]
        self.homes = {block: index for index, front in enumerate(self.fronts) for block in front.own}
        self.positions = {block: position for position, block in enumerate(self.homes)}
        self.parents = [self.homes[rest[0]] if rest else None for _, rest in self.fronts]
        self.columns = [self._laid_out([*own, *rest]) for own, rest in self.fronts]
        pairs = zip(self.fronts, self.columns, strict=True)
        self.shapes = [(at[own[-1]].stop, at[(rest or own)[-1]].stop) for (own, rest), at in pairs]

    def _laid_out(self, blocks: Sequence[int]) -> dict[int, slice]:
        ends = itertools.accumulate((self.sizes[block] for block in blocks), initial=0)
        return dict(zip(blocks, itertools.starmap(slice, itertools.pairwise(ends)), strict=True))

    @functools.cached_property
    def order(self) -> list[int]:
        """By the time at which each could be finished, if there were threads enough."""
        times = [0.0] * len(self.fronts)
        for index, (parent, (rows, columns)) in enumerate(zip(self.parents, self.shapes, strict=True)):
            times[index] += rows * columns**2
            if parent is not None:
                times[parent] = max(times[parent], times[index])
        return sorted(range(len(times)), key=times.__getitem__)

    @functools.cached_property
    def updates(self) -> list[list[Update]]:
        """Those that each panel takes."""
        found: list[list[Update]] = [[] for _ in self.fronts]
        for source in self.order:
            rest = self.fronts[source].rest
            for target, group in itertools.groupby(rest, self.homes.__getitem__):
                own, places = list(group), (self.columns[source], self.columns[target])
                found[target].append(Update(source, list(_runs(own, *places)), list(_runs(rest, *places))))
                rest = rest[len(own) :]
        return found

    @functools.cached_property
    def indices(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The unknowns of each panel's rows, and of its further columns."""
        ranges = [np.arange(own.start, own.stop) for own in self._laid_out(range(len(self.sizes))).values()]
        whole = (np.concatenate([ranges[block] for block in columns]) for columns in self.columns)
        return [(own[:rows], own[rows:]) for own, (rows, _) in zip(whole, self.shapes, strict=True)]


def _runs(blocks: list[int], here: dict[int, slice], there: dict[int, slice]) -> Iterator[tuple[slice, slice]]:
    """The stretches of these blocks that are in one piece in both layouts."""
    for shift, group in itertools.groupby(blocks, lambda block: there[block].start - here[block].start):
        run = list(group)
        start, end = here[run[0]].start, here[run[-1]].stop
        yield slice(start, end), slice(start + shift, end + shift)


def _merged(ordering: Ordering) -> list[Front]:
    """A front takes in the child just before it, if that leaves few zeros in the child's rows."""
    found: list[tuple[Front, int, int]] = []
    for front, (own, rest) in zip(ordering.fronts, ordering.shapes, strict=True):
        while found and found[-1][0].rest and found[-1][0].rest[0] in front.own:
            child, rows, touched = found[-1]
            if rows * (own + rest - touched) > PADDING:
                break
            front, own = Front(child.own + front.own, front.rest), rows + own
            found.pop()
        found.append((front, own, rest))
    return [front for front, *_ in found]


def _split(front: Front, sizes: Sequence[int]) -> Iterator[Front]:
    first = rows = 0
    for index, block in enumerate(front.own):
        if rows and rows + sizes[block] > WIDEST:
            yield Front(front.own[first:index], front.own[index:] + front.rest)
            first, rows = index, 0
        rows += sizes[block]
    yield Front(front.own[first:], front.rest)
