"""Interface conditions, tested against the weak form of the equations.

The surfaces are found anew, as the zeros of the loads and switches. At points on them, random functions get kinks of
every order, whose heights Newton's method fits. Where the conditions hold, no Dirac term may be left in an equation;
and where none is left, the conditions must hold.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import sympy
from sympy import Expr

from pinnc.derive.calculus import CARRIERS, ELSEWHERE, jet
from pinnc.derive.checks import Check
from pinnc.derive.distributions import SCALE, SHIFT, Crossing
from pinnc.derive.levels import is_spatial
from pinnc.derive.materials import share, value_in, with_switches
from pinnc.derive.sampling import STEP_SIZE, TrialFunctions, nodes
from pinnc.derive.sites import exact
from pinnc.derive.surfaces import breaks
from pinnc.derive.walls import is_body
from pinnc.geometry import Points, Whole
from pinnc.model.materials import Contact
from pinnc.model.nodes import NUDGE, Abs, At, Delta, Flux, Maximum, Minimum, differentiate, normal, sign, switches, walk
from pinnc.model.problem import Equation, ScalarProblem
from pinnc.model.regions import is_interior

SIZES = (1.0, 1e8, 1e-8)  # of the functions, so that a load neither drowns them nor is drowned
NEWTON_STEPS = 30
SOLVED = 1e-11  # a relative residual
NEAR = 1e-13  # the nudge, as a share of the coordinates' size
JITTER = 1e-7  # a share of the domain's size
CONTACT_POINTS = 2
APART = 1e-4  # sizes are measured this far from the surface, since data may vanish on it


def weak_checks(
    problem: ScalarProblem, equations: Sequence[Equation], conditions: Sequence[Equation]
) -> Iterator[Check]:
    """`equations` still hold their Dirac terms, and `conditions` are said to stand for those."""
    inside = [equation for equation in equations if is_body(problem, equation.region)]
    written = problem.written_out(sympy.Tuple(*(equation.residual for equation in inside)))
    gaps: dict[str, list[float]] = defaultdict(list)
    seeds = functools.cache(lambda: nodes(problem, Whole(), breaks(problem, written)))
    for switch in _switches(problem, written):
        at = _zeros(Crossing(problem, switch), switch, seeds())
        near = [c for c in conditions if c.region and len(at) and problem.domain.contains(c.region, at).any()]
        crossing = Crossing(problem, switch, _stepping(problem, near) if switch.free_symbols == {problem.time} else ())
        here = [one for one in inside if len(at) and problem.domain.contains(one.region or Whole(), at).any()]
        for label, found in _Kinked(crossing, at, here, near).gaps() if len(at) else ():
            gaps[label] += found
    for contact in problem.materials.contacts if problem.materials else ():
        for kinked in _at_contact(problem, contact, equations, conditions):
            for label, found in kinked.gaps():
                gaps[label] += found
    for label in (equation.label for equation in equations if equation.label in gaps):
        yield Check(f"`{label}` holds across interfaces, in weak form", max(gaps[label], default=np.inf))
    for condition in conditions:
        thin = problem.domain.dimension(condition.region or Whole()) < problem.domain.dimension(Whole())
        gap = max(gaps[condition.label], default=np.inf) if thin else np.inf
        yield Check(f"`{condition.label}` follows from the weak form", gap)


def _at_contact(
    problem: ScalarProblem, contact: Contact, equations: Sequence[Equation], conditions: Sequence[Equation]
) -> Iterator["_Kinked"]:
    """At a few points, with the tangent plane for the border, and with functions that may jump in value too."""
    assert problem.materials
    both = {contact.behind, contact.ahead}
    stepping = [name for name, home in problem.materials.homes.items() if both <= set(home)]
    inner = (one for one in equations if one.region and is_interior(one.region))
    near = [one for one in inner if any(share(problem, one.region or Whole(), side) != sympy.false for side in both)]
    # Neither argument of a `min` may hold a Dirac term, although only one of them counts at a point.
    near = [replace(e, lhs=part, rhs=sympy.S.Zero) for e in near for part in _branches(e.residual)]
    points = problem.domain.sample(contact.region, CONTACT_POINTS, np.random.default_rng(0))
    for at, outward in zip(points.at, points.normal, strict=True) if stepping else ():
        level = sympy.Add(*(exact(n) * (x - exact(a)) for n, x, a in zip(outward, problem.space, at, strict=False)))

        def flat(switch: sympy.Basic, level: Expr = level) -> sympy.Basic:
            ahead, behind = (value_in(problem, switch, side) for side in (contact.ahead, contact.behind))
            if ahead == behind:
                return ahead
            return ahead * sign(level) if isinstance(switch, sign) else level > 0 if ahead else level < 0

        local = [replace(one, lhs=with_switches(problem, one.residual, flat), rhs=sympy.S.Zero) for one in near]
        yield _Kinked(Crossing(problem, level, stepping), at[None], local, conditions)


def _branches(residual: Expr) -> tuple[Expr, ...]:
    return residual.args if isinstance(residual, Minimum | Maximum) else (residual,)


def _switches(problem: ScalarProblem, written: Expr) -> list[Expr]:
    """What is zero wherever there is a load, or a fixed switch under a derivative."""
    found = []
    for node in walk(written, closed=ELSEWHERE):
        if isinstance(node, Delta | Flux):
            found += [node.coordinate - node.position] if isinstance(node, Delta) else switches(node.body)
    if problem.materials:
        loads = {node.coordinate - node.position for node in written.atoms(Delta)}
        found = [switch for switch in found if switch in loads or not is_spatial(problem, switch)]
    valued = (switch.xreplace(problem.parameters) for switch in found if not problem.reads(switch))
    fixed = (switch for switch in valued if set() < switch.free_symbols <= set(problem.coordinates))
    return list(dict.fromkeys(-switch if switch.could_extract_minus_sign() else switch for switch in fixed))


def _stepping(problem: ScalarProblem, conditions: Sequence[Equation]) -> set[str]:
    """The functions that the conditions of an impulse read on its later side. All others are said to be smooth."""
    if not any(condition.kind == "impulse" for condition in conditions):
        return set()
    values = (node for condition in conditions for node in condition.residual.atoms(At))
    later = (node for node in values if node.place.get(problem.time) == problem.time + NUDGE)
    return {read.function for node in later for read in problem.reads(node)}


def _gradient(crossing: Crossing, switch: Expr, at: np.ndarray) -> np.ndarray:
    problem = crossing.problem
    slopes = (differentiate(switch, x) if x in crossing.normal else sympy.S.Zero for x in problem.coordinates)
    return np.stack([TrialFunctions(problem).on(slope, _points(problem, at)) for slope in slopes], axis=-1)


def _points(problem: ScalarProblem, at: np.ndarray) -> Points:
    return Points(at, np.zeros((len(at), problem.domain.space)), np.ones(len(at)))


def _zeros(crossing: Crossing, switch: Expr, seeds: Points) -> np.ndarray:
    """The places inside the domain to which Newton's method takes the seeds, and at which the switch changes sign."""
    problem, domain, sampler = crossing.problem, crossing.problem.domain, TrialFunctions(crossing.problem)
    # A node may lie on a second surface by symmetry, and no condition is claimed where two cross.
    at = seeds.at + JITTER * (domain.upper - domain.lower) * np.random.default_rng(0).uniform(1, 2, seeds.at.shape)
    with np.errstate(all="ignore"):
        for _ in range(NEWTON_STEPS):
            gradient = _gradient(crossing, switch, at)
            length = np.linalg.norm(gradient, axis=1, keepdims=True)
            at = at - sampler.on(switch, _points(problem, at))[:, None] * gradient / length**2
        step = NEAR * _extent(crossing) * gradient / length
        ahead, behind = (sampler.on(switch, _points(problem, at + way * step)) for way in (1, -1))
    at, step = at[(ahead > 0) & (behind < 0)], step[(ahead > 0) & (behind < 0)]
    within = [domain.contains(Whole(), at + way * 1e4 * step, NEAR) for way in (1, -1)]
    return np.unique(at[within[0] & within[1]], axis=0)


