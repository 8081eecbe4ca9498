"""A solution toward the infinite ends: whether its equations hold all the way there, and where it has settled."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr
from sympy.core.function import AppliedUndef

from pinnc.codegen import load_expressions
from pinnc.geometry import Domain, Points, Whole
from pinnc.model.chart import label
from pinnc.model.lines import End
from pinnc.model.nodes import NUDGE, Along, At, Over, differentiate, unfold_fluxes, walk
from pinnc.model.problem import Equation, ScalarProblem
from pinnc.networks.approximation import Approximation
from pinnc.results.terms import evaluated, with_totals
from pinnc.verdict import Verdict

DISTANCES = np.geomspace(1e-2, 1e-9, 22)  # from an end of the fixed interval: up to a billion of the map's lengths
ALLOWED = 100  # tolerances, for the error at one point
FOLDS = 16  # of the distance, by a factor of e, over which a residual is taken to add up
DEEP = 1e-6  # the distance within which the networks' own errors have faded from a slope
ROUNDING = 1e-14
SETTLED = 3e-3  # of a function's range: what it may still change by beyond the window that is drawn
WIDEST, NARROWEST = 0.9, 0.2  # of the way to an end, on the fixed interval: 4.7 of the map's lengths, and 0.2
LINES, TICKS = 16, 201
_READS = (AppliedUndef, sympy.Derivative, At, Over, Along)


def _values(problem: ScalarProblem, trained: Approximation, expressions: list[Expr], points: Points) -> np.ndarray:
    system = load_expressions(problem, {f"tail {index}": one for index, one in enumerate(expressions)})
    return evaluated(list(system.reports.values()), points, with_totals(system, trained, ()))


def _points(domain: Domain, at: np.ndarray) -> Points:
    return Points(at, np.zeros((len(at), domain.space)), np.ones(len(at)))


def window(problem: ScalarProblem, trained: Approximation, domain: Domain) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a part of the fixed domain, which along each line ends where the functions have settled."""
    corners = {-1: domain.lower.copy(), 1: domain.upper.copy()}
    assert problem.chart
    for x, line in problem.chart.lines.items():
        axis, ticks = problem.coordinates.index(x), np.linspace(*line.interval, TICKS)
        at = np.repeat(domain.sample(Whole(), LINES, np.random.default_rng(0)).at, TICKS, axis=0)
        at[:, axis] = np.tile(ticks, LINES)
        own = [one.applied for one in problem.functions if x in one.applied.args]
        values = np.nan_to_num(_values(problem, trained, own, _points(domain, at))).reshape(LINES, TICKS, -1)
        for way in line.ways:
            left = abs(values - values[:, -(way > 0), None]) > SETTLED * np.ptp(values, axis=(0, 1))
            reach = (way * (ticks - line.origin))[left.any(axis=(0, 2))].max(initial=NARROWEST)
            corners[way][axis] = line.origin + way * min(reach, WIDEST)
    return corners[-1], corners[1]


def along_lines(verdict: Verdict, problem: ScalarProblem, trained: Approximation, tol: float) -> Verdict:
    """The verdict in the user's coordinates, and not `converged` if an equation fails far out.

    A limit that cannot be met is still met by a turn in a sliver at the end, to which the norm gives no weight.
    """
    if not (problem.chart and problem.chart.lines):
        return verdict
    if verdict.converged and (failed := next(_failures(problem, trained, tol), None)):
        equation, end = failed
        message = f"`{equation.label}` (line {equation.span.line}) does not hold all the way to {end}"
        verdict = replace(verdict, converged=False, estimate=np.inf, estimates={}, message=message, hint="")
    if not verdict.converged:
        far = "see that the solution can settle to the limits that are stated, and that its integrals converge"
        verdict = replace(verdict, hint="; or ".join(filter(None, (verdict.hint, far))))
    return replace(verdict, message=in_users_places(problem, verdict.message))


def in_users_places(problem: ScalarProblem, words: str) -> str:
    """`x = 3.6` for `mapped x = 0.75`."""
    for x in problem.chart.lines if problem.chart else ():

        def placed(found: re.Match[str], x: sympy.Symbol = x) -> str:
            return f"{x} = {float(problem.spelled(problem.coordinates.index(x), float(found[1]))):.3g}"

        words = re.sub(rf"{re.escape(label(problem.chart, x))} = (-?[0-9.]*[0-9](?:e[-+][0-9]+)?)", placed, words)
    return words


