"""The cells of a place: the parts on which one set of terms and conditions acts."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import sympy
from sympy import Expr

from pinnc.derive.algebra import collected, expanded, shortest
from pinnc.derive.calculus import derivative, is_data, replaced_here
from pinnc.derive.sampling import TrialFunctions, nodes
from pinnc.derive.sites import Place, Site, both, exact, indicator
from pinnc.derive.traces import Form, LocalFrame
from pinnc.derive.walls import faces, opposed, turned
from pinnc.geometry import Ball, Boundary, Either, Except, Focus, Interface, Points, Region, Slice, Where, Whole
from pinnc.geometry.points import picked
from pinnc.geometry.transforms import within
from pinnc.model.bodies import lies_in
from pinnc.model.functions import STAIRS
from pinnc.model.nodes import Clip, Maximum, Minimum, Table, normal
from pinnc.model.problem import ScalarProblem
from pinnc.model.regions import has_normal

Key = TypeVar("Key")

JITTER = 1e-4  # a value is zero if it is negligible beside the terms that it has this far away
NEGLIGIBLE = 1e-9
CASES = (
    sympy.Piecewise,
    sympy.sign,
    *STAIRS,
    sympy.Abs,
    Minimum,
    Maximum,
    Clip,
    Table,
)  # nodes may miss one of their cases


class PlacePartition:
    """Nodes on a place, with some in every overlap of the masks. A cell is a set of those nodes."""

    def __init__(
        self, problem: ScalarProblem, place: Place, masks: Sequence[Region], patches: Sequence[Region]
    ) -> None:
        self.problem, self.place, self.patches, self.sampler = problem, place, patches, TrialFunctions(problem)
        self.base = place.base
        self.ends = tuple(Slice(axis, value) for axis, value in place.ends)
        self.masks = [mask for mask in dict.fromkeys(masks) if mask != Whole()]
        own = faces(problem, self.base) if place.wall else ()
        self.curved = {face.region: face.ball for face in own if face.normal is None}
        self.flats = {face.region: face.normal for face in own if face.normal and np.count_nonzero(face.normal) == 1}
        self.nodes = nodes(problem, both(self.base, *self.ends), [Focus(mask, 0.0) for mask in self.masks])
        self.backward = {mask: opposed(problem, mask, self.nodes) for mask in self.masks}
        self.names = {mask: self._name(mask) for mask in self.masks} | {Whole(): Whole()}
        named = {self.names[mask]: mask for mask in self.masks} | {
            one: one for one in (self.base, *self.curved, *self.flats)
        }
        self.members = {name: problem.domain.contains(region, self.nodes.at) for name, region in named.items()}
        self.members[Whole()] = np.ones(len(self.nodes.at), bool)

    def _name(self, mask: Region) -> Region:
        """The part of the base in a mask, with the normal of the base."""
        domain, base = self.problem.domain, self.base
        if isinstance(mask, Interface):  # a body's outline, which the language has no word for
            mask = Where(Whole(), within(mask.shape), mask.text)
        elif base == Whole() or (domain.on_boundary(mask) if base == Boundary() else self._is_part(mask)):
            return mask
        return base if base != Boundary() and lies_in(domain, base, mask) else both(base, mask)

    def _is_part(self, mask: Region) -> bool:
        facing = has_normal(self.problem.domain, mask) and not self.backward[mask].any()
        return facing and lies_in(self.problem.domain, mask, self.base)

    def cells(self) -> list["PlaceCell"]:
        inside = [self.members[name] for name in (*self.names.values(), *self.curved)]
        signatures = np.array([*inside, *self.backward.values()]).T
        normals = tuple(map(normal, range(self.problem.domain.space))) if self.place.wall else ()
        chosen = ((signatures == signature).all(axis=1) for signature in np.unique(signatures, axis=0)[::-1])
        return [self.cell(selected, normals) for selected in chosen]

    def cell(self, selected: np.ndarray, normals: tuple[Expr, ...]) -> "PlaceCell":
        points = picked(self.nodes, selected)
        balls = [ball for face, ball in self.curved.items() if self.members[face][selected].all()]
        ball, bend = next(iter(balls), None), None if balls else sympy.S.Zero
        if ball:
            outward = (points.at[0, : len(normals)] - ball.centre) @ points.normal[0] > 0
            bend = (1 if outward else -1) / exact(ball.radius)
        frame = LocalFrame(self.problem.coordinates, tuple(end.axis for end in self.ends), normals, bend)
        return PlaceCell(self, selected, points, self.spelled(selected), frame, ball)

    def region(self, cells: Sequence["PlaceCell"]) -> Region:
        return both(self.spelled(np.any([cell.selected for cell in cells], axis=0)), *self.ends)

    def spelled(self, selected: np.ndarray) -> Region:
        """A short name for a union of cells, from the user's own regions where they serve."""
        if selected.all():
            return self.base
        if union := self._union(selected, selected):
            return union
        larger = [name for name, inside in self.members.items() if inside[selected].all() and name != Whole()]
        kept, inside = [self.base], self.members[Whole()]
        for name in sorted(larger, key=lambda name: self.members[name].sum()):
            if (inside & ~self.members[name]).any():
                kept, inside = [*(part for part in kept if part != self.base), name], inside & self.members[name]
        if (inside == selected).all():
            return both(*kept)
        if removed := self._union(inside & ~selected, ~selected):
            return Except(both(*kept), removed)
        half = next(inside for inside in self.members.values() if 0 < inside[selected].sum() < selected.sum())
        return Either((self.spelled(selected & half), self.spelled(selected & ~half)))

    def _union(self, needed: np.ndarray, allowed: np.ndarray) -> Region | None:
        """A union of named regions that holds the needed nodes, and only allowed ones."""
        names = [name for name, inside in self.members.items() if allowed[inside].all()]
        parts: list[Region] = []
        while names and needed.any():
            best = max(names, key=lambda name: needed[self.members[name]].sum())
            if not needed[self.members[best]].any():
                break
            parts += best.parts if isinstance(best, Either) else [best]
            needed = needed & ~self.members[best]
        return None if needed.any() else parts[0] if len(parts) == 1 else Either(tuple(parts))


