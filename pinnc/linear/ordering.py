"""The order in which to eliminate blocks of unknowns, and what a factor in that order costs."""

import functools
import heapq
import itertools
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

WORTH_MORE = 2e7  # operations for each block, above which a better order saves more than it costs


class Front(NamedTuple):
    """Blocks that are eliminated together, and the later ones that they touch; both in the order of elimination."""

    own: list[int]
    rest: list[int]


@dataclass(frozen=True, eq=False)
class Ordering:
    """The fronts of a subtree follow one another, with its root last."""

    sizes: Sequence[int]
    fronts: Sequence[Front]

    @functools.cached_property
    def shapes(self) -> list[tuple[int, int]]:
        return [(sum(self.sizes[i] for i in own), sum(self.sizes[i] for i in rest)) for own, rest in self.fronts]

    @property
    def work(self) -> float:
        return sum(own**3 / 3 + own * rest * (own + rest) for own, rest in self.shapes)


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
    queue, done, fronts = sorted(zip(costs, itertools.count())), set[int](), []
    while queue:
        least, block = heapq.heappop(queue)
        if block in done or least != costs[block]:
            continue
        front = near[block] | {block}
        own = [other for other in sorted(front) if near[other] <= front]  # these cause no further fill
        rest = front.difference(own)
        done.update(own)
        for other in rest:
            near[other] = (near[other] | rest).difference(own, [other])
            if by_fill:
                masks[other] = (masks[other] | masks[block]) & ~sum(1 << gone for gone in own)
        for other in rest:
            costs[other] = cost(other)
            heapq.heappush(queue, (costs[other], other))
        fronts.append((own, rest))
    return Ordering(sizes, _by_subtrees(fronts))


def _by_subtrees(fronts: Sequence[tuple[list[int], set[int]]]) -> list[Front]:
    """The same elimination in an order in which the blocks that a front touches lie in long runs."""
    home = {block: index for index, (own, _) in enumerate(fronts) for block in own}
    children: list[list[int]] = [[] for _ in range(len(fronts) + 1)]  # the last has the roots
    for index, (_, rest) in enumerate(fronts):
        children[min(map(home.__getitem__, rest), default=-1)].append(index)
    stack, order = children[-1], []
    while stack:
        order.append(index := stack.pop())
        stack += sorted(children[index], key=lambda child: len(fronts[child][1]))
    found = [fronts[index] for index in reversed(order)]
    position = {block: place for place, block in enumerate(block for own, _ in found for block in own)}
    return [Front(own, sorted(rest, key=position.__getitem__)) for own, rest in found]