def _failures(problem: ScalarProblem, trained: Approximation, tol: float) -> Iterator[tuple[Equation, End]]:
    """At each point, a Newton step with frozen coefficients tells what the residuals do to the functions.

    The step is a power of the distance from the end. If that changes within a factor of distance, the step is the error
    there. If it changes only over many decades, it also holds what a residual that never fades adds up to.
    """
    change, domain = problem.change(), problem.domain
    assert change
    functions = [one.applied for one in problem.functions]
    found = _values(problem, trained, functions, domain.sample(Whole(), 256, np.random.default_rng(0)))
    sizes = np.nanmax(abs(found), axis=0)
    sizes = np.maximum(sizes, tol * sizes.max())
    for end in change.chart.ends:
        along = [one for one in problem.equations if one.residual.has(end.coordinate) and not one.residual.has(NUDGE)]
        for region in dict.fromkeys(one.region for one in along if change.ends.runs_to(one.region, end)):
            assert region
            at = np.vstack([change.ends.toward(region, end, distance) for distance in DISTANCES])
            equations, face = [one for one in along if one.region == region], change.ends.face(end)
            frozen = _Frozen.of(
                problem, trained, equations, _points(domain, at)._replace(normal=domain.normals(region, at))
            )
            offsets = at[:, face.axis] - face.value
            quick, _ = frozen.step(face.axis, offsets, 1j, sizes)
            slow, noise = frozen.step(face.axis, offsets, 1j / FOLDS, sizes)
            errors, summed = abs(quick.sum(axis=2)), abs((slow - quick).sum(axis=2)) - noise
            failed = (errors > min(ALLOWED * tol, 0.1)) | ((summed > tol) & (abs(offsets) < DEEP)[:, None])
            if failed.any():
                yield equations[abs(slow[failed]).max(axis=0).argmax()], end


class _Frozen(NamedTuple):
    """At some points, each equation's residual, the size of its terms, and its slope in each derivative."""

    residuals: np.ndarray  # (points, equations)
    terms: np.ndarray
    slopes: dict[tuple[int, int, tuple[int, ...]], np.ndarray]  # by the equation, the function and the axes
    lengths: np.ndarray  # of the axes

    @staticmethod
    def of(problem: ScalarProblem, trained: Approximation, equations: list[Equation], points: Points) -> "_Frozen":
        functions, residuals, terms, slopes = [one.applied for one in problem.functions], [], [], {}
        for row, equation in enumerate(equations):
            written = unfold_fluxes(problem.written_out(equation.residual))
            reads = {node: sympy.Dummy(real=True) for node in walk(written, closed=_READS) if isinstance(node, _READS)}
            local, back = written.xreplace(reads), {symbol: read for read, symbol in reads.items()}
            own = {read: differentiate(local, symbol).xreplace(back) for read, symbol in reads.items()}
            residuals.append(written)
            terms.append(sympy.Add(*(abs(read) * abs(slope) for read, slope in own.items())))
            for read, slope in own.items():
                function, along = (read.expr, read.variables) if isinstance(read, sympy.Derivative) else (read, ())
                if function in functions:
                    slopes[row, functions.index(function), tuple(map(problem.coordinates.index, along))] = slope
        values = _values(problem, trained, [*residuals, *terms, *slopes.values()], points)
        values[~np.isfinite(values).all(axis=1)] = 0.0  # as beyond a body
        first, second, rest = np.split(values, [len(equations), 2 * len(equations)], axis=1)
        return _Frozen(
            first, second, dict(zip(slopes, rest.T, strict=True)), problem.domain.upper - problem.domain.lower
        )

    def step(self, axis: int, offsets: np.ndarray, power: complex, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Relative to the sizes, each equation's share of it: (points, functions, equations); and its rounding.

        Along other axes it both swings and decays, so that no real equation resonates with it.
        """
        matrices = np.zeros((*self.residuals.shape, len(sizes)), complex)
        for (row, function, axes), slope in self.slopes.items():
            rate = math.prod((power - order) / offsets for order in range(axes.count(axis)))
            rate = rate * math.prod(np.pi * 1j**0.5 / self.lengths[other] for other in axes if other != axis)
            matrices[:, row, function] += slope * rate * sizes[function]
        rows = np.linalg.norm(matrices, axis=2, keepdims=True) + 1e-300
        inverse = np.linalg.pinv(matrices / rows, 1e-14) / rows.swapaxes(1, 2)
        return inverse * self.residuals[:, None], np.vecdot(abs(inverse), ROUNDING * self.terms[:, None])
