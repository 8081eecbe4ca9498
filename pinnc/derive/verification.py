"""A numerical test of a derived system, with random smooth functions and quadrature.

The Lagrangian's derivative in a random direction is taken by a complex step, with no integration by parts. It must
equal the sum of the derived residuals, each times the trace that it was collected from, plus multiples of the
linearized conditions. So wherever the derived system holds, the Lagrangian is stationary. Interface conditions are
tested in `weak`. Comparing a part of the system with a second run of the code that derived it would test nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import sympy
from sympy import Expr

from pinnc.derive.calculus import holds, variation, vary
from pinnc.derive.checks import TOLERANCE, Check, Verification
from pinnc.derive.controls import Projection, bounds
from pinnc.derive.distributions import regular
from pinnc.derive.interfaces import dirac_parts, exposed, with_interfaces
from pinnc.derive.lagrangian import confined, primals, substituted, symbol
from pinnc.derive.map_checks import map_checks
from pinnc.derive.onset import claims, with_onset
from pinnc.derive.optimality import Optimality, optimality
from pinnc.derive.rows import Share
from pinnc.derive.sampling import STEP_SIZE, TrialFunctions, nodes
from pinnc.derive.sites import both, exact, integrate, restricted, sifted
from pinnc.derive.smoothing_checks import smoothing_checks
from pinnc.derive.surfaces import breaks
from pinnc.derive.weak import weak_checks
from pinnc.geometry import Focus, Region, Whole
from pinnc.geometry.cubes import MOST_GAUSS_AXES
from pinnc.model.nodes import NUDGE, Abs, Maximum, Over, sign, substitute, unfold_fluxes, walk
from pinnc.model.problem import Equation, Function, Limit, ScalarProblem

ZERO = sympy.S.Zero
STEP = sympy.Symbol("complex step", real=True)
ADJOINT_SIZES = (1.0, 1e4, 1e-4)  # so that a term with a tiny coefficient is the largest in some trial
COARSEST_TOLERANCE = 3e-3  # a discrepancy above this is never put down to the quadrature
BUMP_WIDTH = sympy.Rational(1, 64)  # of a variation at a corner, as a share of the domain's size


def verify(problem: ScalarProblem, derived: ScalarProblem) -> Verification:
    """Tests `derived`, which may come from either formulation, against the problem as it was stated."""
    return Verification(tuple(checks_of(problem, derived)))


def checks_of(problem: ScalarProblem, derived: ScalarProblem) -> Iterator[Check]:
    derived = derived.unsplit or derived
    begun = replace(with_onset(problem), onset=derived.onset, prefers_pieces=derived.prefers_pieces)
    yield from map_checks(problem)
    for subject, left, right, region in claims(problem, begun) if begun.equations != problem.equations else ():
        yield Check(subject, _difference(begun, left, right, region))
    yield from _system_checks(begun, derived.sharp or derived)
    yield from smoothing_checks(derived)


def _system_checks(problem: ScalarProblem, derived: ScalarProblem) -> Iterator[Check]:
    stated = confined(exposed(problem))
    definitions = {control.applied: value for control, value in derived.eliminated}
    equations = [
        replace(e, lhs=sifted(stated, e.lhs, e.span), rhs=sifted(stated, e.rhs, e.span))
        for e in substituted(stated, definitions).equations
    ]
    parts = (part for part in derived.objectives if part.penalty)
    penalties = [Equation(p.label, p.integrand, ZERO, p.region, p.span, kind=p.kind) for p in parts]
    claimed = [*derived.equations, *penalties]
    yield from _penalized(stated, derived, equations, penalties) if penalties else _kept(derived, equations)
    if stated.minimize and (derived.objectives or stated.observations):
        yield _cost(stated, derived)
    elif stated.minimize:
        found = optimality(exposed(problem))
        yield from _Claims(with_interfaces(stated), derived, found, definitions).checks()
        # These hold their Dirac terms still, as the derivative of the Lagrangian has just confirmed them.
        equations += [equation for equation in found.system.equations if equation.origin]
    yield from weak_checks(derived, equations, [e for e in claimed if e.is_jump])
    known = {equation.label for equation in equations} | {label for label, _, _ in _excesses(stated)}
    extra = (e.label for e in claimed if e.label not in known and not e.is_jump)
    yield from (Check(f"`{label}` follows from the problem", np.inf) for label in extra)


def _relative(first: np.ndarray, second: np.ndarray, size: np.ndarray) -> float:
    """The largest discrepancy among the finite values, of which there must be some."""
    with np.errstate(all="ignore"):
        ratios = np.atleast_1d(np.where(first == second, 0.0, abs(first - second) / size))
    finite = ratios[np.broadcast_to(np.isfinite(size), ratios.shape)]
    return float(finite.max()) if finite.size else np.inf


def _difference(problem: ScalarProblem, first: Expr, second: Expr, region: Region | None) -> float:
    if first == second:
        return 0.0
    points, trials = nodes(problem, region or Whole()), []
    for sampler in (TrialFunctions(problem, seed, spread=seed) for seed in range(6)):
        with np.errstate(over="ignore"):  # such points are left out
            size = sum(abs(sampler.on(term, points)) for term in (*sympy.Add.make_args(first), second))
        trials.append((sampler.on(first, points), sampler.on(second, points), size))
    return _relative(*np.moveaxis(np.array(trials), 1, 0))


def _kept(derived: ScalarProblem, expected: Sequence[Equation]) -> Iterator[Check]:
    """Each stated equation still holds between the interfaces. One that is there unchanged needs no check."""
    present = {equation.label: equation for equation in derived.equations}
    for equation in expected:
        other, discrepancy = present.get(equation.label), np.inf
        if other and other.region == equation.region:
            if other.residual == equation.residual == regular(equation.residual):
                continue
            residuals = (other.residual, -other.residual)
            discrepancy = min(_difference(derived, regular(equation.residual), r, other.region) for r in residuals)
        yield Check(f"`{equation.label}` holds as it should", discrepancy)


def _cost(stated: ScalarProblem, derived: ScalarProblem) -> Check:
    assert stated.minimize
    squares = ((part.integrand**2 if part.squared else part.integrand, part) for part in derived.objectives)
    total = sympy.Add(*(derived.over(f, part.region) if part.region else f for f, part in squares if not part.penalty))
    cost = regular(sifted(stated, stated.minimize.expression, stated.minimize.span))
    return _refined("the objectives add up to the cost", derived, [cost], [total], {})


def _excesses(stated: ScalarProblem) -> Iterator[tuple[str, Expr, Region | None]]:
    """What the bounds require to be at most zero."""
    for number, bound in enumerate(stated.bounds, 1):
        yield f"bound {number}", regular(sifted(stated, bound.expression, bound.span)), None
    for number, limit in enumerate(stated.limits, 1):
        yield f"limit {number}", regular(limit.expression), limit.region
    for f in stated.functions:
        sides = (("lower", f.lower, f.lower - f.applied), ("upper", f.upper, f.applied - f.upper))
        yield from ((f"{side} {f.name}", excess, f.region) for side, bound, excess in sides if not bound.is_infinite)


def _penalized(
    stated: ScalarProblem, derived: ScalarProblem, equations: Sequence[Equation], penalties: Sequence[Equation]
) -> Iterator[Check]:
    """Each residual, and each excess over a bound, is a constant multiple of one penalty, in the body's measure."""
    expected = [(equation.label, regular(equation.residual), equation.region) for equation in equations]
    expected += [(label, Maximum(excess, 0), region) for label, excess, region in _excesses(stated)]
    present = {penalty.label: penalty for penalty in penalties}
    for label, violation, region in expected:
        penalty, discrepancy = present.get(label), np.inf
        if penalty and penalty.region == region:
            root = sympy.sqrt(stated.girth) if region else 1
            discrepancy = _proportional(derived, root * violation, penalty.residual, region)
        yield Check(f"`{label}` is penalized", discrepancy)


