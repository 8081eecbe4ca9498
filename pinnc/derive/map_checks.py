"""Tests the map to a fixed domain against the problem as it was stated, with random sizes and functions.

Each function is a closed form in the user's coordinates. The stated expressions take it as it is, at the user's points;
the mapped ones take it at the image of the fixed coordinates. Measures come from the lengths of stretched tangents.
"""

import functools
import zlib
from collections.abc import Iterator

import numpy as np
import sympy
from sympy import Expr
from sympy.core.function import AppliedUndef

from pinnc.derive.checks import Check
from pinnc.derive.sampling import TrialFunctions, nodes
from pinnc.geometry import Points, Region, Whole
from pinnc.geometry.regions import sliced_axes
from pinnc.model.ends import Ends
from pinnc.model.fixing import weight
from pinnc.model.lines import Far
from pinnc.model.mapping import Change
from pinnc.model.nodes import Along, Delta, Over, at, differentiate, substitute, unfold_fluxes
from pinnc.model.problem import ScalarProblem

UNIT = sympy.Symbol("complex unit")  # 1 + 0i, so that a root or a logarithm of a function always has a value
SEEDS = 2
SPREADS = 0.2 * 0.25 ** np.arange(12)  # of a size about its guess; the first is taken that leaves the domain a size


def map_checks(problem: ScalarProblem) -> list[Check]:
    if problem.unmapped is None:
        return []
    trials = [_Trial.of(problem, seed) for seed in range(SEEDS)]
    return [
        Check(f"{subject} is the same on the fixed domain", max(one.discrepancy(*pair) for one in trials))
        for subject, *pair in _pairs(problem, problem.unmapped)
    ]


def _pairs(problem: ScalarProblem, stated: ScalarProblem) -> Iterator[tuple[str, Expr, Expr, Region | None]]:
    """A subject, what was stated, what it became without the factor for its multiplier, and their region."""
    change = problem.change()
    assert change
    equations = {one.label: one for one in problem.equations}
    for own in stated.equations:
        region, end = change.ends.parts(own.region)[0]
        if not (end or _takes_a_limit(own.residual)):
            factor = weight(stated, change, own.residual, own.region) if stated.minimize else 1
            factor *= change.ends.evening(change(own.residual), region) if change.chart.lines else 1
            yield f"`{own.label}`", own.residual, equations[own.label].residual / factor, region
    for limit, fixed in zip(stated.limits, problem.limits, strict=True):
        factor = weight(stated, change, limit.expression, limit.region)
        yield f"the bound on line {limit.span.line}", limit.expression, fixed.expression / factor, limit.region
    for bound, number in zip(stated.bounds, problem.bounds, strict=True):
        yield f"the bound on line {bound.span.line}", bound.expression, number.expression, None
    if stated.minimize and problem.minimize:
        yield "the cost", stated.minimize.expression, problem.minimize.expression, None
    reports = {name: one.expression for name, one in problem.reports.items()}
    reports |= {function.name: value for function, value in problem.eliminated}
    for name, one in stated.reports.items():
        if not _takes_a_limit(one.expression) and not (change.chart.lines and _is_on_an_end(change, one.expression)):
            yield f"the report `{name}`", one.expression, reports[name], None


def _takes_a_limit(expression: Expr) -> bool:
    """No trial function has a value at infinity."""
    return expression.has(Far) or any(limit.is_infinite for one in expression.atoms(Along) for limit in one.args[2:])


def _is_on_an_end(change: Change, expression: Expr) -> bool:
    return any(end for one in expression.atoms(Over) for _, end in change.ends.parts(one.region))


