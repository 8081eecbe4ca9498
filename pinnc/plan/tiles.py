"""Whether a problem can be solved on patches, and the grid that they start from."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import sympy

from pinnc import policy
from pinnc.formula import axes_of, parameters_of
from pinnc.geometry import Both, Boundary, Domain, Either, Focus, Interface, Region, Slice, Where, Whole
from pinnc.geometry.conditions import comparisons
from pinnc.geometry.partition import borders_of
from pinnc.geometry.pieces import levels
from pinnc.geometry.regions import shapes_of
from pinnc.geometry.tiling import grid
from pinnc.model.linearity import is_linear
from pinnc.model.nodes import NUDGE, Along, At, Maximum, Table, switches, walk
from pinnc.model.scattered import Scatter
from pinnc.plan.details import MOST_FOCI
from pinnc.plan.enrichments.kinks import breaks_in
from pinnc.plan.enrichments.layers import Thin, crossings
from pinnc.plan.enrichments.waves import coefficient_wavenumbers
from pinnc.plan.operators import Operator, Operators
from pinnc.plan.swirl import has_swirl
from pinnc.spec import Settings, Tiles, Windows

MOST_AXES = 3
COUNTS = (8, 4, 3)  # patches along the longest axis at the start, by the number of axes
LONGER = 2.5  # by which they are longer along the axis of an extrusion
RADIANS = 3.2  # of a wave in half a patch
TIGHTEST = 1e-8  # the tolerance down to which patches come first
THINNEST = 5e-3  # and the share of the domain, for a known layer
FINEST = (1e-5, 1e-3)  # the tolerance that the first grading serves, in a plane and in a solid
MOST_BOXES = 2000  # of the first grid


def obstacle(operators: Operators, details: int, in_windows: bool) -> str | None:
    """In words, what patches cannot do that this problem needs."""
    problem, domain = operators.problem, operators.domain
    if in_windows and domain.axes == 1:
        return None
    nodes = [node for operator in operators.all for node in walk(operator.expression)]
    nodes += [
        node for one in problem.equations if one.region is None for node in walk(problem.written_out(one.residual))
    ]
    unknowns = {unknown.symbol for unknown in problem.unknowns}
    places = [value for node in nodes if isinstance(node, At) for value in node.place.values()]
    arguments = (problem.coordinates, (problem.time,)) if in_windows else (problem.coordinates,)
    partial = (one.applied.args not in arguments or not _is_body(one.region) for one in problem.functions)
    bodies = {Whole(), *(one.region for one in problem.functions)}
    walls = [wall for region in operators.interfaces for wall in borders_of(domain, (region,))[0]]
    needs = {
        f"more than {MOST_AXES} coordinates": domain.axes > MOST_AXES + in_windows,
        "many narrow features": details > MOST_FOCI and not in_windows,
        "a ranged parameter": domain.ranges and not in_windows,
        "a cost that is minimized directly": problem.objectives,
        "a function of only some coordinates, or on a part that is no shape": any(partial),
        "a function that only data determine": len(operators.interior) < len(problem.functions),
        "no equation all over a body": all(operator.region not in bodies for operator in operators.interior),
        "an integral along one variable": any(isinstance(node, Along) for node in nodes),
        "a read at an unknown place": any(place.free_symbols & unknowns for place in places),
        "a shifted read on a periodic domain": domain.periodic
        and any(not p.has(NUDGE) and p.free_symbols & set(problem.coordinates) for p in places),
        "an interface that is curved or slanted": any(wall.level is None for wall in walls),
        "a jump along a curve or a slant, or where the solution decides": any(_stray_jumps(operators)),
    }
    return next((need for need, present in needs.items() if present), None)


def _is_body(region: Region) -> bool:
    """Whether it is the whole domain, or a part of it that shapes mark out for all time."""
    if isinstance(region, Where):
        return _is_body(region.region) and not comparisons(region.condition)
    return region == Whole()


def _stray_jumps(operators: Operators) -> Iterator[bool]:
    """For each jump, whether it misses the faces of boxes. No Gauss rule follows it then, and rungs agree by chance."""
    for expression in (operator.expression.xreplace({NUDGE: 0}) for operator in operators.all):
        # The soft threshold `sign(p)*max(|p| - price, 0)` of an L1 cost only bends.
        sizes = (size for node in walk(expression) if isinstance(node, Maximum) for size in node.atoms(sympy.Abs))
        shrunk = {size.args[0] for size in sizes}
        for switch in switches(expression):
            if isinstance(switch, Table) and isinstance(switch.grid, Scatter):
                yield True
            elif operators.is_known(switch):
                yield not isinstance(switch, Table) and len(axes_of(operators.formula(switch))) > 1
            else:
                yield bool(operators.problem.reads(switch)) and switch not in shrunk


def tiles(
    operators: Operators,
    radians: np.ndarray,
    layers: Sequence[Thin],
    settings: Settings,
    foci: Sequence[Focus],
    windows: Windows | None,
) -> Tiles:
    """The grid has an edge at every flat wall, interface and switch, and is then divided into nearly equal boxes."""
    domain, lengths = operators.domain, operators.lengths
    along = COUNTS[max(domain.axes - 1 - bool(windows), 0)]
    sides, untiled = lengths / along, np.arange(domain.axes) == (domain.space if windows else -1)
    if domain.space > 1:
        space = lengths[: domain.space]
        sides[: domain.space] = min(space.max() / along, max(space.min() / 2, space.max() / 32))
    if domain.space == 3:
        sides[:3] *= np.where(_along_walls(domain), LONGER, 1.0)
    if domain.space > 1 and not windows:  # where finding the right grid by splitting takes several dear rounds
        radians = np.maximum(radians, coefficient_wavenumbers(operators) * lengths / 2)
    sides = np.where(untiled, lengths, np.minimum(sides, lengths * RADIANS / np.maximum(radians, 1e-9)))
    sides *= max(np.prod(lengths / sides) / MOST_BOXES, 1) ** (1 / domain.axes)
    sides = np.minimum(sides, lengths / (settings.network.arguments.get("count") or 1))
    marks: list[list[float]] = [[] for _ in range(domain.axes)]
    for axis, level in _levels(operators, np.flatnonzero(~untiled).tolist()):
        taken = [domain.lower[axis], domain.upper[axis], *marks[axis]]
        new = taken[0] < level < taken[1] and np.abs(np.subtract(taken, level)).min() > 1e-10 * lengths[axis]
        if new and math.prod(len(own) + 1 + (other == axis) for other, own in enumerate(marks)) <= MOST_BOXES:
            marks[axis].append(level)
    edges = []
    for low, high, own, side in zip(domain.lower, domain.upper, marks, sides, strict=True):
        spans = itertools.pairwise([low, *sorted(own), high])
        inner = (np.linspace(a, b, math.ceil((b - a) / side - 1e-6), endpoint=False) for a, b in spans)
        edges.append((*np.concatenate(list(inner)).tolist(), float(high)))
    bodies = dict.fromkeys(one.region for one in operators.problem.functions)
    corners = tuple(
        dict.fromkeys(one for body in bodies for one in _inner_corners(operators, body, edges, settings.tol))
    )
    kept = tuple(own for own, dropped in zip(edges, untiled, strict=True) if not dropped)
    regions = tuple(one for one in operators.interfaces if not (isinstance(one, Slice) and untiled[one.axis]))
    patience = _patience(operators, layers, settings, bool(windows))
    fixed, swirls = (edges[0][0], *sorted(marks[0]), edges[0][-1]), operators.problem.spectrum and has_swirl(operators)
    return Tiles(kept, regions, patience, (*foci, *corners), windows, fixed, bool(swirls))


def _along_walls(domain: Domain) -> np.ndarray:
    """The axis along which a part is extruded, if it has just one. Nothing in its shape calls for patches that way."""
    points = domain.sample(Boundary(), 512, np.random.default_rng(0))
    at_ends = np.minimum(points.at - domain.lower, domain.upper - points.at) < domain.frame.margin(1e-9)
    straight = ((abs(points.normal) < 1e-9) | at_ends[:, : domain.space]).all(axis=0)
    return straight & (straight.sum() == 1)


def _patience(operators: Operators, layers: Sequence[Thin], settings: Settings, in_windows: bool) -> int:
    """Patches are quicker for a steady problem, but one network gets the last digits.

    It also gets a thin layer from one input, if the problem is linear, so that the planner knows the width.
    """
    domain, thin = operators.domain, any(layer.width < THINNEST * layer.length for layer in layers)
    if in_windows:  # one network can name a shock, behind which windows would only crawl
        smoothed = any(sum(axis < domain.space for axis in read.axes) > 1 for read in operators.reads)
        shocks = domain.space and not smoothed and any(_steepens(one, operators) for one in operators.interior)
        suits = domain.axes == 1 or (settings.tol >= 10 * TIGHTEST and not shocks)
        return 0 if suits or operators.problem.has_impulses else 3
    problem = operators.problem
    if domain.space > 1 and (domain.has_facets() or any(one.region != Whole() for one in problem.functions)):
        return 0  # one network has no closed forms for their corners
    if problem.spectrum or problem.smoothings or (problem.primal and not is_linear(problem)):
        return 0  # only patches can find modes, descend and sharpen
    noises = (np.ravel(one.noise) for one in problem.observations if one.noise is not None)
    if any(own.max() > policy.WIDE_NOISE * own.min() for own in noises):  # each patch has a size of its own
        return 0
    # Along a line, one network is better at choosing among several solutions, and at following data.
    is_plain = domain.space > 1 or (is_linear(problem) and not problem.observations)
    suits = domain.time is None and is_plain and settings.tol >= TIGHTEST
    suits |= bool(problem.cost and domain.time and domain.space and settings.tol >= FINEST[0] / 10)
    if settings.network.name == "patches" or (suits and not (thin and is_linear(operators.problem))):
        return 0
    return 1 if domain.time is None else 3


def _steepens(operator: Operator, operators: Operators) -> bool:
    """Whether the coefficient of a derivative in space depends on the solution."""
    slopes = (own for read, own in operator.coefficients.items() if set(read.axes) - {operators.domain.space})
    return any(parameters_of(own) - operators.numbers.keys() for own in slopes)


def _inner_corners(operators: Operators, body: Region, edges: Sequence[Sequence[float]], tol: float) -> Iterator[Focus]:
    """The points of a plane and the edges of a solid at which a body's walls turn inward or interfaces cross.

    The solution goes like a power below 1 there, and the error like the 4/3 power of the nearest patch's size.
    """
    domain, regions = operators.domain, operators.interfaces
    boxes, shape = grid(*map(np.array, edges)), [len(own) - 1 for own in edges]
    filled = domain.contains(body, boxes.middle).reshape(shape)
    walls = {Slice(*plane) for plane in _planes(domain, (Boundary(domain.shape), body))}
    outline = Either((Boundary(), *map(Interface, shapes_of((body,)))))
    share = (max(tol, FINEST[domain.space > 2]) / 0.025) ** 0.75
    for first, second in itertools.combinations(range(domain.space), 2):
        plane = np.moveaxis(filled, (first, second), (0, 1)).reshape(shape[first], shape[second], -1).astype(int)
        around = plane[1:, 1:] + plane[1:, :-1] + plane[:-1, 1:] + plane[:-1, :-1]
        for i, j in np.ndindex(around.shape[:2]):
            sides = Slice(first, edges[first][i + 1]), Slice(second, edges[second][j + 1])
            turns = (around[i, j] == 3).any() and walls.issuperset(sides)
            turns = turns and not domain.is_empty(Both((*sides, outline)))
            if turns or all(side in regions for side in sides):
                nearest = min(*np.diff(edges[first][i : i + 3]), *np.diff(edges[second][j : j + 3]))
                yield Focus(Both(sides), float(share * nearest))


def _planes(domain: Domain, regions: tuple[Region, ...]) -> Iterator[tuple[int, float]]:
    return (plane for region in dict.fromkeys(regions) for plane in levels(domain, region))


def _levels(operators: Operators, tiled: Sequence[int]) -> Iterator[tuple[int, float]]:
    """The planes square to the tiled axes on which the solution may break, the interfaces first."""
    domain = operators.domain
    regions = (*operators.interfaces, Boundary(domain.shape), *(operator.region for operator in operators.all))
    yield from ((axis, level) for axis, level in (_planes(domain, regions) if tiled else ()) if axis in tiled)
    breaks = dict.fromkeys(level for one in operators.expressions for level, _ in breaks_in(operators, one))
    for level in breaks:
        if len(axes := axes_of(level)) == 1 and min(axes) in tiled:
            yield from ((min(axes), place) for place in crossings(operators, level, min(axes), {}))
    for table in (node for one in operators.expressions for node in walk(one) if isinstance(node, Table)):
        for argument, knots in zip(table.arguments, table.grid.knots, strict=True):
            if (
                argument in [operators.problem.coordinates[axis] for axis in tiled]
                and len(knots) ** domain.axes <= MOST_BOXES
            ):
                yield from ((operators.problem.coordinates.index(argument), knot) for knot in knots.tolist())
