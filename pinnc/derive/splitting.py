"""The last step of deriving: one function and one equation for each material, so that all that is trained is smooth."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr

from pinnc.derive.calculus import ELSEWHERE, jet, variation
from pinnc.derive.levels import is_spatial
from pinnc.derive.materials import SWITCHES, decided, resolved, share
from pinnc.derive.sites import region_axes
from pinnc.geometry import Boundary, Region, Where, Whole
from pinnc.geometry.transforms import within
from pinnc.model.formulas import to_formula
from pinnc.model.inside import cases, fills, on_the_spot, revealed
from pinnc.model.materials import Contact, Material, Materials
from pinnc.model.nodes import NUDGE, Along, At, Inside, Over, differentiate, sign, substitute, switches, walk
from pinnc.model.pieces import applied, in_pieces, joined, pieces_of
from pinnc.model.problem import Equation, Measured, ScalarObjective, ScalarProblem
from pinnc.model.regions import is_interior
from pinnc.spec import VARIATION


def split(problem: ScalarProblem) -> ScalarProblem:
    """Each function that spans several materials becomes a definition, in terms of its pieces."""
    if problem.materials is None:
        return problem
    splitter = _Splitter(problem, problem.materials)
    divided = in_pieces(problem, splitter.pieces)
    guessed = {one.name: one.whole or one.name for one in divided.functions}
    guesses = {name: guess for name, guess in problem.guesses.items() if name not in splitter.pieces}
    return replace(
        divided,
        equations=tuple(part for one in problem.equations for part in splitter.equations(one)),
        objectives=tuple(part for one in problem.objectives for part in splitter.objectives(one)),
        curvature=tuple(part for one in problem.curvature for part in splitter.objectives(one)),
        observations=tuple(part for one in problem.observations for part in splitter.observations(one)),
        guesses=guesses | {name: problem.guesses[whole] for name, whole in guessed.items() if whole in problem.guesses},
        primal=None,
        unsplit=problem,
    )


class _Share(NamedTuple):
    """What some expressions are on a part of their region."""

    suffix: str
    expressions: sympy.Tuple
    region: Region | None


class _Splitter:
    def __init__(self, problem: ScalarProblem, materials: Materials) -> None:
        self.problem, self.materials = problem, materials
        self.pieces = pieces_of(materials)
        # By the whole function, or its variation: its definition, and its piece in each material.
        self.joined: dict[Expr, Expr] = {}
        self.own: dict[Material, dict[Expr, Expr]] = {material: {} for material in materials.all}
        for function in (one for one in problem.functions if one.name in self.pieces):
            pieces = self.pieces[function.name]
            for whole, prefix in ((function.applied, ""), (variation(function.applied), VARIATION)):
                self.joined[whole] = joined(problem, pieces, whole, prefix)
                for material, piece in zip(materials.homes[function.name], pieces, strict=True):
                    self.own[material][whole] = applied(piece, whole, prefix)

    def equations(self, equation: Equation) -> Iterator[Equation]:
        for suffix, (lhs, rhs), region in self._shares(sympy.Tuple(equation.lhs, equation.rhs), equation.region):
            if lhs != rhs or not suffix:
                yield replace(equation, label=equation.label + suffix, lhs=lhs, rhs=rhs, region=region, singular=None)

    def objectives(self, objective: ScalarObjective) -> Iterator[ScalarObjective]:
        for suffix, (integrand,), region in self._shares(sympy.Tuple(objective.integrand), objective.region):
            if integrand != 0:
                yield replace(objective, label=objective.label + suffix, integrand=integrand, region=region)

    def observations(self, data: Measured) -> Iterator[Measured]:
        """Each measurement goes to the first material that holds its point."""
        expressions, left = sympy.Tuple(data.expression), np.ones(len(data.points), bool)
        if self._varies(expressions):
            for material in self.materials.all:
                rows = left & self.problem.domain.contains(material.region, data.points)
                if rows.any() and not expressions.has(*(self.joined.keys() - self.own[material].keys())):
                    yield _rows(data, rows, material.named(data.label), self._within(expressions, material)[0])
                    left &= ~rows
        if left.any():
            yield _rows(data, left, data.label, substitute(data.expression, self.joined))

    def _shares(self, expressions: sympy.Tuple, region: Region | None) -> list[_Share]:
        problem, domain = self.problem, self.problem.domain
        if (contact := self.materials.by_region.get(region)) and expressions.has(NUDGE):
            return [_Share("", self._across(expressions, contact), Contact.between(contact.behind, contact.ahead))]
        if region is None or not self._varies(expressions):
            return [_Share("", substitute(expressions, self.joined), region)]
        if is_interior(region):
            found = list(self._inner(expressions, region))
        elif region_axes(problem, region).isdisjoint(range(domain.space)) or self._is_wall(region):
            parts = ((one, Where(region, within(one.shape))) for one in self.materials.all)
            found = [
                _Share(material.named(""), self._within(expressions, material), part)
                for material, part in parts
                if fills(domain, part, region)
            ]
        else:
            found = list(self._thin(expressions, region))
        return found if found[1:] else [_Share("", found[0].expressions, region)]

    def _thin(self, expressions: sympy.Tuple, region: Region) -> Iterator[_Share]:
        """On a region that may lie in a border, where two materials would both claim it, the first one gets it."""
        problem, shapes = self.problem, self.materials.shapes
        tests = {one: Inside(shape, *problem.space) for one, shape in shapes.items() if not isinstance(one, sign)}
        shown = on_the_spot(revealed(problem, expressions, *SWITCHES), problem.space, tests)
        for number, (part, own) in enumerate(cases(problem, substitute(shown, self.joined), region), 1):
            yield _Share(f"[part {number}]", own, part)

    def _is_wall(self, region: Region) -> bool:
        domain = self.problem.domain
        return domain.on_boundary(region) and fills(domain, region, Boundary())

    def _inner(self, expressions: sympy.Tuple, region: Region) -> Iterator[_Share]:
        """A cost may hold conditions of its own, and so may the region of its integral."""
        problem = self.problem
        for material in self.materials.all:
            part: Region = Where(region, within(material.shape))
            if region in self._divided:
                if (condition := share(problem, region, material)) == sympy.false:
                    continue
                timed = condition != sympy.true
                part = Where(material.region, to_formula(condition, problem.coordinates)) if timed else material.region
            elif not fills(problem.domain, part, region):
                continue
            known = expressions in self._settled
            own = resolved(problem, expressions, material) if known else expressions
            yield _Share(material.named(""), self._within(own, material), part)

    @functools.cached_property
    def _divided(self) -> set[Region | None]:
        """The regions whose borders in space are those of materials."""
        return {Whole(), *(one.region for one in self.problem.equations), *(f.region for f in self.problem.functions)}

    @functools.cached_property
    def _settled(self) -> set[sympy.Tuple]:
        """The interior equations, none of whose conditions on space changes within a material."""
        return {sympy.Tuple(one.lhs, one.rhs) for one in self.problem.equations if is_interior(one.region)}

    def _local(self, expressions: sympy.Basic) -> Iterator[Expr]:
        """The values and derivatives of split functions at the point of space itself, at any time."""
        space = set(self.problem.space)
        for node in walk(expressions, closed=(*ELSEWHERE, sympy.Derivative)):
            if isinstance(node, Along) and node.variable not in space:
                yield from self._local(node.integrand)
            elif not (isinstance(node, Over | Along) or (isinstance(node, At) and space & node.place.keys())):
                body = node.body if isinstance(node, At) else node
                yield from [node] if jet(body)[0] in self.joined else ()

    def _varies(self, expressions: sympy.Tuple) -> bool:
        """Whether they are not the same in every material."""
        problem, written = self.problem, self.problem.written_out(expressions)
        if expressions in self._settled and any(is_spatial(problem, switch) for switch in switches(written)):
            return True
        nodes = walk(written, closed=ELSEWHERE)
        return any(
            node in self.materials.shapes
            or node in self.joined
            or (isinstance(node, At | Along) and node.has(*self.joined) and node.free_symbols & set(problem.space))
            for node in nodes
        )

    def _within(self, expressions: sympy.Tuple, material: Material) -> sympy.Tuple:
        problem = self.problem
        values = {node: substitute(node, self.own[material]) for node in self._local(expressions)}
        places = {node: node for node in expressions.atoms(At)}
        shown = decided(problem, revealed(problem, expressions, *SWITCHES), material.truths)
        return substitute(on_the_spot(shown, problem.space, places | values), self.joined)

    def _across(self, expressions: sympy.Tuple, contact: Contact) -> sympy.Tuple:
        """A read that was a nudge away is one of that side's own piece."""
        problem, values = self.problem, {}
        for node in expressions.atoms(At):
            if steps := [differentiate(place, NUDGE) for place in node.place.values() if place.has(NUDGE)]:
                side = contact.ahead if steps[0].as_coeff_Mul()[0] > 0 else contact.behind
                values[node] = self._within(sympy.Tuple(substitute(node, {NUDGE: sympy.S.Zero})), side)[0]
        plain = substitute(expressions.xreplace(values), {NUDGE: sympy.S.Zero})
        return self._within(resolved(problem, plain, contact.behind), contact.behind)


def _rows(data: Measured, rows: np.ndarray, label: str, expression: Expr) -> Measured:
    noise = None if data.noise is None else data.noise[rows]
    return replace(
        data, label=label, expression=expression, points=data.points[rows], values=data.values[rows], noise=noise
    )
