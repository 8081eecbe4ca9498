"""A solution's patches as plain arrays: for its run folder, and for evaluating it without pinnc's own code."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pinnc.geometry.tiling import Tiling
from pinnc.networks.approximation import Approximation
from pinnc.networks.patches import Patchwork


def tilings_of(approximation: Approximation) -> dict[str, Tiling]:
    """That of each function on patches: one on a part has only some of the boxes. Equal ones are one object."""
    tilings = {name: one.patches.tiling for name, one in approximation.functions.items() if one.patches}
    shared: dict[bytes, Tiling] = {}
    first = {one: shared.setdefault(_corners(one).tobytes(), one) for one in dict.fromkeys(tilings.values())}
    return {name: first[one] for name, one in tilings.items()}


def tiling_of(approximation: Approximation) -> Tiling | None:
    """The boxes of all functions on patches."""
    distinct = list(dict.fromkeys(tilings_of(approximation).values()))
    if len(distinct) < 2:
        return next(iter(distinct), None)
    return Tiling(*np.unique(np.hstack([_corners(one) for one in distinct]), axis=1))


def _corners(tiling: Tiling) -> np.ndarray:
    return np.array([tiling.lower, tiling.upper])


def arrays(approximation: Approximation) -> dict[str, np.ndarray]:
    """The first function's tiling serves every function that has no corners of its own."""
    tilings, found = tilings_of(approximation), {}
    for name, fitted in approximation.functions.items():
        if patches := fitted.patches:
            own = tilings[name] is not next(iter(tilings.values()))
            found[f"{name} box corners" if own else "tiling corners"] = _corners(patches.tiling)
            found |= {f"{name} frequencies": patches.frequencies, f"{name} patch weights": patches.weights}
    return found


def restored(saved: Mapping[str, np.ndarray], names: Sequence[str]) -> dict[str, Patchwork]:
    """The patches of the named functions, from their `arrays`. Raises `ValueError` with what is wrong with these."""
    if unclaimed := {key.removesuffix(" patch weights") for key in saved if key.endswith(" patch weights")} - {*names}:
        raise ValueError(f"`{min(unclaimed)}` has patches that its record does not name")
    if not names:
        return {}
    wanted = ["tiling corners", *(f"{name} {part}" for name in names for part in ("frequencies", "patch weights"))]
    if missing := [key for key in wanted if key not in saved]:
        raise ValueError(f"the array `{missing[0]}` is missing")
    tilings: dict[bytes, Tiling] = {}
    found = {}
    for name in names:
        corners = saved.get(f"{name} box corners", saved["tiling corners"])
        if corners.ndim != 3 or len(corners) != 2 or not corners.size:
            raise ValueError("the tiling does not have two corners for each box")
        if not (np.isfinite(corners).all() and (corners[0] < corners[1]).all()):
            raise ValueError("a box of the tiling is empty or endless")
        tiling = tilings.setdefault(corners.tobytes(), Tiling(*corners))
        frequencies, weights = saved[f"{name} frequencies"], saved[f"{name} patch weights"]
        if frequencies.shape[:-1] != corners.shape[2:] or not (frequencies.size and np.isfinite(frequencies).all()):
            raise ValueError(f"the frequencies of `{name}` do not fit the tiling")
        if weights.shape != (len(tiling), 2 * frequencies.shape[1]):
            raise ValueError(f"the weights of `{name}` do not fit its patches")
        found[name] = Patchwork(tiling, frequencies, weights)
    return found


@functools.lru_cache(maxsize=8)  # JAX holds an array once, however often it is read, if it is the same object
def polar(patches: Patchwork) -> tuple[np.ndarray, np.ndarray]:
    """The sizes and shifts, each (boxes, pairs), with which `a*cos(p) + b*sin(p)` is one `size*cos(p - shift)`."""
    a, b = patches.weights[:, ::2], patches.weights[:, 1::2]
    return np.hypot(a, b), np.arctan2(b, a)


class Search(NamedTuple):
    """The tree in which a tiling finds a point's box, as tables with a row for each node. The root is the first.

    From a node, a point goes to the second of its `children` if `x[axis] >= level`. A leaf is its own child, so that
    every point has reached one after `depth` steps. Its `boxes` are padded by repeating them.
    """

    lower: np.ndarray
    upper: np.ndarray
    size: np.ndarray  # of the whole tiling: the unit in which a point misses a box
    axes: np.ndarray
    levels: np.ndarray
    children: np.ndarray
    boxes: np.ndarray
    depth: int

    @staticmethod
    def of(tiling: Tiling) -> "Search":
        """It is the tiling's own tree, so that a point on a face gets the same box."""
        nodes, rows = [(tiling.tree, 0)], []
        for index, (tree, depth) in enumerate(nodes):  # it grows on the way
            if isinstance(tree, tuple):
                rows.append((*tree[:2], (len(nodes), len(nodes) + 1), np.zeros(1, int)))
                nodes += [(tree[2], depth + 1), (tree[3], depth + 1)]
            else:
                rows.append((0, 0.0, (index, index), tree))
        axes, levels, children, leaves = zip(*rows, strict=True)
        most = max(map(len, leaves))
        whole = functools.partial(np.array, dtype=np.int32)
        tables = whole(axes), np.array(levels), whole(children), whole([np.resize(leaf, most) for leaf in leaves])
        return Search(tiling.lower, tiling.upper, tiling.size, *tables, nodes[-1][1])
