"""A numerical test of a derived system, with random smooth functions and quadrature.

The Lagrangian's derivative in a random direction is taken by a complex step, with no integration by parts. It must
equal the sum of the derived residuals, each times the trace that it was collected from, plus multiples of the
linearized conditions. So wherever the derived system holds, the Lagrangian is stationary.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import sympy
from sympy import Expr

from pinnc.derive.calculus import holds, variation, vary
from pinnc.derive.controls import Projection
from pinnc.derive.interfaces import dirac_parts, exposed, with_interfaces
from pinnc.derive.lagrangian import confined, primals, substituted, symbol
from pinnc.derive.objectives import violations
from pinnc.derive.optimality import Optimality, optimality
from pinnc.derive.rows import Share
from pinnc.derive.sampling import Sampler, nodes
from pinnc.derive.sites import integrate, restricted, sifted
from pinnc.derive.surfaces import breaks
from pinnc.diagnostics import printable
from pinnc.geometry import Focus, Region, Whole
from pinnc.geometry.cubes import MOST_GAUSS_AXES
from pinnc.model.nodes import NUDGE, Over, sign, substitute, unfold_fluxes, walk
from pinnc.model.problem import Equation, Problem

TOLERANCE = 1e-9
STEP = sympy.Symbol("complex step", real=True)
STEP_SIZE = 1e-30
ADJOINT_SIZES = (1.0, 1e4, 1e-4)  # so that a term with a tiny coefficient is the largest in some trial
COARSEST_TOLERANCE = 3e-3  # a discrepancy above this is never put down to the quadrature


@dataclass(frozen=True)
class Check:
    subject: str
    discrepancy: float  # relative
    tolerance: float = TOLERANCE

    @property
    def passed(self) -> bool:
        return self.discrepancy <= self.tolerance


@dataclass(frozen=True)
class Verification:
    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def __str__(self) -> str:
        lines = [
            f"{'ok' if check.passed else 'FAILED':6}  {check.discrepancy:7.1e}  {printable(check.subject)}"
            for check in self.checks
        ]
        failed = sum(not check.passed for check in self.checks)
        verdict = f"{failed} of {len(lines)} checks failed" if failed else f"all {len(lines)} checks passed"
        return "\n".join([*lines, f"{verdict}; each number is a relative discrepancy"])


def verify(problem: Problem, derived: Problem) -> Verification:
    """Tests `derived`, which may come from either formulation, against the problem as it was stated."""
    stated = confined(exposed(problem))
    definitions = {control.applied: value for control, value in derived.eliminated}
    forward = with_interfaces(stated)
    if derived.objectives:
        return Verification(tuple(_objectives(forward, derived)))
    kept = substituted(forward, definitions).equations
    if problem.minimize is None:
        return Verification(tuple(_kept(derived, kept)))
    found = optimality(exposed(problem))
    claims = _Claims(forward, derived, found, definitions)
    added = [
        equation
        for equation in with_interfaces(found.system).equations
        if equation.label.startswith(("level ", "jump ", "corner "))
    ]
    return Verification(
        (
            *_kept(derived, (*(equation for equation in kept if not equation.label.startswith("jump ")), *added)),
            *claims.places({equation.label for equation in (*kept, *added)}),
            *map(claims.stationary, primals(stated)),
            *map(claims.optimal, found.projections),
        )
    )


def _relative(first: np.ndarray, second: np.ndarray, size: np.ndarray) -> float:
    """The largest discrepancy among the finite values, of which there must be some."""
    with np.errstate(all="ignore"):
        ratios = np.atleast_1d(np.where(first == second, 0.0, abs(first - second) / size))
    finite = ratios[np.broadcast_to(np.isfinite(size), ratios.shape)]
    return float(finite.max()) if finite.size else np.inf


def _difference(problem: Problem, first: Expr, second: Expr, region: Region | None) -> float:
    if first == second:
        return 0.0
    points, trials = nodes(problem, region or Whole()), []
    for sampler in (Sampler(problem, seed, spread=seed) for seed in range(6)):
        size = sum(abs(sampler.on(term, points)) for term in (*sympy.Add.make_args(first), second))
        trials.append((sampler.on(first, points), sampler.on(second, points), size))
    return _relative(*np.moveaxis(np.array(trials), 1, 0))


def _kept(derived: Problem, expected: tuple[Equation, ...]) -> Iterator[Check]:
    present = {equation.label: equation for equation in derived.equations}
    for equation in expected:
        other, discrepancy = present.get(equation.label), np.inf
        if other and other.region == equation.region:
            residuals = (other.residual, -other.residual)
            discrepancy = min(_difference(derived, equation.residual, residual, other.region) for residual in residuals)
        yield Check(f"`{equation.label}` holds as it should", discrepancy)


def _objectives(forward: Problem, derived: Problem) -> Iterator[Check]:
    """The parts add up to the cost, and each equation is kept, or else is a constant multiple of one penalty."""
    assert forward.minimize
    squares = ((part.integrand**2 if part.squared else part.integrand, part) for part in derived.objectives)
    total = sympy.Add(*(derived.over(f, part.region) if part.region else f for f, part in squares if not part.penalty))
    cost = sifted(forward, forward.minimize.expression, forward.minimize.span)
    yield _refined("the objectives add up to the cost", derived, [cost], [total], {})
    penalties = {part.label: part for part in derived.objectives if part.penalty}
    if not penalties:
        yield from _kept(derived, forward.equations)
    for expected, _ in violations(forward) if penalties else ():
        part, discrepancy = penalties.get(expected.label), np.inf
        if part and part.region == expected.region:
            discrepancy = _proportional(derived, expected.integrand, part.integrand, part.region)
        yield Check(f"`{expected.label}` is penalized", discrepancy)


def _proportional(problem: Problem, first: Expr, second: Expr, region: Region | None) -> float:
    points, samplers = nodes(problem, region or Whole()), [Sampler(problem, seed, spread=1) for seed in range(20)]
    a, b = (np.nan_to_num([sampler.on(side, points) for sampler in samplers]).ravel() for side in (first, second))
    if not a.any() or not b.any():
        return float(a.any() or b.any())
    largest = abs(a).argmax()
    return float(abs(a / a[largest] - b / b[largest]).max()) if b[largest] else np.inf


def _refined(
    subject: str, problem: Problem, direct: list[Expr], implied: list[Expr], sizes: Mapping[str, float]
) -> Check:
    """Compares two sums of integrals. What changes with the quadrature's resolution is not held against them."""
    gaps, terms = [], sympy.Tuple(*direct, *implied)
    regions = dict.fromkeys(node.region for node in walk(terms) if isinstance(node, Over))
    foci = [*breaks(problem, terms), *(Focus(wall, 0.0) for wall in regions if problem.domain.on_boundary(wall))]
    for level in (1, 2):
        sampler = Sampler(problem, sizes={**sizes, STEP.name: 1j * STEP_SIZE}, level=level, breaks=foci)
        first = [
            sampler.number(term).imag / STEP_SIZE if term.has(STEP) else sampler.number(term).real for term in direct
        ]
        second = [sampler.number(term).real for term in implied]
        size = sum(map(abs, first + second))
        gaps.append((sum(first) - sum(second)) / size if size else 0.0)
        if abs(gaps[-1]) <= TOLERANCE:
            return Check(subject, abs(gaps[-1]))
    if problem.domain.axes > MOST_GAUSS_AXES:  # the nodes are quasi-random, and two rules may agree by chance
        return Check(subject, abs(gaps[1]), COARSEST_TOLERANCE)
    return Check(subject, abs(gaps[1]), min(TOLERANCE + 4 * abs(gaps[1] - gaps[0]), COARSEST_TOLERANCE))