def _extent(crossing: Crossing) -> float:
    """The largest value of a coordinate that runs across the surface."""
    domain, axes = crossing.problem.domain, list(map(crossing.problem.coordinates.index, crossing.normal))
    return float(np.abs([domain.lower[axes], domain.upper[axes]]).max(initial=0))


def _size(expression: Expr, known: Mapping[Expr, Expr]) -> Expr:
    """What the rounding errors of an expression are proportional to."""
    if isinstance(expression, sympy.Add | sympy.Mul | sympy.Tuple):
        return expression.func(*(_size(part, known) for part in expression.args))
    return known.get(expression, Abs(expression))


class _Kinked:
    """Rows of residuals at points of a surface, as functions of the kinks' heights: the weak form, then conditions."""

    def __init__(
        self, crossing: Crossing, at: np.ndarray, equations: Sequence[Equation], conditions: Sequence[Equation]
    ) -> None:
        self.crossing, self.problem = crossing, crossing.problem
        self.points, domain = _points(self.problem, at), self.problem.domain
        self.extent = _extent(crossing)
        gradient = _gradient(crossing, crossing.level / SCALE, at)
        length = np.linalg.norm(gradient, axis=1)
        normals = dict(zip(self.problem.coordinates, gradient.T / length, strict=True))
        self.values = {part: normals[x] for x, part in crossing.normal.items()}
        self.values[SCALE] = 1 / np.linalg.norm(gradient * (domain.upper - domain.lower), axis=1)
        rows = [(e.label, value, np.ones(len(at), bool)) for e in equations for value in crossing.tested(e.residual)]
        self.weak = slice(len(rows))
        self.claimed = slice(len(rows), None)
        for condition in conditions:
            if condition.region and (holds := domain.contains(condition.region, at)).any():
                # Each condition reads the normal of its own region.
                own = {normal(axis): sympy.Dummy(real=True) for axis in range(domain.space)}
                self.values |= dict(zip(own.values(), domain.normals(condition.region, at).T, strict=True))
                rows.append((condition.label, crossing.limit(condition.residual.xreplace(own)), holds))
        self.labels = [label for label, _, _ in rows]
        self.residuals = sympy.Tuple(*(residual for _, residual, _ in rows))
        self.holds = np.array([holds for _, _, holds in rows]).reshape(len(rows), len(at))
        # A kink is a sum of height*s^power times a smooth function. Each of its derivatives is linear in the heights.
        read = [node for node in walk(self.residuals, closed=CARRIERS) if jet(node)[0] in crossing.kinks.values()]
        powers = ((jet(n)[0], k) for n in read for k in range(crossing.lowest_power, len(jet(n)[1]) + 1))
        self.powers = list(dict.fromkeys(powers))
        self.bases = {node: sympy.Tuple(*(self._basis(node, *power) for power in self.powers)) for node in read}
        self.bounds = {node: sympy.Dummy(real=True) for node in read}
        self.sizes = _size(self.residuals, self.bounds)

    def _basis(self, node: Expr, kink: Expr, power: int) -> Expr:
        own, along = jet(node)
        if own != kink or power > len(along):
            return sympy.S.Zero
        return functools.reduce(differentiate, along, self.crossing.level**power * kink)

    def gaps(self) -> Iterator[tuple[str, list[float]]]:
        """For each row, its relative residuals at the points where all rows of the other kind were met."""
        names = [f.name for f in (*self.crossing.kinks, *self.crossing.kinks.values())]
        nudge = NEAR * self.extent / (self.problem.domain.upper - self.problem.domain.lower).min()
        for seed, size in enumerate(SIZES if self.labels else ()):
            sampler = TrialFunctions(self.problem, seed, dict.fromkeys(names, size), spread=0.5, nudge=nudge)
            start = np.random.default_rng(seed).uniform(0.2, 1, (len(self.powers), len(self.points.at)))
            for met, judged in ((self.claimed, self.weak), (self.weak, self.claimed)):
                # Where no condition is claimed, the functions are taken to be smooth.
                gaps = self._fitted(sampler, start * self.holds[self.claimed].any(axis=0), met)
                counted = self.holds & np.isfinite(gaps) & (gaps[met] <= SOLVED).all(axis=0)
                for label, row, own in zip(self.labels[judged], gaps[judged], counted[judged], strict=True):
                    yield label, row[own].tolist()

    def _fitted(self, sampler: TrialFunctions, start: np.ndarray, met: slice) -> np.ndarray:
        """The relative residuals, of shape (rows, points), once the heights are fitted to some of the rows."""
        count, shape = len(self.powers), self.holds.shape
        bases = {node: sampler.stacked(basis, self.points, self.values)[:, 0] for node, basis in self.bases.items()}
        heights, steps, best = start, 1j * STEP_SIZE * np.eye(max(count, 1), count)[..., None], np.inf
        with np.errstate(all="ignore"):
            for _ in range(NEWTON_STEPS):
                scale = abs(heights) + start
                kinks = {node: ((heights + steps * scale) * basis).sum(axis=1) for node, basis in bases.items()}
                values = sampler.stacked(self.residuals, self.points, {**self.values, **kinks, SHIFT: 0.0})
                known = {self.bounds[node]: (scale * abs(basis)).sum(axis=0) for node, basis in bases.items()}
                known |= {node: kink[0].real for node, kink in kinks.items()} | {SHIFT: APART * self.extent}
                sizes = sampler.stacked(self.sizes, self.points, self.values | known)
                ratios = np.where(self.holds[:, None] & (values != 0), values / sizes, 0)
                gaps = abs(ratios[:, 0].real).reshape(shape)
                worst = np.nan_to_num(gaps[met], posinf=0).max(initial=0)
                if not count or max(best, worst) <= SOLVED:
                    break
                best, finite = worst, np.nan_to_num(ratios[met], posinf=0, neginf=0)
                jacobian = np.broadcast_to(finite.imag / STEP_SIZE, (len(finite), count, shape[1]))
                inverse = np.linalg.pinv(jacobian.transpose(2, 0, 1), rcond=1e-12)
                heights = heights - scale * np.einsum("pkr,rp->kp", inverse, finite[:, 0].real)
        return gaps