def _proportional(problem: ScalarProblem, first: Expr, second: Expr, region: Region | None) -> float:
    points, samplers = (
        nodes(problem, region or Whole()),
        [TrialFunctions(problem, seed, spread=1) for seed in range(20)],
    )
    a, b = (np.nan_to_num([sampler.on(side, points) for sampler in samplers]).ravel() for side in (first, second))
    if not a.any() or not b.any():
        return float(a.any() or b.any())
    largest = abs(a).argmax()
    return float(abs(a / a[largest] - b / b[largest]).max()) if b[largest] else np.inf


def _refined(
    subject: str, problem: ScalarProblem, direct: list[Expr], implied: list[Expr], sizes: Mapping[str, float]
) -> Check:
    """Compares two sums of integrals. What changes with the quadrature's resolution is not held against them."""
    gaps, terms = [], sympy.Tuple(*direct, *implied)
    regions = dict.fromkeys(node.region for node in walk(terms) if isinstance(node, Over))
    foci = [*breaks(problem, terms), *(Focus(wall, 0.0) for wall in regions if problem.domain.on_boundary(wall))]
    for level in (1, 2):
        sampler = TrialFunctions(problem, sizes={**sizes, STEP.name: 1j * STEP_SIZE}, level=level, breaks=foci)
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
    unsettled = abs(gaps[1] - gaps[0]) + problem.domain.stand_in_error(regions)  # more nodes do not mend the facets
    return Check(subject, abs(gaps[1]), min(TOLERANCE + 4 * unsettled, COARSEST_TOLERANCE))


