"""The division of an elimination tree among processes: whole subtrees for each, under a top that all share."""

import heapq
from collections.abc import Sequence

SHARED = -1


def divide_tree(parents: Sequence[int | None], weights: Sequence[int], count: int) -> list[int]:
    """The process of each node, or `SHARED`. Children come before their parents.

    The heaviest subtree gives its root to the top, as long as that may lighten the process that holds most.
    """
    totals, children = list(weights), {node: list[int]() for node in (None, *range(len(parents)))}
    for node, parent in enumerate(parents):
        children[parent].append(node)
        if parent is not None:
            totals[parent] += totals[node]
    roots, top, whole = children[None], 0, sum(weights)
    least, best = whole, dict.fromkeys(roots, 0)
    while roots and top + (whole - top) / count < least:
        roots.sort(key=totals.__getitem__, reverse=True)
        loads, dealt = [(0, process) for process in range(count)], {}
        for root in roots:
            load, dealt[root] = loads[0]
            heapq.heapreplace(loads, (load + totals[root], dealt[root]))
        if top + max(loads)[0] < least:
            least, best = top + max(loads)[0], dealt
        top, roots = top + weights[roots[0]], roots[1:] + children[roots[0]]
    keepers = [SHARED] * len(parents)
    for node, parent in reversed(list(enumerate(parents))):
        keepers[node] = best.get(node, SHARED if parent is None else keepers[parent])
    return keepers
