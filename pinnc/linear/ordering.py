"""The order in which to eliminate blocks of unknowns, and what a factor in that order costs."""

import functools
import heapq
import itertools
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

WORTH_MORE = 1e8  # operations for each block, above which a better order saves more than it costs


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


def ordered(sizes: Sequence[int], cliques: Iterable[Sequence[int]], seams: Set[int] = frozenset()) -> Ordering:
    """Blocks in one clique share a row. A block that touches all others, as unknown numbers may, comes last.

    One that touches `seams`, and at most one other block, comes first.
    """
    near: list[set[int]] = [set() for _ in sizes]
    for clique in cliques:
        for first, second in itertools.permutations(clique, 2):
            near[first].add(second)
    if seams:
        return _greedy(sizes, near, True, {b for b, own in enumerate(near) if len(own - seams) < min(len(own), 2)})
    found = _greedy(sizes, near.copy(), by_fill=False)
    if found.work < WORTH_MORE * len(sizes):
        return found
    return min(found, _greedy(sizes, near, by_fill=True), key=lambda one: one.work)


def _greedy(sizes: Sequence[int], near: list[set[int]], by_fill: bool, first: Set[int] = frozenset()) -> Ordering:
    """By least degree; or by the least fill for each block that goes, which leaves about a quarter less work."""
    masks = [sum(1 << other for other in own) | 1 << block for block, own in enumerate(near)] if by_fill else []

    def cost(block: int) -> float:
        if block in first:
            return -1
        if not by_fill:
            return len(near[block])
        own, others = masks[block], [masks[other] for other in near[block]]
        return sum((own & ~other).bit_count() for other in others) / (1 + others.count(own))

    costs = list(map(cost, range(len(sizes))))
    queue, position, fronts = sorted(zip(costs, itertools.count())), dict[int, int](), []
    while queue:
        least, block = heapq.heappop(queue)
        if block in position or least != costs[block]:
            continue
        front = near[block] | {block}
        own = [other for other in sorted(front) if near[other] <= front]  # these cause no further fill
        rest = front.difference(own)
        position |= dict(zip(own, itertools.count(len(position))))
        for other in rest:
            near[other] = (near[other] | rest).difference(own, [other])
            if by_fill:
                masks[other] = (masks[other] | masks[block]) & ~sum(1 << gone for gone in own)
        for other in rest:
            costs[other] = cost(other)
            heapq.heappush(queue, (costs[other], other))
        fronts.append((own, rest))
    return Ordering(sizes, [Front(own, sorted(rest, key=position.__getitem__)) for own, rest in fronts])
