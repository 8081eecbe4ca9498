"""Finds the materials of a problem, from the conditions on space in its interior equations."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr
from sympy.logic.boolalg import BooleanFunction

from pinnc.derive.calculus import CARRIERS, ELSEWHERE, jet
from pinnc.derive.levels import is_spatial, shape_of, zero_set
from pinnc.derive.sites import extent, indicator
from pinnc.diagnostics import SourceSpan, error
from pinnc.formula import evaluate
from pinnc.geometry import Difference, Domain, Interface, Intersection, Region, Shape, Slice, Union, Where, Whole
from pinnc.geometry.faults import cut_fault
from pinnc.geometry.regions import shapes_of
from pinnc.geometry.shapes import inside
from pinnc.geometry.transforms import within
from pinnc.model.formulas import to_formula
from pinnc.model.inside import fills, may_meet, on_the_spot, reaches_boundary, revealed
from pinnc.model.materials import Contact, Material, Materials
from pinnc.model.nodes import Flux, Inside, Over, sign, switches, unfold_fluxes, walk
from pinnc.model.problem import Equation, Function, ScalarProblem
from pinnc.model.regions import is_interior

MOST_MATERIALS = 32
SWITCHES = (sympy.Rel, Inside, sign)


def materials(problem: ScalarProblem) -> Materials | None:
    """None if one smooth function will do for each field, or if there would be too many."""
    equations = [one for one in problem.equations if is_interior(one.region)]
    if not problem.space or not (cause := next((one for one in equations if _needs_pieces(problem, one)), None)):
        return None
    regions = [*(one.region for one in problem.functions), *(one.region for one in equations)]
    stated = [indicator(problem, region) for region in dict.fromkeys(regions) if region and is_interior(region)]
    stated += [problem.written_out(side) for one in equations for side in (one.lhs, one.rhs)]
    if len(conditions := dict.fromkeys(_conditions(problem, sympy.Tuple(*stated)))) > 2 * MOST_MATERIALS:
        return None
    shaped = functools.cache(functools.partial(shape_of, problem))
    if fault := next(filter(None, (_fault(problem, shaped(one)) for one in conditions)), None):
        if any(_needs_pieces(replace(problem, prefers_pieces=False), one) for one in equations):
            raise error(fault[0], cause.span, "give the material as a shape, and ask for it with `inside`")
        return None
    parts = list(itertools.islice(_parts(problem, sympy.Tuple(*stated), _Part(), shaped), MOST_MATERIALS + 1))
    if len(parts) > MOST_MATERIALS:
        return None
    every = [part.material(problem.domain, number) for number, part in enumerate(parts, 1)]
    _require_periodic(problem, every, cause.span)
    dividing = {condition: shape for one in every for condition in one.truths if (shape := shaped(condition))}
    homes = {one.name: _home(problem, one, every) for one in _divisible(problem, equations)}
    split = {name: home for name, home in homes.items() if home[1:]}
    return Materials(every, _contacts(problem.domain, every, dividing) if split else (), dividing, split)


def resolved(problem: ScalarProblem, expression: sympy.Basic, material: Material) -> Expr:
    """A part of an interior equation, within one material."""
    return with_switches(problem, expression, lambda node: value_in(problem, node, material))


def with_switches(problem: ScalarProblem, expression: sympy.Basic, value: Callable[[sympy.Basic], sympy.Basic]) -> Expr:
    """With a value for each comparison, shape and sign that only the point in space decides."""
    shown = revealed(problem, expression, *SWITCHES)
    nodes = (node for node in walk(shown, closed=(Over,)) if isinstance(node, SWITCHES) and is_spatial(problem, node))
    return on_the_spot(shown, problem.space, {node: value(node) for node in nodes})


def value_in(problem: ScalarProblem, switch: sympy.Basic, material: Material) -> sympy.Basic:
    formula = to_formula(problem.written_out(switch).xreplace(problem.parameters), problem.coordinates)
    with np.errstate(all="ignore"):
        value = evaluate(formula, np.array(material.point), {})
    return sympy.Integer(int(np.nan_to_num(value))) if isinstance(switch, sign) else sympy.S(bool(value))


def decided(problem: ScalarProblem, expression: sympy.Basic, truths: Mapping[sympy.Basic, bool]) -> sympy.Basic:
    """With values for some of its `_conditions`. A sign is true where it is positive."""
    values = {c: sympy.S(2 * truth - 1 if isinstance(c, sign) else truth) for c, truth in truths.items()}
    for node in expression.atoms(sympy.And, sympy.Or):
        own = [part for part in node.args if is_spatial(problem, part)]
        if own and len(own) < len(node.args) and (value := values.get(node.func(*own))) is not None:
            values[node] = node.func(value, *(part.xreplace(values) for part in node.args if part not in own))
    return on_the_spot(expression, problem.space, values)


def share(problem: ScalarProblem, region: Region, material: Material) -> sympy.Basic:
    """The condition under which an interior region holds a material: true, false, or one that changes in time."""
    found = resolved(problem, indicator(problem, region), material)
    return found.args[0].cond if isinstance(found, sympy.Piecewise) else sympy.S(bool(found))


def order_in_space(problem: ScalarProblem, expression: Expr, function: str) -> int:
    """Of the highest derivative of a function at the point itself."""
    jets = map(jet, walk(unfold_fluxes(expression), closed=CARRIERS))
    own = (along for body, along in jets if along and body.name == function)
    return max((sum(x in problem.space for x in along) for along in own), default=0)


def _needs_pieces(problem: ScalarProblem, equation: Equation) -> bool:
    """For a term that lives on a body, for a flux that jumps within one, and for a jump along a curve or a slant.

    One network can do without pieces at a sphere or a straight line, and at any formula that it does not differentiate.
    """
    assert equation.region
    written = problem.written_out(sympy.Tuple(equation.lhs, equation.rhs))
    here = list(walk(written, closed=ELSEWHERE))
    fields = [one for one in problem.functions if one.applied in here and one.role != "control"]
    jumps = [switch for switch in switches(written) if is_spatial(problem, switch)]
    if jumps and any(one.region != equation.region and any(shapes_of((one.region,))) for one in fields):
        return True
    fluxes = {switch for node in here if isinstance(node, Flux) for switch in switches(node)}
    if equation.region != Whole() and fluxes & set(jumps):
        return True
    if any(one.region != equation.region for one in fields if order_in_space(problem, written, one.name)):
        jumps += [switch for switch in switches(indicator(problem, equation.region)) if is_spatial(problem, switch)]
    curved = [switch for switch in jumps if len(switch.free_symbols & set(problem.space)) > 1]
    if any(isinstance(switch, Inside) for switch in jumps):
        return True
    if len(problem.space) > 3 or problem.prefers_pieces:
        return len(problem.space) <= 3 and bool(curved)
    return any(switch in fluxes and zero_set(problem, switch.xreplace(problem.parameters)) is None for switch in curved)


def _fault(problem: ScalarProblem, shape: Shape | None) -> tuple[str, str] | None:
    """A material that facets miss would vanish in silence."""
    assert problem.domain.shape
    return cut_fault(shape, problem.domain.shape, must_show=True) if shape else None


def _conditions(problem: ScalarProblem, node: sympy.Basic) -> Iterator[sympy.Basic]:
    """The largest ones that only the point in space decides, outermost first. `a or b` makes one material, not two."""
    kinds = (sympy.Piecewise, BooleanFunction, *SWITCHES)
    for one in (one for one in walk(node, closed=(*ELSEWHERE, *kinds)) if isinstance(one, kinds)):
        if isinstance(one, sympy.Piecewise):
            yield from _conditions(problem, sympy.Tuple(*(case[part] for part in (1, 0) for case in one.args)))
        elif is_spatial(problem, one):
            yield one
        elif isinstance(one, sympy.And | sympy.Or) and (own := [x for x in one.args if is_spatial(problem, x)]):
            yield one.func(*own)
        else:
            yield from _conditions(problem, sympy.Tuple(*one.args))


class _Part(NamedTuple):
    """What lies in all the `kept` shapes and in none of the `removed`, with the conditions that those stand for."""

    kept: tuple[Shape, ...] = ()
    removed: tuple[Shape, ...] = ()
    truths: tuple[tuple[sympy.Basic, bool], ...] = ()

    def shape(self, domain: Domain) -> Shape:
        """Closed, it holds no point of the boundary that only a shape outside the domain touches."""
        assert domain.shape
        clear = any(not reaches_boundary(domain, shape) for shape in self.kept)
        kept = self.kept if clear else (domain.shape, *self.kept)
        whole = Intersection(kept) if kept[1:] else kept[0]
        removed = tuple(shape for shape in self.removed if may_meet(shape, whole))
        return Difference(whole, Union(removed) if removed[1:] else removed[0]) if removed else whole

    def exists(self, domain: Domain) -> bool:
        near = all(may_meet(shape, self.kept[-1]) for shape in self.kept[:-1])
        return near and fills(domain, Where(Whole(), within(self.shape(domain))), Whole())

    def material(self, domain: Domain, number: int) -> Material:
        shape = self.shape(domain)
        at = domain.sample(Where(Whole(), within(shape)), 8, np.random.default_rng(0)).at
        point = at[inside(shape, at[:, : domain.space]).argmax()]
        return Material(number, shape, dict(self.truths), tuple(point.tolist()))


def _parts(
    problem: ScalarProblem, stated: sympy.Basic, part: _Part, shaped: Callable[[sympy.Basic], Shape | None]
) -> Iterator[_Part]:
    """A part is cut by the first condition that still matters in it. What meets none comes last."""
    domain = problem.domain
    while (condition := next(_conditions(problem, stated), None)) is not None:
        met = False
        if shape := shaped(condition):
            inner = _Part((*part.kept, shape), part.removed, (*part.truths, (condition, True)))
            outer = part._replace(removed=(*part.removed, shape))
            met = inner.exists(domain)
            if met and outer.exists(domain):
                yield from _parts(problem, decided(problem, stated, {condition: True}), inner, shaped)
                part, met = outer, False
        part = part._replace(truths=(*part.truths, (condition, met)))
        stated = decided(problem, stated, {condition: met})
    yield part


def _contacts(domain: Domain, every: Sequence[Material], shapes: Mapping[sympy.Basic, Shape]) -> list[Contact]:
    """The first shape that tells two materials apart holds the earlier one."""
    pairs = [
        (behind, ahead)
        for behind, ahead in itertools.combinations(every, 2)
        if may_meet(behind.shape, ahead.shape)
        and domain.dimension(Contact.between(behind, ahead)) == domain.dimension(Whole()) - 1
    ]
    apart = [[c for c, met in behind.truths.items() if ahead.truths.get(c, met) != met] for behind, ahead in pairs]
    contacts = []
    for (behind, ahead), (first, *_) in zip(pairs, apart, strict=True):
        alone = all(first in one.truths for one in every) and sum(first in conditions for conditions in apart) == 1
        region = Interface(shapes[first]) if alone else Contact.between(behind, ahead)
        contacts.append(Contact(behind, ahead, region, first))
    return contacts


def _divisible(problem: ScalarProblem, equations: Sequence[Equation]) -> list[Function]:
    """A function that only data or a cost determine stays in one piece, since no equation would tie its pieces."""
    spread = [
        one for one in problem.functions if set(problem.space) <= set(one.applied.args) and is_interior(one.region)
    ]
    if not (problem.observations or problem.cost) or len(equations) >= len(spread):
        return spread
    residuals = sympy.Tuple(*(one.residual for one in equations))
    return [one for one in spread if one.role != "control" and order_in_space(problem, residuals, one.name)]


def _home(problem: ScalarProblem, function: Function, every: Sequence[Material]) -> list[Material]:
    return [material for material in every if share(problem, function.region, material) != sympy.false]


def _require_periodic(problem: ScalarProblem, every: Sequence[Material], span: SourceSpan) -> None:
    domain = problem.domain
    for axis in (axis for axis in domain.periodic if axis < domain.space):
        lower, upper = extent(problem, axis)
        first = domain.sample(Slice(axis, lower), 512, np.random.default_rng(0)).at
        last = np.where(np.arange(domain.axes) == axis, upper, first)
        if any((domain.contains(one.region, first) != domain.contains(one.region, last)).any() for one in every):
            hint = f"shift the interval of `{problem.coordinates[axis]}`, so that both of its ends lie in one material"
            raise error("this jumps at the periodic seam", span, hint)
