"""Refuses conditions whose own data break a pointwise bound or an obstacle.

Training would not show a slight breach: its layer thins with the smoothing, as the excess over a sound bound falls.
Conditions that are nonlinear, or that leave it to an unknown number, are tested with the solution by `estimate.edges`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import sympy
from sympy import Expr

from pinnc.derive.calculus import carriers, holds, jet, partials
from pinnc.derive.lagrangian import primals
from pinnc.derive.onset import with_onset
from pinnc.derive.sampling import TrialFunctions
from pinnc.diagnostics import error
from pinnc.geometry import Both, Points, Region, Slice, Whole
from pinnc.geometry.body import SLACK
from pinnc.geometry.meetings import is_thin, meetings
from pinnc.geometry.regions import sliced_axes
from pinnc.linear.pointwise import Conditions
from pinnc.model import fixing
from pinnc.model.bounds import obstacles
from pinnc.model.functions import STAIRS
from pinnc.model.nodes import NUDGE, At, Delta, differentiate, is_normal, normal, substitute, unfold_fluxes
from pinnc.model.problem import Equation, Limit, ScalarProblem

SAMPLES = 1024
# A breach must show at each of these: moves of the points by their own doubt, and values for what is left free.
SHAKES = ((0, 1.0), (1, 1e3), (-1, -1e3))


def require_feasible(stated: ScalarProblem, tol: float) -> None:
    """A bound may be broken by `tol` times the largest value that it or the conditions ask for."""
    if not any(_bounds(stated)):
        return
    problem = with_onset(stated)
    equations = [_plain(problem, one) for one in problem.equations if not obstacles(problem, one)[1]]
    linear = [one for one in equations if one.region and _is_linear(problem, one.expression)]
    for bound in _bounds(problem):
        bound = replace(bound, expression=_written(problem, bound.expression, bound.region))
        conditions = _bearing_on(problem, bound, linear)
        if any(is_thin(problem.domain, one.region) for one in conditions):
            with np.errstate(all="ignore"):
                _test(problem, bound, conditions, tol)


def _bounds(problem: ScalarProblem) -> Iterator[Limit]:
    yield from problem.limits
    for one in problem.equations:
        yield from (Limit(-way * gap, one.span, one.region or Whole()) for way, gap in obstacles(problem, one)[1])


def _written(problem: ScalarProblem, expression: Expr, region: Region | None) -> Expr:
    """With exact parameters, and without the weight that a size which varies has put on it."""
    if problem.minimize and (change := problem.change()):
        expression = fixing.times(1 / fixing.weight(problem, change, expression, region), expression)
    return substitute(unfold_fluxes(problem.written_out(expression)), problem.parameters)


def _plain(problem: ScalarProblem, equation: Equation) -> Limit:
    """The residual on its region, which is that of `u = 1 at x = 0` for `u(x = 0) = 1`."""
    residual, region = _written(problem, equation.residual, equation.region), equation.region
    values = _values(problem, residual)
    if region is None and all(isinstance(one, At) for one in values) and len({one.args[1:] for one in values}) == 1:
        place = values[0].place
        if all(value.is_number for value in place.values()):
            slices = tuple(Slice(problem.coordinates.index(x), float(value)) for x, value in place.items())
            region = Both(slices) if len(slices) > 1 else slices[0]
            residual = residual.xreplace({one: one.body for one in values})
    return Limit(residual, equation.span, region)  # type: ignore[arg-type]


def _values(problem: ScalarProblem, *expressions: Expr) -> list[Expr]:
    """Each value, derivative, integral and unknown number. At one point they are taken as independent."""
    return list(dict.fromkeys(one for own in expressions for one in carriers(own, primals(problem))))


def _is_linear(problem: ScalarProblem, expression: Expr) -> bool:
    targets = primals(problem)
    jumps = any(holds(one, targets) for one in expression.atoms(sympy.Rel, sympy.sign, *STAIRS)) or expression.has(
        Delta
    )
    return not jumps and not any(holds(rate, targets) for rate in partials(expression, targets).values())


def _bearing_on(problem: ScalarProblem, bound: Limit, equations: Sequence[Limit]) -> list[Limit]:
    """The conditions that are linked to the bound's values, and any equation inside that only ties those together."""
    linked, thin = set(_values(problem, bound.expression)), [e for e in equations if is_thin(problem.domain, e.region)]
    order = max((len(jet(one)[1]) for one in linked), default=0)
    conditions = [own for one in thin for own in _with_derivatives(problem, one, order)]
    known = {*linked, *_values(problem, *(one.expression for one in conditions))}
    ties = [one for one in equations if one not in thin and known.issuperset(_values(problem, one.expression))]
    reads = {one: set(_values(problem, one.expression)) for one in (*conditions, *ties)}
    while more := set().union(*(own for own in reads.values() if own & linked)) - linked:
        linked |= more
    return [one for one, own in reads.items() if own & linked]


