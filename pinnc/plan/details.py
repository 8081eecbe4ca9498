"""Details of the data: spots, pulses and knots so narrow that even samples would miss them, in any kind of term."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import sympy

from pinnc.formula import Formula, axes_of, parameters_of
from pinnc.geometry import Both, Domain, Focus, Region, Slice
from pinnc.geometry.regions import Whole
from pinnc.geometry.valleys import Valley, valleys
from pinnc.model.nodes import Along, At, Largest, Over, at, is_normal, walk
from pinnc.plan.enrichments import Enrichment, spelled
from pinnc.plan.enrichments.kinks import MOST_CUTS
from pinnc.plan.enrichments.layers import Thin
from pinnc.plan.heights import Data, has_curved_switch, heights
from pinnc.plan.operators import Operators
from pinnc.plan.pulses import Pulse, pulse
from pinnc.spec import Details, Watch

SAMPLES = 1024
RARE = 1e-2  # the share of its region that a detail covers, at most
WALKERS = 48
MOST_SEARCHES = 1000
MOST_FOCI = 12  # each multiplies the cells of every region
MOST_POINTS = 2048
INNER_NODES = 32


@dataclass(frozen=True)
class Spot:
    """A valley, with half its extent along each axis on which it is narrow. It is `boxed` if that is all of it."""

    valley: Valley
    radii: dict[int, float]
    boxed: bool = True

    @property
    def middle(self) -> np.ndarray:
        return self.valley.points[0]

    def is_among(self, spots: Sequence["Spot"]) -> bool:
        return any(spot._holds(self) for spot in spots)

    def _holds(self, other: "Spot") -> bool:
        return self.radii.keys() == other.radii.keys() and all(
            abs(self.middle[axis] - other.middle[axis]) <= half and half / 4 < other.radii[axis] < 4 * half
            for axis, half in self.radii.items()
        )


@dataclass
class Survey:
    """Points in the details of each region, places toward which all points crowd, and what no rule can follow."""

    details: list[Details] = field(default_factory=list)
    enrichments: list[Enrichment] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)
    watches: list[Watch] = field(default_factory=list)
    spots: list[Spot] = field(default_factory=list)


def survey(operators: Operators, layers: Sequence[Thin]) -> Survey:
    found, by_region, integrals = Survey(), dict[Region, list[Spot]](), []
    problem = operators.problem
    parameters = {symbol.name: operators.numbers[symbol.name] for symbol in problem.parameters}
    pulses: dict[Pulse, Valley | None] = {}
    for region, expression, integral in _terms(operators):
        samples = operators.domain.sample(region, SAMPLES, np.random.default_rng(0)).at
        data = Data(problem.coordinates, parameters, samples)
        rare = [height for height in heights(data, expression) if data.share(height) < 5 * RARE]
        known = by_region.setdefault(region, [])
        if region == Whole() and integral is None:
            located = {height: one for height in rare if (one := pulse(operators.domain, data, height))}
            rare = [height for height in rare if height not in located]
            pulses |= {one: one.valley(operators.domain, samples) for one in dict.fromkeys(located.values())}
        if len(rare) > MOST_SEARCHES:
            found.unseen.append(f"one term has more than {MOST_SEARCHES} narrow features")
        for height in rare[:MOST_SEARCHES]:
            spots = _spots(operators, data, region, height)
            known += [spot for spot in spots if not spot.is_among(known)]
            if spots and integral is not None:
                integrals.append((data, integral, height, spots))
        inner = (node for node in walk(expression) if isinstance(node, Along))
        found.unseen += filter(None, (_inside(operators, node, samples) for node in inner))
        found.watches += _watches(operators, data, region, expression, integral is not None)
    if brief := [Spot(v, {one.axis: float(v.radii[one.axis])}) for one, v in pulses.items() if v and v.share < RARE]:
        by_region[Whole()] = brief + [spot for spot in by_region[Whole()] if not spot.is_among(brief)]
    placed: list[Spot] = []
    for region, spots in by_region.items():
        if spots:
            found.spots += spots
            found.details.append(_details(operators.domain, region, spots))
            placed += _place(
                found, region, [spot for spot in spots if spot.boxed and not _in_layers(spot, layers)], placed
            )
    for data, integral, height, spots in integrals:
        if _is_total(operators, integral):
            lost = [spot for spot in spots if not (_in_layers(spot, layers) or spot.is_among(placed))]
            if lost and replace(data, samples=operators.sample(integral.region, 32 * SAMPLES)).share(height) > RARE / 3:
                continue
        else:
            lost = [spot for spot in spots if _escapes(operators, spot, len(integral.variables))]
        if lost:
            found.unseen.append(f"an integrand has a narrow feature at {spelled(lost[0].middle)} that no rule follows")
    return found


def _terms(operators: Operators) -> Iterator[tuple[Region, sympy.Expr, Over | None]]:
    """Each expression that is taken all over a region, and its integral there if it is an integrand."""
    problem = operators.problem
    yield from ((operator.region, operator.expression, None) for operator in operators.all)
    stated = [one.expression for one in filter(None, [*problem.reports.values(), problem.cost])]
    stated += [one.residual for one in problem.equations]
    stated += [problem.over(one.integrand, one.region) if one.region else one.integrand for one in problem.objectives]
    stated += [one.expression for one in problem.observations]
    nodes = dict.fromkeys(node for one in stated for node in walk(problem.written_out(one)))
    for node in (node for node in nodes if isinstance(node, Over)):
        yield node.region, node.integrand, None if isinstance(node, Largest) else node
    yield from ((Whole(), node, None) for node in nodes if isinstance(node, Along))


def _is_total(operators: Operators, integral: Over) -> bool:
    """Whether it is one number for the whole problem, and not summed inside a term."""
    domain = operators.domain
    bound = len(integral.variables) == domain.axes - len(domain.ranges)
    return bound and all(symbol.name in operators.numbers for symbol in integral.free_symbols)


def _escapes(operators: Operators, spot: Spot, axes: int) -> bool:
    """Whether a fixed rule over the first so many axes misses it. Gauss nodes crowd only toward the ends."""
    to_end = np.minimum(spot.middle - operators.domain.lower, operators.domain.upper - spot.middle)
    radii = ((axis, half) for axis, half in spot.radii.items() if axis < axes)
    return any(to_end[axis] > half or half < operators.lengths[axis] / INNER_NODES**2 for axis, half in radii)


def _watches(operators: Operators, data: Data, region: Region, expression: sympy.Expr, integrated: bool) -> list[Watch]:
    """The heights that wait for the solution: for unknowns and normals, and in an integrand for functions too."""
    problem = operators.problem
    elsewhere = (sympy.Derivative, At, Over, Along)
    functions = {one.applied: sympy.Symbol(one.name, real=True) for one in problem.functions if integrated}
    nodes = list(walk(expression, closed=elsewhere))
    local = expression.xreplace({node: node for node in nodes if isinstance(node, elsewhere)} | functions)
    symbols = {*(one.symbol for one in problem.unknowns), *functions.values(), *filter(is_normal, nodes)}
    waiting = replace(data, open=frozenset(symbols & local.free_symbols))
    names = {symbol.name for symbol in waiting.open}
    found = heights(waiting, local) if names else []
    return [Watch(region, height, integrated) for height in found if names & parameters_of(height)]


def _spots(operators: Operators, data: Data, region: Region, height: Formula) -> list[Spot]:
    """If most walkers find a valley of their own, there are many, or one that is long and slanted or curved."""
    axes, spots = axes_of(height), list[Spot]()
    for walkers in (WALKERS, 16 * WALKERS):
        for valley in valleys(operators.domain, region, functools.partial(data.at, height), walkers, RARE):
            radii = {axis: float(valley.radii[axis]) for axis in sorted(axes)}
            spot = Spot(valley, {axis: half for axis, half in radii.items() if 0 < half < operators.lengths[axis] / 4})
            if spot.radii and not spot.is_among(spots):
                spots.append(spot)
        if len(spots) < WALKERS / 4:
            return spots
    return spots if len(axes) == 1 else [Spot(spot.valley, spot.radii, boxed=False) for spot in spots]


def _in_layers(spot: Spot, layers: Sequence[Thin]) -> bool:
    """Whether points crowd there already."""
    walls = [(layer.region, layer.width) for layer in layers if isinstance(layer.region, Slice)]
    return all(
        any(wall.axis == axis and max(abs(wall.value - spot.middle[axis]), width) < 4 * half for wall, width in walls)
        for axis, half in spot.radii.items()
    )


def _details(domain: Domain, region: Region, spots: Sequence[Spot]) -> Details:
    points = np.stack([spot.valley.points for spot in spots], axis=1).reshape(-1, domain.axes)
    points = points[domain.contains(region, points)][: max(MOST_POINTS, len(spots))]
    return Details(region, len(spots), tuple(map(tuple, points.tolist())))


def _place(found: Survey, region: Region, spots: Sequence[Spot], placed: Sequence[Spot]) -> list[Spot]:
    """Points crowd toward each of a few spots. Many along one axis only cut the rules of integration."""
    fresh = [spot for spot in spots if not spot.is_among(placed)]
    if len(placed) + len(fresh) <= MOST_FOCI:
        for spot in fresh:
            slices = [Slice(axis, float(spot.middle[axis])) for axis in spot.radii]
            focus = Focus(Both(tuple(slices)) if len(slices) > 1 else slices[0], min(spot.radii.values()))
            note = f"a narrow feature of width {2 * focus.width:.2g} at {spelled([one.value for one in slices])}"
            found.enrichments.append(Enrichment(note, foci=(focus,)))
        return fresh
    if len(placed) + len(fresh) > MOST_CUTS or len({axis for spot in fresh for axis in spot.radii}) > 1:
        return []
    cuts = tuple(
        Focus(Slice(axis, float(spot.middle[axis] + side * half)), 0.0)
        for spot in fresh
        for axis, half in spot.radii.items()
        for side in (-2, 2)
    )
    found.enrichments.append(Enrichment(f"{len(fresh)} narrow features", foci=cuts))
    return fresh


def _inside(operators: Operators, integral: Along, samples: np.ndarray) -> str | None:
    """Whether a feature falls between the fixed nodes of an integral along one variable. Straight switches cut it."""
    share, line = sympy.Dummy(real=True), Domain(None, (0.0, 1.0))
    integrand = at(integral.integrand, {integral.variable: integral.lower + (integral.upper - integral.lower) * share})
    for point in samples[:: max(len(samples) // 3, 1)]:
        outer = {symbol.name: value for symbol, value in zip(operators.problem.coordinates, point, strict=True)}
        data = Data((share,), operators.numbers | outer, np.linspace(0, 1, SAMPLES)[:, None])
        for height in heights(data, integrand, cases=has_curved_switch(data, integrand)):
            for valley in valleys(line, Whole(), functools.partial(data.at, height), 8, RARE):
                middle = valley.points[0, 0]  # Gauss nodes crowd toward the ends
                if 6 * valley.share < np.pi * np.sqrt(middle * (1 - middle)) / INNER_NODES + INNER_NODES**-2:
                    return f"the integral over `{integral.variable}` has a narrow feature between its nodes"
    return None
