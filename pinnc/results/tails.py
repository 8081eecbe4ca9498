"""A solution toward the infinite ends: whether its equations hold all the way there, and where it has settled."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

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
ALLOWED = 100  # tolerances, for a residual at one point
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
    """Each residual is set against what its functions would do to it, if they changed within a factor of distance."""
    change, domain = problem.change(), problem.domain
    assert change
    functions = [one.applied for one in problem.functions]
    found = _values(problem, trained, functions, domain.sample(Whole(), 256, np.random.default_rng(0)))
    sizes = dict(zip(functions, np.nanmax(abs(found), axis=0).tolist(), strict=True))
    sizes = {one: max(size, tol * max(sizes.values())) for one, size in sizes.items()}
    for end in change.chart.ends:
        face = change.ends.face(end)
        equations = [
            one
            for one in problem.equations
            if change.ends.runs_to(one.region, end) and not one.residual.has(NUDGE) and one.residual.has(end.coordinate)
        ]
        rates = dict(zip(problem.coordinates, np.pi / (domain.upper - domain.lower), strict=True))
        rates[end.coordinate] = 1 / (end.way * (sympy.Integer(int(face.value)) - end.coordinate))
        pairs = [_with_size(problem, one.residual, sizes, rates) for one in equations]
        for equation, pair in zip(equations, pairs, strict=True):
            assert equation.region
            at = np.vstack([change.ends.toward(equation.region, end, distance) for distance in DISTANCES])
            points = _points(domain, at)._replace(normal=domain.normals(equation.region, at))
            residual, size = _values(problem, trained, pair, points).T
            if (abs(residual) > min(ALLOWED * tol, 0.1) * size).any():
                yield equation, end


def _with_size(
    problem: ScalarProblem, residual: Expr, sizes: Mapping[Expr, float], rates: Mapping[sympy.Symbol, Expr]
) -> list[Expr]:
    written = unfold_fluxes(problem.written_out(residual))
    reads = {node: sympy.Dummy(real=True) for node in walk(written, closed=_READS) if isinstance(node, _READS)}
    local, back, parts = written.xreplace(reads), {symbol: read for read, symbol in reads.items()}, []
    for read, symbol in reads.items():
        function, along = (read.expr, read.variables) if isinstance(read, sympy.Derivative) else (read, ())
        typical = abs(read) + sizes.get(function, 0.0) * sympy.Mul(*map(rates.__getitem__, along))
        parts.append(abs(differentiate(local, symbol)).xreplace(back) * typical)
    return [written, sympy.Add(*parts)]
