"""The order in which to eliminate blocks of unknowns, by minimum degree, and what a factor in that order costs."""

import functools
import heapq
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Front(NamedTuple):
    """Blocks that are eliminated together, and the later ones that they touch; both in the order of elimination."""

    own: list[int]
    rest: list[int]


@dataclass(frozen=True, eq=False)
class Ordering:
    sizes: Sequence[int]
    fronts: Sequence[Front]

    @functools.cached_property
    def shapes(self) -> list[tuple[int, int]]:
        return [(sum(self.sizes[i] for i in own), sum(self.sizes[i] for i in rest)) for own, rest in self.fronts]

    @property
    def work(self) -> float:
        return sum(own**3 / 3 + own * rest * (own + rest) for own, rest in self.shapes)

    @property
    def entries(self) -> int:
        """Of the factor, and of the largest update."""
        return sum(own * (own + rest) for own, rest in self.shapes) + max(rest**2 for _, rest in self.shapes)


def minimum_degree(sizes: Sequence[int], cliques: Iterable[Sequence[int]]) -> Ordering:
    """Blocks in one clique share a row. A block that touches all others, as unknown numbers may, comes last."""
    near: list[set[int]] = [set() for _ in sizes]
    for clique in cliques:
        for first, second in itertools.permutations(clique, 2):
            near[first].add(second)
    queue = sorted((len(others), block) for block, others in enumerate(near))
    position: dict[int, int] = {}
    fronts = []
    while queue:
        degree, block = heapq.heappop(queue)
        if block in position or degree != len(near[block]):
            continue
        front = near[block] | {block}
        own = [other for other in sorted(front) if near[other] <= front]  # these cause no further fill
        rest = front.difference(own)
        position |= dict(zip(own, itertools.count(len(position))))
        for other in rest:
            near[other] = (near[other] | rest).difference(own, [other])
            heapq.heappush(queue, (len(near[other]), other))
        fronts.append((own, rest))
    return Ordering(sizes, [Front(own, sorted(rest, key=position.__getitem__)) for own, rest in fronts])