class _Claims:
    """What the derived equations imply. From `found` come only the weights that pair them with the variations."""

    def __init__(
        self, forward: ScalarProblem, derived: ScalarProblem, found: Optimality, definitions: Mapping[Expr, Expr]
    ) -> None:
        self.forward, self.derived, self.found, self.definitions = forward, derived, found, definitions
        self.equations = {equation.label: equation for equation in derived.equations}
        self.labels = {(cell, own.row): label for label, own in found.rows.items() for cell in own.cells}
        # The terms hold the loads already, as values at their places. What is missing is the jumps of the fluxes.
        self.lagrangian = [
            unfold_fluxes(sifted(forward, term.expression, term.span)) for term in found.lagrangian.terms
        ]
        jumps = (equation for equation in forward.equations if equation.residual.has(NUDGE))
        unloaded = replace(forward, equations=tuple(e if e.rhs.has(NUDGE) else replace(e, rhs=ZERO) for e in jumps))
        for label, dual in found.lagrangian.multipliers.items():
            self.lagrangian += dirac_parts(unloaded, label, -forward.girth * symbol(dual))

    def checks(self) -> Iterator[Check]:
        yield from self.places()
        yield from map(self.stationary, primals(self.forward))
        yield from map(self.optimal, self.found.projections)
        yield from (self.corner(e.label) for e in self.found.system.equations if e.kind == "corner")
        yield from self.levels()
        yield from map(self.complementary, self.found.lagrangian.pressures, self.forward.limits)

    def complementary(self, pressure: Function, limit: Limit) -> Check:
        """The multiplier is not negative, the bound holds, and one of the two is met exactly."""
        subject = f"`{pressure.name}` is complementary to the bound on line {limit.span.line}"
        equation = self.equations.get(f"complementarity {pressure.name}")
        if not equation or equation.region != limit.region:
            return Check(subject, np.inf)
        points, trials = nodes(self.derived, limit.region), []
        for sampler in (TrialFunctions(self.derived, seed, spread=seed / 6) for seed in range(20)):
            parts = (equation.residual, pressure.applied, substitute(limit.expression, self.definitions))
            stated, multiplier, excess = (sampler.on(part, points) for part in parts)
            trials.append((stated, multiplier - np.maximum(multiplier + excess, 0), abs(multiplier) + abs(excess)))
        return Check(subject, _relative(*np.moveaxis(np.array(trials), 1, 0)))

    def places(self) -> Iterator[Check]:
        """Each derived equation holds on all the cells that it was collected on, and nowhere else."""
        for label, equation in self.equations.items():
            own = self.found.rows.get(label)
            if own and equation.region and (equation.kind != "gradient" or not restricted(equation.region)):
                contains = self.derived.domain.contains
                inside = all(contains(equation.region, cell.nodes.at).all() for cell in own.cells)
                at = nodes(self.derived, equation.region).at
                only = np.any([contains(both(*cell.site.fixed), at) for cell in own.cells], axis=0).all()
                turned = any(cell.facing(equation.residual, equation.region) != equation.residual for cell in own.cells)
                yield Check(f"`{label}` holds in the right place", float(turned or not (inside and only)))

    def levels(self) -> Iterator[Check]:
        """An adjoint has a `level` exactly if no other equation notices a constant added to it. Any level serves."""

        def notices(equation: Equation, adjoint: Expr) -> bool:
            raised = substitute(equation.residual, {adjoint: adjoint + 1})
            return _difference(self.derived, equation.residual, raised, equation.region) > TOLERANCE

        for adjoint in (function for function in self.derived.functions if function.role == "adjoint"):
            level = self.equations.get(f"level {adjoint.name}")
            free = not any(notices(other, adjoint.applied) for other in self.derived.equations if other is not level)
            if level or free:
                fixed = level is not None and free and notices(level, adjoint.applied)
                yield Check(f"the level of `{adjoint.name}` is fixed once", float(not fixed))

    def corner(self, label: str) -> Check:
        """Along a bump at a corner, the divergences on the walls add up to the force there, by quadrature."""
        subject, equation = f"`{label}` balances the walls that meet there", self.equations.get(label)
        if not (equation and equation.region) or self.derived.domain.is_empty(equation.region):
            return Check(subject, np.inf)
        domain, at = self.derived.domain, nodes(self.derived, equation.region).at
        centre, lengths = at[len(at) // 2], domain.upper - domain.lower
        offsets = [(x - exact(centre[i])) / exact(lengths[i]) / BUMP_WIDTH for i, x in enumerate(self.derived.space)]
        bump = sympy.Mul(*(sympy.Piecewise(((1 - d**2) ** 4, Abs(d) < 1), (0, True)) for d in offsets))
        # A function that is zero on one of the walls is so at the corner.
        across = sympy.Add(*(d for d, column in zip(offsets, at.T, strict=False) if np.ptp(column) == 0))
        zeros = {
            e.residual: across * e.residual
            for e in self.derived.equations
            if e.residual in self.found.lagrangian.duals | primals(self.forward)
            and e is not equation
            and e.region
            and domain.contains(e.region, centre[None]).all()
        }
        gradients = {
            own.row.lhs * self.forward.girth_on(own.cells[0].place.axes) * variation(own.row.target)
            for own in self.found.rows.values()
            if own.row.gradient
        }
        flows = [share for share in self.found.shares if share.source is None and share.weight not in gradients]
        force, checks = self.derived.over(substitute(equation.residual, zeros) * bump, equation.region), []
        for target in primals(self.forward):
            terms = (substitute(term, self.definitions) for share in flows for term in self._share(share, target))
            if walls := [substitute(term, {**zeros, variation(target): bump}) for term in terms]:
                checks += [_refined(subject, self.derived, walls, [way * force], {}) for way in (1, -1)]
        return min(checks, key=lambda check: check.discrepancy, default=Check(subject, np.inf))

    def stationary(self, target: Expr) -> Check:
        moved = {target: target + STEP * variation(target)}
        direct = [
            substitute(substitute(term, moved), self.definitions) for term in self.lagrangian if holds(term, [target])
        ]
        implied = [
            substitute(term, self.definitions) for share in self.found.shares for term in self._share(share, target)
        ]
        if (pole := self.derived.domain.pole) and (r := self.derived.coordinates[pole.axis]) in target.args:
            # Random functions are not smooth across the axis, and would leave terms on it if they were varied there.
            order = max(len(read.axes) for read in self.derived.reads(sympy.Add(*direct, *implied)))
            off_axis = {variation(target): r**order * variation(target)}
            direct, implied = ([substitute(term, off_axis) for term in terms] for terms in (direct, implied))
        subject = f"the derivative of the Lagrangian along `{target.name}`"
        sizes = ({dual.name: size for dual in self.found.lagrangian.duals} for size in ADJOINT_SIZES)
        checks = [_refined(subject, self.derived, direct, implied, size) for size in sizes]
        finite = [check for check in checks if np.isfinite(check.discrepancy)] or checks
        return max(finite, key=lambda check: check.discrepancy / check.tolerance)

    def _share(self, share: Share, target: Expr) -> Iterator[Expr]:
        cell, residual = share.cell, sympy.S.One
        if isinstance(share.source, str):
            stated = next(equation for equation in self.forward.equations if equation.label == share.source)
            residual = cell.facing(vary(stated.residual, [target]), stated.region)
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
        priced = dict(zip(map(symbol, self.found.lagrangian.prices), self.forward.bounds, strict=True))
        gradient = unfold_fluxes(own.row.lhs) if own else -priced[condition.value].expression
        limits = bounds(declared) if declared else (ZERO, sympy.oo)
        slope = gradient - condition.weight * sign(condition.value - condition.kink)
        residual = equation.residual / (condition.step if condition.plain else 1) if equation else ZERO
        stated_parts = (
            condition.value,
            slope / condition.step,
            condition.weight / condition.step,
            condition.kink,
            residual,
        )
        parts = [substitute(part, self.definitions) for part in (*stated_parts, *limits)]
        trials = []
        for seed in range(40):
            sampler = TrialFunctions(self.derived, seed, spread=seed / 6)
            u, pull, threshold, kink, stated, lower, upper = (sampler.on(part, points) for part in parts)
            with np.errstate(all="ignore"):
                z = u - pull - kink
                image = np.clip(kink + np.sign(z) * np.maximum(abs(z) - threshold, 0), lower, upper)
                trials.append((stated, u - image, abs(u) + abs(pull) + abs(kink) + threshold))
        return Check(subject, _relative(*np.moveaxis(np.array(trials), 1, 0)))