class _Claims:
    """What the derived equations imply. From `found` come only the weights that pair them with the variations."""

    def __init__(self, forward: Problem, derived: Problem, found: Optimality, definitions: Mapping[Expr, Expr]) -> None:
        self.forward, self.derived, self.found, self.definitions = forward, derived, found, definitions
        self.equations = {equation.label: equation for equation in derived.equations}
        self.labels = {(cell, own.row): label for label, own in found.rows.items() for cell in own.cells}
        # The terms hold the loads already, as values at their places. What is missing is the jumps of the fluxes.
        self.lagrangian = [
            unfold_fluxes(sifted(forward, term.expression, term.span)) for term in found.lagrangian.terms
        ]
        jumps = (equation for equation in forward.equations if equation.residual.has(NUDGE))
        unloaded = replace(
            forward, equations=tuple(e if e.rhs.has(NUDGE) else replace(e, rhs=sympy.S.Zero) for e in jumps)
        )
        for label, dual in found.lagrangian.multipliers.items():
            self.lagrangian += dirac_parts(unloaded, label, -symbol(dual))

    def places(self, stated: set[str]) -> Iterator[Check]:
        """Each derived equation holds on all the cells that it was collected on, and nowhere else."""
        for label, equation in self.equations.items():
            own = self.found.rows.get(label)
            if own and equation.region and not restricted(equation.region):
                contains = self.derived.domain.contains
                inside = all(contains(equation.region, cell.nodes.at).all() for cell in own.cells)
                only = contains(own.region, nodes(self.derived, equation.region).at).all()
                yield Check(f"`{label}` holds in the right place", float(not (inside and only)))
            elif not own and label not in stated and all(label != other.label for other in self.found.projections):
                yield Check(f"`{label}` follows from the problem", np.inf)

    def stationary(self, target: Expr) -> Check:
        moved = {target: target + STEP * variation(target)}
        direct = [
            substitute(substitute(term, moved), self.definitions) for term in self.lagrangian if holds(term, [target])
        ]
        implied = [
            substitute(term, self.definitions) for share in self.found.shares for term in self._share(share, target)
        ]
        subject = f"the derivative of the Lagrangian along `{target.name}`"
        sizes = ({dual.name: size for dual in self.found.lagrangian.duals} for size in ADJOINT_SIZES)
        checks = [_refined(subject, self.derived, direct, implied, size) for size in sizes]
        finite = [check for check in checks if np.isfinite(check.discrepancy)] or checks
        return max(finite, key=lambda check: check.discrepancy / check.tolerance)

    def _share(self, share: Share, target: Expr) -> Iterator[Expr]:
        cell, residual = share.cell, sympy.S.One
        if isinstance(share.source, str):
            stated = next(equation for equation in self.forward.equations if equation.label == share.source)
            residual = vary(stated.residual, [target])
        elif not holds(share.weight, [variation(target)]):
            return
        elif share.source:
            label = self.labels[cell, share.source]
            residual = self.equations[label].residual if label in self.equations else sympy.nan
            yield from dirac_parts(self.derived, label, share.weight)
        integrand = unfold_fluxes(share.weight) * cell.frame.apply(share.trace, residual)
        yield integrate(self.forward, integrand, cell.site, cell.place.axes, self.found.lagrangian.terms[0].span)

    def optimal(self, condition: Projection) -> Check:
        """The equation, or the definition, must say that a projected gradient step leaves the value where it is."""
        own, equation = self.found.rows.get(condition.label), self.equations.get(condition.label)
        subject = f"`{condition.value.name}` is optimal" + ("" if condition.plain else " within its bounds and kinks")
        if not equation and condition.value not in self.definitions:
            return Check(subject, np.inf)
        declared = primals(self.forward).get(condition.value)
        region = getattr(declared, "region", Whole())
        points = nodes(self.derived, region if restricted(region) or not own else own.region)
        gradient = unfold_fluxes(own.row.lhs) if own else condition.slope
        slope = gradient - condition.weight * sign(condition.value - condition.kink)
        residual = equation.residual / (condition.step if condition.plain else 1) if equation else sympy.S.Zero
        stated_parts = (
            condition.value,
            slope / condition.step,
            condition.weight / condition.step,
            condition.kink,
            residual,
        )
        parts = [substitute(part, self.definitions) for part in (*stated_parts, condition.lower, condition.upper)]
        trials = []
        for seed in range(40):
            sampler = Sampler(self.derived, seed, spread=seed / 6)
            u, pull, threshold, kink, stated, lower, upper = (sampler.on(part, points) for part in parts)
            with np.errstate(all="ignore"):
                z = u - pull - kink
                image = np.clip(kink + np.sign(z) * np.maximum(abs(z) - threshold, 0), lower, upper)
                trials.append((stated, u - image, abs(u) + abs(pull) + abs(kink) + threshold))
        return Check(subject, _relative(*np.moveaxis(np.array(trials), 1, 0)))