@dataclass(frozen=True, eq=False)
class PlaceCell:
    """`mask` names the cell within its place. A cell on a wall is flat, lies on one `ball`, or has no known `bend`."""

    partition: PlacePartition
    selected: np.ndarray
    nodes: Points
    mask: Region
    frame: LocalFrame
    ball: Ball | None

    @property
    def problem(self) -> ScalarProblem:
        return self.partition.problem

    @property
    def place(self) -> Place:
        return self.partition.place

    @property
    def space(self) -> frozenset[int]:
        return frozenset(range(self.problem.domain.space))

    @property
    def site(self) -> Site:
        return Site(self.place.axes, tuple(part for part in (self.mask, *self.partition.ends) if part != Whole()))

    @property
    def closed(self) -> bool:
        """Whether the cell is a whole sphere, which has no edge."""
        if self.ball is None:
            return False
        directions = np.random.default_rng(0).normal(size=(2000, len(self.space)))
        at = np.repeat(self.nodes.at[:1], len(directions), axis=0)
        at[:, : len(self.space)] = (
            self.ball.centre + self.ball.radius * directions / np.linalg.norm(directions, axis=1)[:, None]
        )
        return bool(self.problem.domain.contains(self.mask, at).all())

    def within(self, mask: Region) -> bool:
        return bool(self.partition.members[self.partition.names[mask]][self.selected].all())

    def facing(self, expression: Expr, region: Region | None) -> Expr:
        """An expression that holds the normal of a region, in terms of the cell's."""
        backward = self.place.wall and region and opposed(self.problem, region, self.nodes).any()
        return turned(self.problem, expression) if backward else expression

    def spans(self, target: Expr) -> bool:
        """Whether a target depends on every axis of the place."""
        return all(self.problem.coordinates[axis] in target.args for axis in self.place.axes)

    def faces(self) -> list["PlaceCell"]:
        """The cell's faces, with numbers for normals, if all are square to an axis and its own normal is a symbol."""
        members, symbolic = self.partition.members, any(part.is_Symbol for part in self.frame.normal)
        parts = [(members[face] & self.selected, outward) for face, outward in self.partition.flats.items()]
        if not symbolic or sum(selected.sum() for selected, _ in parts) != self.selected.sum():
            return []
        return [
            self.partition.cell(selected, tuple(map(exact, outward))) for selected, outward in parts if selected.any()
        ]

    def shortest(self, expression: Expr) -> Expr:
        return shortest(replaced_here(expression, self._constants), self.frame.normal)

    @functools.cached_property
    def _constants(self) -> dict[Expr, Expr]:
        """The numbers of a face's normal, and the indicators of the patches that part this cell from others."""
        constants = {normal(axis): part for axis, part in enumerate(self.frame.normal)}
        for patch in self.partition.patches:
            inside = self.problem.domain.contains(patch, self.nodes.at)
            if inside.all() or not inside.any():
                constants[indicator(self.problem, patch)] = sympy.Integer(int(inside.all()))
        return constants

    def form(self, terms: Mapping[Expr, Expr]) -> Form:
        """A sum of values and derivatives of functions, in traces."""
        return self.pruned(self.frame.form({derivative(self.problem, key): rate for key, rate in terms.items()}))

    def pruned(self, terms: Mapping[Key, Expr]) -> dict[Key, Expr]:
        """Short coefficients, without those that vanish on all of the cell."""
        short = {key: self.shortest(factor) for key, factor in terms.items()}
        return {key: factor for key, factor in short.items() if factor != 0 and not self._vanishes(factor)}

    def values(self, expression: Expr) -> np.ndarray:
        """The values at the nodes, with random functions for the unknown ones."""
        return self.partition.sampler.on(expression, self.nodes)

    def never_zero(self, expression: Expr) -> bool:
        """Whether one may divide by an expression here. SymPy would divide by a case that is 0 elsewhere, too."""
        small = abs(self.values(expression)) <= NEGLIGIBLE * self._size(expression)
        return not small.any() and not (1 / expression).has(sympy.zoo)

    def periodic(self, expression: Expr, axis: int) -> bool:
        return self.partition.sampler.periodic(expression, axis, self.nodes)

    def _vanishes(self, expression: Expr) -> bool:
        """Whether the place makes an expression zero, whatever the unknowns are. What is zero nearby is kept."""
        if not self.place.on_boundary or expression.is_number:
            return False
        for data in collected(expression, lambda node: not is_data(self.problem, node)).values():
            if self.problem.written_out(data).has(*CASES):
                return False
            size = self._size(data)
            if not (size.any() and np.isfinite(size).all() and np.all(abs(self.values(data)) <= NEGLIGIBLE * size)):
                return False
        return True

    def _size(self, expression: Expr) -> np.ndarray:
        at, outward, weight = self.nodes
        lengths = self.problem.domain.upper - self.problem.domain.lower
        nearby = Points(
            at + JITTER * lengths * np.sign(at.mean(axis=0) + 1e-3 * lengths - at), outward + JITTER, weight
        )
        terms = sympy.Add.make_args(expanded(expression))
        return np.abs([self.partition.sampler.on(term, nearby) for term in terms]).sum(axis=0)