def _with_derivatives(problem: ScalarProblem, condition: Limit, order: int) -> Iterator[Limit]:
    """The condition, and what follows from it by differentiating along its region."""
    yield condition
    expression, domain, x = condition.expression, problem.domain, problem.coordinates
    if order <= min((len(jet(one)[1]) for one in _values(problem, expression)), default=order):
        return
    cuts = sliced_axes(condition.region)
    across = set().union(*cuts) if all(cuts) else set(range(domain.space)).union(*cuts)
    rates = [differentiate(expression, x[axis]) for axis in range(domain.axes) if axis not in across]
    is_wall = not all(cuts) and domain.dimension(condition.region) == domain.dimension(Whole()) - 1
    if is_wall and not any(map(is_normal, expression.free_symbols)):
        slopes = [differentiate(expression, one) for one in problem.space]
        rates += [normal(i) * slopes[j] - normal(j) * slopes[i] for i in range(domain.space) for j in range(i)]
    for rate in filter(lambda one: _values(problem, one), rates):
        yield from _with_derivatives(problem, replace(condition, expression=rate), order)


def _test(problem: ScalarProblem, bound: Limit, conditions: Sequence[Limit], tol: float) -> None:
    domain, rng = problem.domain, np.random.default_rng(0)
    points, holding, bounded = meetings(domain, tuple(one.region for one in conditions), bound.region, SAMPLES)
    values = _values(problem, bound.expression, *(one.expression for one in conditions))
    sampler = TrialFunctions(problem)
    sampler.constants = {NUDGE: sampler.constants[NUDGE]}  # ranged parameters take the values of the points

    def evaluated(expression: Expr, at: Points, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """And its slopes in the values, which are of shape (points, values)."""
        rates = partials(expression, primals(problem))
        wanted = sympy.Tuple(expression, *(rates.get(one, sympy.S.Zero) for one in values))
        found = sampler.stacked(wanted, at, dict(zip(values, given.T, strict=True)))[:, 0]
        return found[0], found[1:].T

    doubt = domain.frame.margin(max(SLACK, 2 * domain.stand_in_error())) * rng.uniform(1, 2, points.at.shape)
    doubt, loose = doubt * rng.choice((-1, 1), doubt.shape), rng.uniform(0.5, 1.5, len(values))
    excesses = []
    for way, size in reversed(SHAKES):
        moved = points._replace(at=points.at + way * doubt)
        misses, slopes = zip(*(evaluated(one.expression, moved, 0 * loose) for one in conditions), strict=True)
        solved = Conditions(np.stack(slopes, axis=1), np.stack(misses, axis=1), holding.T)
        excess, slope = evaluated(bound.expression, moved, solved.values + solved.free @ (size * loose))
        bounded = bounded & (solved.fix(slope) | np.isnan(excess))  # beyond the domain, data need not be numbers
        excesses.append(excess)
    sure = 2 * np.fmin.reduce(excesses) - np.fmax.reduce(excesses)
    breach = sure - tol * abs(slope) @ np.fmax.reduce(abs(solved.values), initial=0.0)
    worst = int(np.argmax(breach := np.where(bounded & np.isfinite(breach + excess), breach, 0.0)))
    if breach[worst] > 0:
        asked = evaluated(bound.expression, domain.sample(bound.region, SAMPLES, rng), solved.values[worst])[0]
        if sure[worst] > tol * asked.max(initial=0.0, where=np.isfinite(asked)):
            place = ", ".join(f"{x} = {at + 0.0:.4g}" for x, at in zip(problem.labels, points.at[worst], strict=True))
            message = f"this condition breaks the bound on line {bound.span.line} by {excess[worst]:.2g} at {place}"
            hint = "no solution keeps both; change the condition, or let the bound hold only away from it"
            raise error(message, conditions[solved.chief(slope, worst)].span, hint)