class _Trial(TrialFunctions):
    """Evaluates in the user's coordinates, on the image of the nodes of `fixed`."""

    def __init__(self, problem: ScalarProblem, seed: int, spread: float) -> None:
        assert problem.chart
        self.chart, rng = problem.chart, np.random.default_rng(seed)
        sizes = [one for one in problem.unknowns if one.symbol in self.chart.unknowns]
        guesses = {one.symbol.name: one.guess + spread * rng.uniform(0.5, 1) * (one.guess or 1) for one in sizes}
        numbers: dict[str, complex] = {**guesses, UNIT.name: 1 + 0j}
        super().__init__(problem, seed, numbers)
        self.fixed, self.share = TrialFunctions(problem, seed, numbers), sympy.Float(spread)
        self.positions = {x: one.offset + one.scale * x for x, one in self.chart.on_fixed_domain.items()}
        self.positions |= {x: self.chart.position(x) for x in self.chart.lines}
        self._form = functools.cache(self._closed_form)

    @staticmethod
    def of(problem: ScalarProblem, seed: int) -> "_Trial":
        trials = (_Trial(problem, seed, spread) for spread in SPREADS)
        positive = (trial for trial in trials if (trial.scales(nodes(problem, Whole())) > 0).all())
        return next(positive, None) or _Trial(problem, seed, 0.0)

    def discrepancy(self, stated: Expr, mapped: Expr, region: Region | None) -> float:
        points = nodes(self.problem, region or Whole())
        image = self._image(points, region or Whole())
        terms = np.array([self.on(self._closed(term, False), image) for term in sympy.Add.make_args(stated)])
        found, size = self.fixed.on(self._closed(mapped, True), points), abs(terms).sum(axis=0)
        known = np.isfinite(size)
        misses = abs(found[known] - terms[:, known].sum(axis=0))
        return float(np.nan_to_num(misses, nan=np.inf).max() / (size[known].max() or 1.0)) if known.any() else np.inf

    def scales(self, points: Points) -> np.ndarray:
        """Of shape (count, axes)."""
        scales = {x: one.scale for x, one in self.chart.on_fixed_domain.items()}
        scales |= {x: differentiate(self.positions[x], x) for x in self.chart.lines}
        own = (scales.get(x, sympy.S.One) for x in self.problem.coordinates)
        return np.column_stack([self.fixed.on(self._closed(scale, True), points) for scale in own])

    def _closed(self, expression: Expr, fixed: bool) -> Expr:
        """With a closed form for each function, and for each delta a bell whose width is stretched with its axis."""
        expression = unfold_fluxes(self.problem.written_out(expression))
        bells = {}
        for delta in expression.atoms(Delta):
            width = sympy.S.One if fixed else self.chart.scale(delta.coordinate)
            bells[delta] = sympy.exp(-(((delta.coordinate - delta.position) / width) ** 2)) / width
            bells[delta] *= int(delta.coordinate not in self.chart.lines)  # whose map would bend the bell
        expression = expression.xreplace(bells)
        return substitute(expression, {one: self._form(one, fixed) for one in expression.atoms(AppliedUndef)})

    def _closed_form(self, function: Expr, fixed: bool) -> Expr:
        if fixed:
            place = {x: self._closed(self.positions[x], True) for x in function.args if x in self.positions}
            base = self.chart.forms[function].base if function in self.chart.forms else sympy.S.Zero
            whole = at(self._form(function, False) - self.problem.written_out(base), place)
            return whole / Ends(self.chart, self.problem.domain, self.problem.coordinates).weighted(
                sympy.S.One, function, ()
            )
        rng = np.random.default_rng([self.seed, zlib.crc32(function.name.encode())])
        angle = rng.uniform(0, 6) + sum(rng.uniform(1, 3) * self._share(x) for x in function.args)
        if function not in self.chart.sizes:
            return UNIT * (1 + sympy.sin(angle) / 2)
        guess, time = self.problem.guesses[function.name].expression, function.args[0]
        middle = at(guess, {time: sum(self.problem.domain.time or ()) / 2})
        return middle + self.share * (abs(middle) + self.share) * sympy.sin(angle)

    def _share(self, x: sympy.Symbol) -> Expr:
        """A coordinate over a length of about its range."""
        if x in self.chart.lines:
            return sympy.atan((x - self.chart.stretches[x].offset) / self.chart.stretches[x].scale)
        axis = self.problem.coordinates.index(x)
        guesses = {one: self.problem.guesses[one.name].expression for one in self.chart.sizes if one.is_Function}
        scale = substitute(self.chart.on_fixed_domain[x].scale, guesses) if x in self.positions else sympy.S.One
        return x / float(self.lengths[axis] * abs(self.fixed.on(scale, nodes(self.problem, Whole()))).mean())

    def _quadrature(self, region: Region) -> Points:
        return self._image(self.fixed._rule(region), region)

    def _image(self, points: Points, region: Region) -> Points:
        domain, scales = self.problem.domain, self.scales(points)
        places = (self._closed(self.positions.get(x, x), True) for x in self.problem.coordinates)
        image = np.column_stack([self.fixed.on(place, points) for place in places])
        normal = points.normal / scales[:, : domain.space]
        normal /= np.maximum(np.linalg.norm(normal, axis=1, keepdims=True), 1e-300)
        fixed = frozenset.intersection(*sliced_axes(region))
        along = [axis for axis in range(domain.space) if axis not in fixed]
        timed = domain.time is not None and domain.space not in fixed
        count = domain.dimension(region) - timed
        # The first singular vectors of the projection off the normal span the tangents.
        across = points.normal[:, along] * (count < len(along))
        tangents = np.linalg.svd(np.eye(len(along)) - across[:, :, None] * across[:, None, :])[0][:, :, :count]
        stretched = scales[:, along, None] * tangents
        area = np.sqrt(np.linalg.det(stretched.transpose(0, 2, 1) @ stretched))
        return Points(image, normal, points.weight * area * (scales[:, domain.space] if timed else 1.0))
