"""Where a term is integrated: some axes, and regions that pin some of those to a wall or to a value."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import sympy
from sympy import Add, Expr

from pinnc.derive.algebra import collected, summed
from pinnc.derive.walls import bodies, walls_under
from pinnc.diagnostics import PinncError, SourceSpan, error
from pinnc.formula import Formula
from pinnc.geometry import Both, Boundary, Box, Either, Except, Interface, Region, Slice, Where, Whole
from pinnc.model.bodies import lies_in, shape_of
from pinnc.model.formulas import from_formula
from pinnc.model.nodes import Along, Delta, Over, at, is_normal, normal, rebuilt
from pinnc.model.problem import ScalarProblem
from pinnc.model.regions import is_interior
from pinnc.model.shapes import is_straight


class Site(NamedTuple):
    """Only axes of space and time count. A region among `fixed` that is in the interior restricts the site."""

    axes: frozenset[int]
    fixed: tuple[Region, ...] = ()


@dataclass(frozen=True)
class Place:
    """The interior of some axes, or a part of its boundary: a wall in space, ends of single axes, or both.

    `base` is that wall, which is the domain's boundary or a seam between bodies; or else the body.
    """

    axes: frozenset[int]
    wall: bool = False
    ends: tuple[tuple[int, float], ...] = ()
    base: Region = field(default_factory=Whole)

    @property
    def on_boundary(self) -> bool:
        return self.wall or bool(self.ends)

    def covers(self, other: "Place") -> bool:
        """Whether the other place is this one, or lies on its rim."""
        rim = self.base == other.base or self.wall < other.wall
        return self.axes == other.axes and rim and set(self.ends) <= set(other.ends)


class Settled(NamedTuple):
    """A site as a part of a place: that on which `mask` and `patches` hold, cut by the slices inside it."""

    place: Place
    wall: Region
    patches: tuple[Region, ...]
    cuts: tuple[Slice, ...]

    @property
    def on_boundary(self) -> bool:
        return self.place.on_boundary and not self.cuts

    @property
    def mask(self) -> Region:
        return both(self.wall, *self.patches, Whole() if self.place.wall else self.place.base)

    def weighted(self, problem: ScalarProblem) -> tuple[Place, Region, Expr]:
        """For an integrand, patches and cuts are factors."""
        deltas = (Delta(problem.coordinates[cut.axis], exact(cut.value)) for cut in self.cuts)
        return self.place, self.wall, sympy.Mul(*deltas, *(indicator(problem, patch) for patch in self.patches))


def exact(number: float) -> Expr:
    return from_formula(float(number), ())


def extent(problem: ScalarProblem, axis: int) -> tuple[float, float]:
    return float(problem.domain.lower[axis]), float(problem.domain.upper[axis])


def both(*regions: Region) -> Region:
    """The common part, as the language spells it: each `where` comes last."""
    parts = list(dict.fromkeys(region for region in regions if region != Whole()))
    for patch in parts:
        if isinstance(patch, Where) and patch.region == Whole():
            return replace(patch, region=both(*(part for part in parts if part != patch)))
    return Both(tuple(parts)) if len(parts) > 1 else parts[0] if parts else Whole()


def restricted(region: Region | None) -> bool:
    """Whether a region is a patch: a proper part of the interior."""
    return region != Whole() and is_interior(region)


def indicator(problem: ScalarProblem, patch: Region) -> Expr:
    def condition(region: Region) -> sympy.Basic:
        match region:
            case Where(inner, formula):
                return condition(inner) & from_formula(formula, problem.coordinates)
            case Both(parts) | Either(parts):
                return (sympy.And if isinstance(region, Both) else sympy.Or)(*map(condition, parts))
            case Except(kept, removed) if is_interior(removed):
                return condition(kept) & ~condition(removed)
        return condition(region.kept) if isinstance(region, Except) else sympy.true

    return sympy.Piecewise((1, condition(patch)), (0, True))


def region_axes(problem: ScalarProblem, region: Region) -> frozenset[int]:
    """The axes of space and time that decide whether a point lies in a region."""
    match region:
        case Boundary() | Interface():
            return frozenset(range(problem.domain.space))
        case Slice(axis):
            return frozenset([axis])
        case Where(inner, formula):
            return region_axes(problem, inner) | set(_formula_axes(formula))
        case Both(parts) | Either(parts):
            return frozenset().union(*(region_axes(problem, part) for part in parts))
        case Except(kept, removed):
            return region_axes(problem, kept) | region_axes(problem, removed)
    return frozenset()


def _formula_axes(formula: Formula) -> Iterator[int]:
    if isinstance(formula, tuple):
        yield from formula[1:] if formula[0] == "coordinate" else itertools.chain(*map(_formula_axes, formula[1:]))


def _is_wall(problem: ScalarProblem, region: Region) -> bool:
    return bool(walls_under(problem, region))


def sites(problem: ScalarProblem, region: Region, axes: frozenset[int], span: SourceSpan) -> list[Site]:
    """A region as a union of sites."""
    walled = axes >= set(range(problem.domain.space)) and problem.domain.space > 0
    match region:
        case Whole():
            return [Site(axes)]
        case Where(inner, condition, text) if problem.domain.space in _formula_axes(condition) or not (
            walled and _is_wall(problem, region)
        ):
            patch = Where(Whole(), condition, text)
            return [Site(axes, (*site.fixed, patch)) for site in sites(problem, inner, axes, span)]
        case Where(Either(parts), _) if len(groups := _by_wall(problem, parts)) > 1:
            narrowed = (replace(region, region=group) for group in groups)
            return [site for part in narrowed if _is_wall(problem, part) for site in sites(problem, part, axes, span)]
        case Either(parts) if walled and len(groups := _by_wall(problem, parts)) > 1:
            return [site for group in groups for site in sites(problem, group, axes, span)]
        case Either(parts) if not is_interior(region) and not (walled and all(_is_wall(problem, p) for p in parts)):
            if len({problem.domain.dimension(part) for part in parts}) > 1:
                raise _unsupported(span)
            return [site for part in dict.fromkeys(parts) for site in sites(problem, part, axes, span)]
        case _ if isinstance(region, Slice) or is_interior(region) or (walled and _is_wall(problem, region)):
            return [Site(axes, (region,))]
        case Both(parts):
            choices = itertools.product(*(sites(problem, part, axes, span) for part in parts))
            found = (Site(axes, tuple(part for site in choice for part in site.fixed)) for choice in choices)
            return [site for site in found if not problem.domain.is_empty(both(*site.fixed))]
        case Interface():
            raise within_a_body(span)
    raise _unsupported(span)


def _by_wall(problem: ScalarProblem, parts: tuple[Region, ...]) -> list[Region]:
    """The parts of a union that are on the boundary, apart from the others; if there are bodies."""
    groups: dict[bool, list[Region]] = {}
    for part in parts if bodies(problem) else ():
        groups.setdefault(problem.domain.on_boundary(part), []).append(part)
    return [Either(tuple(group)) if group[1:] else group[0] for group in groups.values()]


def within_a_body(span: SourceSpan) -> PinncError:
    message = "no adjoint can be derived for a field on an interface that runs through its own shape"
    return error(message, span, "declare a field on each side, and tie the two by conditions on the interface")


def _unsupported(span: SourceSpan) -> PinncError:
    hint = "state it part by part: on a part of the boundary, on a slice, or at an instant"
    return error("nothing can be derived on this kind of region", span, hint)


def settled(problem: ScalarProblem, site: Site, span: SourceSpan, body: Region | None = None) -> list[Settled]:
    """One for each wall that the site meets. Off the walls it lies in the `body`, which by default is its own."""
    space, fixed = frozenset(range(problem.domain.space)), list(dict.fromkeys(site.fixed))
    patches = tuple(filter(is_interior, fixed))
    if Boundary() in fixed and problem.domain.is_empty(Boundary()):  # all of space is periodic
        return []
    spatial = [part for part in fixed if part not in patches and region_axes(problem, part) & space]
    wall = both(*spatial) if spatial and site.axes >= space and _is_wall(problem, both(*spatial)) else Whole()
    ends, cuts = [], []
    for part in (part for part in fixed if part not in patches and (wall == Whole() or part not in spatial)):
        if not isinstance(part, Slice) or (site.axes >= space and part in spatial and len(spatial) > 1):
            raise error(
                "the adjoint of a value at a point, or on an edge, is unbounded there",
                span,
                "use a mean over a small patch, as in `int(y where inside(disk(...)))`",
            )
        if problem.domain.on_pole(part):
            hint = f"use a mean over a thin core, as in `int(y where {problem.coordinates[part.axis]} < 0.1)`"
            raise error("the adjoint of a value on the axis is unbounded there", span, hint)
        if part.value in extent(problem, part.axis) and part.axis not in problem.domain.periodic:
            ends.append((part.axis, part.value))
        elif problem.domain.overlap(part, Boundary()):
            raise _unsupported(span)
        else:
            cuts.append(part)
    place, own = Place(site.axes, wall != Whole(), tuple(sorted(ends))), body_in(problem, site)
    if place.wall:  # there a body's indicator would be read on its very edge
        wall, patches = both(wall, own), tuple(patch for patch in patches if patch != own)
        places = [replace(place, base=base) for base in walls_under(problem, wall)]
    else:
        places = [replace(place, base=(base := own if body is None else body))]
        patches = tuple(patch for patch in patches if base == Whole() or not lies_in(problem.domain, base, patch))
    return [Settled(place, wall, patches, tuple(cuts)) for place in places]


def body_in(problem: ScalarProblem, site: Site) -> Region:
    """The body to which a site is confined, or the whole domain."""
    own = (part for part in site.fixed if part in bodies(problem))
    return next(own, Whole())


def without(problem: ScalarProblem, site: Site, axes: frozenset[int]) -> Site:
    """What is left of a site once some axes are integrated out."""
    return Site(site.axes - axes, tuple(part for part in site.fixed if not region_axes(problem, part) & axes))


def integrate(problem: ScalarProblem, integrand: Expr, site: Site, axes: frozenset[int], span: SourceSpan) -> Expr:
    """The integral over those axes of a site. The others stay free."""
    fixed = [part for part in site.fixed if region_axes(problem, part) & axes]
    space = set(range(problem.domain.space))
    slanted = not axes >= space and not all(is_straight(problem.domain, axis) for axis in axes & space)
    if slanted or any(not region_axes(problem, part) <= axes for part in fixed):
        hint = "let the function depend on all of space; on a box, naming the faces one by one serves too"
        raise error("this needs an integral over only some directions of a region", span, hint)
    body = body_in(problem, site) if sum(bool(region_axes(problem, part) & space) for part in fixed) == 1 else None
    patches = [indicator(problem, part) for part in fixed if is_interior(part) and part != body]
    fixed = [part for part in fixed if not is_interior(part) or part == body]
    variables = [problem.coordinates[axis] for axis in sorted(axes)]
    integrand, total = sympy.Mul(integrand, *patches), []
    for key, rest in collected(integrand, lambda node: _loads(node, variables)).items():
        if key == 1:
            total.append(_regular(problem, rest, fixed, axes))
        elif isinstance(key, Delta):
            axis = problem.coordinates.index(key.coordinate)
            own = (indicator(problem, part) for part in fixed if part == body)
            there = at(sympy.Mul(rest, *own), {key.coordinate: key.position})
            left = Site(site.axes, tuple(part for part in fixed if part != body))
            total.append(integrate(problem, there, left, axes - {axis}, span))
        else:
            raise error("a Dirac term here is multiplied by another", span, "keep point loads and point values apart")
    return Add(*total)


def _loads(expression: Expr, variables: list[sympy.Symbol]) -> bool:
    return any(
        delta.coordinate in variables and delta.coordinate in expression.free_symbols
        for delta in expression.atoms(Delta)
    )


def _regular(problem: ScalarProblem, integrand: Expr, fixed: list[Region], axes: frozenset[int]) -> Expr:
    domain, space = problem.domain, frozenset(range(problem.domain.space))
    if len(axes) == domain.axes - len(domain.ranges) and domain.dimension(both(*fixed)) > 0:
        return problem.over(integrand, both(*fixed))
    walls = [
        part for part in fixed if axes >= space and region_axes(problem, part) <= space and _is_wall(problem, part)
    ]
    shapes = [shape_of(part) for part in bodies(problem) if part in fixed]
    box = next((shape for shape in shapes if isinstance(shape, Box)), None)
    if walls or (shapes and not box) or not all(is_straight(domain, axis) for axis in axes & space):
        wall, others = both(*(part for part in fixed if region_axes(problem, part) & space)), axes - space
        inner = _over_wall(problem, integrand, wall) if walls else Over(integrand, wall, problem.space)
        return _regular(problem, inner, [part for part in fixed if not region_axes(problem, part) & space], others)
    values = {part.axis: exact(part.value) for part in fixed if isinstance(part, Slice)}
    integrand = at(integrand, {problem.coordinates[axis]: value for axis, value in values.items()})
    for axis in sorted(axes - values.keys()):
        lower, upper = extent(problem, axis)
        if box and axis in space:
            lower, upper = max(lower, box.lower[axis]), min(upper, box.upper[axis])
        integrand = _along(integrand, problem.coordinates[axis], exact(lower), exact(upper))
    return integrand


def _over_wall(problem: ScalarProblem, integrand: Expr, wall: Region) -> Expr:
    """Face by face where the wall is made of whole faces of a box, since the language can spell that."""
    domain, space = problem.domain, frozenset(range(problem.domain.space))
    if not domain.on_boundary(wall):
        return Over(integrand, wall, problem.space) if len(space) > 1 else _at_seams(problem, integrand, wall)
    faces, total = [face for face in domain.faces() if domain.overlap(face.region, wall)], []
    for face in faces:
        cut = face.region
        whole = isinstance(cut, Slice) and not domain.overlap(Except(cut, wall), cut)
        if not (whole and isinstance(cut, Slice) and face.normal and all(is_straight(domain, axis) for axis in space)):
            return Over(integrand, wall, problem.space)
        there = {normal(axis): exact(part) for axis, part in enumerate(face.normal)}
        there[problem.coordinates[cut.axis]] = exact(cut.value)
        total.append(_regular(problem, at(integrand, there), [], space - {cut.axis}))
    return Add(*total)


def _at_seams(problem: ScalarProblem, integrand: Expr, wall: Region) -> Expr:
    """In one dimension, the sum over the points of a wall."""
    points = problem.domain.quadrature(wall, 1)
    places = sorted(set(zip(points.at[:, 0].tolist(), points.normal[:, 0].tolist(), strict=True)))
    return Add(*(at(integrand, {problem.space[0]: exact(x), normal(0): exact(way)}) for x, way in places))


def _along(integrand: Expr, x: sympy.Symbol, lower: Expr, upper: Expr) -> Expr:
    """The integral along one axis, with what does not depend on it in front."""
    parts = []
    for term in Add.make_args(integrand):
        inside = [
            factor for factor in sympy.Mul.make_args(term) if any(s == x or is_normal(s) for s in factor.free_symbols)
        ]
        parts.append((sympy.Mul(*(f for f in sympy.Mul.make_args(term) if f not in inside)), sympy.Mul(*inside)))
    inners = summed(parts).items()
    return Add(
        *(
            outer * (Along(inner, x, lower, upper) if x in inner.free_symbols else inner * (upper - lower))
            for outer, inner in inners
        )
    )


def sifted(problem: ScalarProblem, expression: Expr, span: SourceSpan) -> Expr:
    """The expression with each integral of a `Delta` over a whole axis replaced by the value that it picks."""

    def visit(node: sympy.Basic) -> sympy.Basic:
        if not node.has(Delta):
            return node
        node = rebuilt(node, visit)
        if isinstance(node, Over):
            axes = frozenset(map(problem.coordinates.index, node.variables))
            parts = sites(problem, node.region, axes, span)
            return Add(*(integrate(problem, node.integrand, site, axes, span) for site in parts))
        if isinstance(node, Along) and node.variable in problem.coordinates:
            axis = problem.coordinates.index(node.variable)
            if (node.lower, node.upper) == tuple(map(exact, extent(problem, axis))):
                return integrate(problem, node.integrand, Site(frozenset([axis])), frozenset([axis]), span)
        return node

    return visit(expression)
