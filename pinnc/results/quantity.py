"""Expressions of a solution, compiled: what they depend on, where they are defined, and their values."""

import functools
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy

from pinnc.codegen import load_expressions
from pinnc.components import part_names, same_part, stem, whole_name
from pinnc.diagnostics import PinncError, error, suggest
from pinnc.geometry import Both, Boundary, Domain, Either, Except, Focus, Points, Region, Slice, Where, Whole
from pinnc.geometry.points import picked
from pinnc.model import pairs
from pinnc.model.nodes import Along, At, Over, is_normal, substitute
from pinnc.model.problem import Function, ScalarProblem
from pinnc.model.tensors import component_names, each
from pinnc.networks.approximation import Approximation
from pinnc.results.bodies import Body, interfaces_of, is_interface, shape_of
from pinnc.results.patchworks import tilings_of
from pinnc.results.placement import Placement
from pinnc.results.reach import HINT, Reach, known, reach_of
from pinnc.results.terms import evaluated, with_totals
from pinnc.spec import System

ROUNDING = 1e-6  # of the domain's size: a point written with seven digits is still on its boundary
AT_INFINITY = 1e-12  # from the end of a line's fixed interval, where rounding leaves a position four digits


class Outside(PinncError):
    """A point at which an expression has no value. `index` counts the points from 0."""

    index: int


@dataclass(frozen=True, eq=False)
class Quantity:
    """A scalar, vector or matrix expression under an approximation. `components` is an array of SymPy scalars.

    They are on the problem's fixed domain. With a `placement`, all points that it is given are the user's.
    A complex one has `values`; what is compiled is for its `parts`.
    """

    text: str
    components: np.ndarray
    problem: ScalarProblem
    trained: Approximation
    foci: Sequence[Focus]
    placement: Placement | None = None
    _tests: dict[sympy.Basic, "Quantity"] = field(default_factory=dict, init=False)

    @property
    def titles(self) -> list[str]:
        """The spelling of each component: `u_x`, `v[1]`, `re(v[1])` or `(2*v)[1]`."""
        if (whole := whole_name(self.text)).isidentifier():
            return [same_part(self.text, own) for own in component_names(whole, self.components.shape)]
        base = self.text if not self.components.shape else f"({self.text})"
        return list(component_names(base, self.components.shape))

    @property
    def is_complex(self) -> bool:
        return pairs.is_complex(self.components)

    @functools.cached_property
    def parts(self) -> tuple["Quantity", ...]:
        """The real quantities that a file holds: itself, or its real and its imaginary part."""
        if not self.is_complex:
            return (self,)
        own = (each(lambda entry, i=i: pairs.as_pair(entry).args[i], self.components) for i in (0, 1))
        return tuple(self._with(*part) for part in zip(part_names(self.text), own, strict=True))

    @functools.cached_property
    def polar(self) -> tuple["Quantity", ...]:
        """Those that pictures show: itself, or the modulus and the phase of each component."""
        if not self.is_complex:
            return (self,)
        entries = zip(self.titles, map(pairs.as_pair, self.components.flat), strict=True)
        forms = {"abs": pairs.modulus, "arg": pairs.phase}
        return tuple(self._with(f"{f}({title})", np.array(forms[f](z), object)) for title, z in entries for f in forms)

    def _with(self, text: str, components: np.ndarray) -> "Quantity":
        return replace(self, text=text, components=components)

    @functools.cached_property
    def system(self) -> System:
        """Its `reports` are the components, in order."""
        return load_expressions(self.problem, dict(zip(self.titles, self.components.flat, strict=True)))

    @functools.cached_property
    def approximation(self) -> Approximation:
        """The trained one, with the numbers that `system` expects."""
        return with_totals(self.system, self.trained, self.foci)

    @functools.cached_property
    def reach(self) -> Reach | None:
        return reach_of(self.problem, self.trained)

    @property
    def covered(self) -> Domain:
        """The domain, for the times that the solve has reached."""
        if self.placement:
            return self.placement.hull
        return self.reach.narrowed(self.problem.domain) if self.reach else self.problem.domain

    @property
    def extent(self) -> Domain:
        """The domain; or if its size varies, the box around it."""
        return self.placement.hull if self.placement else self.problem.domain

    @functools.cached_property
    def unplaced(self) -> "Quantity":
        """The same at points of the fixed domain."""
        return replace(self, placement=None) if self.placement else self

    @functools.cached_property
    def known(self) -> sympy.Basic:
        """The condition on a point under which it reads only times that the solve has reached."""
        if not self.reach:
            return sympy.true
        parts = sympy.Tuple(*self.components.flat)
        return known(self.problem, self.reach, parts, lambda test, points: bool(self._meets(test, points).all()))

    @property
    def guarded(self) -> "Quantity":
        """The same, but NaN where it is not `known`, as its derivatives are. It serves where no point is checked."""
        if self.known == sympy.true:
            return self
        return replace(self, components=np.array(self.components * sympy.Piecewise((1, self.known)), object))

    def _meets(self, condition: sympy.Basic, points: Points) -> np.ndarray:
        if condition in (sympy.true, sympy.false):
            return np.full(len(points.at), bool(condition))
        if condition not in self._tests:
            indicator = np.array(sympy.Piecewise((1, condition), (0, True)), object)
            self._tests[condition] = replace(self, text="known", components=indicator)
        return self._tests[condition]._at(points)[:, 0] > 0

    def _at(self, points: Points) -> np.ndarray:
        return evaluated(list(self.system.reports.values()), points, self.approximation)

    @functools.cached_property
    def needs_normal(self) -> bool:
        definitions = {control.applied: value for control, value in self.problem.eliminated}
        return any(
            is_normal(one) for part in self.components.flat for one in substitute(part, definitions).free_symbols
        )

    @functools.cached_property
    def coordinates(self) -> tuple[str, ...]:
        """The coordinates and ranged parameters that the value depends on."""
        free = sympy.Tuple(*self.components.flat).free_symbols | set(self.problem.space if self.needs_normal else ())
        axes = {axis for axis, coordinate in enumerate(self.problem.coordinates) if coordinate in free}
        axes = self.placement.needed(axes) if self.placement else axes
        return tuple(self.problem.coordinates[axis].name for axis in sorted(axes))

    def by_axis(self, given: Mapping[str, Any]) -> dict[int, Any]:
        """Arrays by name, as arrays by axis. A vector coordinate has its components along its last dimension."""
        axes = {_folded(coordinate.name): axis for axis, coordinate in enumerate(self.problem.coordinates)}
        found = {}
        for name, value in given.items():
            parts = [axis for other, axis in axes.items() if stem(other) == _folded(name)]
            if _folded(name) in axes:
                found[axes[_folded(name)]] = value
            elif not parts:
                hint = suggest(name, axes) or f"the coordinates are {_listed(list(axes))}"
                raise error(f"`{name}` is not a coordinate", "eval", hint)
            elif value.shape[-1:] != (len(parts),):
                hint = f"give it an array whose last dimension has length {len(parts)}"
                raise error(f"`{name}` has {len(parts)} components", "eval", hint)
            else:
                found |= {axis: value[..., index] for index, axis in enumerate(parts)}
        if missing := [name for name in self.coordinates if axes[_folded(name)] not in found]:
            hint = f"give a value for each of {_listed(self.coordinates)}"
            raise error(f"`{self.text}` depends on {_listed(missing)}", "eval", hint)
        return found

    def values(
        self, columns: Mapping[int, np.ndarray], count: int, strict: bool = True, gaps: bool = False
    ) -> np.ndarray:
        """The value at `count` points, given by axis.

        Unless `strict`, it is NaN outside a function's region. With `gaps`, it is NaN where it is not `known`.
        """
        if self.is_complex:
            real, imaginary = (part.values(columns, count, strict, gaps) for part in self.parts)
            return real + 1j * imaginary
        domain = self.problem.domain
        given = np.empty((count, domain.axes))
        for axis, lowest in enumerate(self.extent.lower):
            given[:, axis] = columns.get(axis, lowest)
        at = self._located(given, columns)
        if strict:
            for function, lacking in self._lacking(at):
                hint = f"`{function.group}` is declared only on a part of the domain; give points there"
                self._require(~lacking, given, columns, f"is outside the region of `{function.group}`", hint)
        defined = np.ones(count, bool) if strict else self._lives(at)
        at, given = (at, given) if defined.all() else (at[defined], given[defined])
        points, values = self._points(at), np.full((count, self.components.size), np.nan)
        if self.needs_normal:
            place = "the boundary or an interface" if len(self._walls) > 1 else "the boundary"
            hint = f"`{self.text}` needs a normal; give points on {place}"
            self._require(np.count_nonzero(points.normal, axis=1) > 0, given, columns, f"is not on {place}", hint)
        reached = self._meets(self.known, points)
        if not gaps:
            self._require(reached, given, columns, f"is out of reach for `{self.text}`: {self.reach}", HINT)
        values[defined] = np.where(reached[:, None], self._at(points), np.nan)
        for far, limit in self._limits(points):
            values[np.flatnonzero(defined)[far]] = limit._at(picked(points, far)) if limit else np.nan
            if strict and not limit:
                hint = "give a nearer point, or an expression that tends to a limit"
                self._require(
                    ~far, given, columns, f"is too far out for `{self.text}`, which has no finite limit", hint
                )
        return values.reshape(count, *self.components.shape)

    def _limits(self, points: Points) -> Iterator[tuple[np.ndarray, "Quantity | None"]]:
        """Which points of the fixed domain are at an infinite end, and what it tends to there, if anything."""
        change = self.problem.change()
        for end in change.chart.ends if change else ():
            if change and end.coordinate.name in self.coordinates:
                face = change.ends.face(end)
                if (far := abs(points.at[:, face.axis] - face.value) < AT_INFINITY).any():
                    parts = [change.ends.approach(end).limit(one) for one in self.components.flat]
                    yield far, None if None in parts else replace(self, components=np.array(parts, object))

    def _points(self, at: np.ndarray) -> Points:
        """With their normals, if it needs them: of the first of its `_walls` that a point is on."""
        domain, normal = self.problem.domain, np.zeros((len(at), self.problem.domain.space))
        if tilings_of(self.trained):  # a box at an end may be thinner than the rounding that is allowed for
            at = np.clip(at, domain.lower, domain.upper)
        if self.needs_normal:
            normal = domain.normals(self._wall, at, ROUNDING)
        return Points(at, normal, np.ones(len(at)))

    @functools.cached_property
    def _walls(self) -> list[Region]:
        """Where it has a normal. At a corner, that is the normal of the face on which a control acts."""
        domain = self.problem.domain
        faces = [one.region for one in self._confined if is_interface(one.region) or domain.on_boundary(one.region)]
        return faces[:1] or [Boundary(), *interfaces_of(self.problem)]

    @property
    def _wall(self) -> Region:
        return Either(tuple(self._walls)) if len(self._walls) > 1 else self._walls[0]

    def _located(self, given: np.ndarray, columns: Mapping[int, np.ndarray]) -> np.ndarray:
        """The points on the fixed domain, which they must be in. Past the times reached, no end is known."""
        if not (placement := self.placement):
            self._require(
                self._in_domain(given, columns), given, columns, "is outside the domain", self._extent(columns)
            )
            return given
        domain, at = self.problem.domain, placement.fixed(given)
        within = placement.contains(given, columns, ROUNDING)
        if self.reach:
            times, (first, last) = at[:, self.reach.axis], domain.time or (0.0, 0.0)
            within |= ~self.reach.covers(times) & (first <= times) & (times <= last)
        if not within.all():
            hint = self._ends(at[np.argmin(within)], columns)
            self._require(within, given, columns, "is outside the domain", hint)
        known = [axis in columns and placement.needed([axis]) <= columns.keys() for axis in range(domain.axes)]
        return np.clip(np.where(known, np.nan_to_num(at), domain.lower), domain.lower, domain.upper)

    def _ends(self, at: np.ndarray, columns: Mapping[int, np.ndarray]) -> str:
        """The range of each given coordinate, through a point of the fixed domain."""
        assert self.placement
        domain, ranges = self.problem.domain, []
        for axis in sorted(columns):
            line = np.tile(np.clip(np.nan_to_num(at), domain.lower, domain.upper), (2, 1))
            line[:, axis] = domain.lower[axis], domain.upper[axis]
            low, high = self.placement.user(line)[:, axis]
            ranges.append(f"{self.problem.coordinates[axis].name} in [{low:.8g}, {high:.8g}]")
        return f"there the domain lies within {', '.join(ranges)}"

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(axis for axis, one in enumerate(self.problem.coordinates) if one.name in self.coordinates)

    @property
    def regions(self) -> list[Region]:
        """Where it has a value, if that is only a part of the domain: in all of these."""
        return [function.region for function in self._confined] + ([self._wall] if self.needs_normal else [])

    @property
    def slices(self) -> dict[int, float]:
        """The coordinates that have one value wherever it is defined."""
        found = {axis: value for region in self.regions for axis, value in _slices(region).items()}
        if self.placement and found:  # one that moves is a curve, and no slice
            point = np.array([[found.get(axis, low) for axis, low in enumerate(self.problem.domain.lower)]])
            steady = (axis for axis in found if self.placement.needed([axis]) <= found.keys())
            return {axis: float(self.placement.user(point)[0, axis]) for axis in steady}
        return found

    def defined(self, at: np.ndarray) -> np.ndarray:
        """Which points of the domain, of shape (count, axes), are in its regions."""
        if self.placement:
            return self.placement.contains(at, self.axes, ROUNDING) & self.unplaced.defined(self.placement.fixed(at))
        lives = self._lives(at)
        return lives & self.problem.domain.contains(self._wall, at, ROUNDING) if self.needs_normal else lives

    def fills(self, body: Body | None) -> bool | None:
        """Whether it has values in all of a body, or in none of it. None if that depends on the point."""
        lies_in = body.lies_in if body else {}
        needed = {lies_in.get(shape_of(function.region)) for function in self._confined}
        if False in needed and True not in needed:  # with both, as in a jump, it may have values on the body's wall
            return False
        plain = not (self.needs_normal or self.placement)
        return (plain and all(lies_in.get(shape_of(function.region)) for function in self._reads)) or None

    def in_body(self, body: Body | None, at: np.ndarray) -> np.ndarray:
        """`where_defined`, for points that are known to be in a body or on its facets."""
        if (fills := self.fills(body)) is None:
            return self.where_defined(at)
        return self.unchecked(at) if fills else np.full((len(at), self.components.size), np.nan)

    def where_defined(self, at: np.ndarray) -> np.ndarray:
        """The components at points of the domain, as (count, components), with NaN where it has no value."""
        defined, values = self.defined(at), np.full((len(at), self.components.size), np.nan)
        values[defined] = self.unchecked(at[defined])
        return values

    def unchecked(self, at: np.ndarray) -> np.ndarray:
        """The same at points that are in its regions, or on the facets that stand in for their walls."""
        if self.placement:
            found = self.values({axis: at[:, axis] for axis in self.axes}, len(at), strict=False, gaps=True)
            return found.reshape(-1, self.components.size)
        points = self._points(at)
        return np.where(self._meets(self.known, points)[:, None], self._at(points), np.nan)

    @functools.cached_property
    def _reads(self) -> dict[Function, sympy.Basic]:
        """Each function on a part of the domain that is read at the point itself, with the condition for that."""
        functions = (*self.problem.functions, *(control for control, _ in self.problem.eliminated))
        confined = {one.applied: one for one in functions if one.region != Whole()}

        @functools.cache
        def visit(node: sympy.Basic) -> dict[Function, sympy.Basic]:
            if node in confined or isinstance(node, At | Over | Along):
                return {confined[node]: sympy.true} if node in confined else {}
            found: dict[Function, sympy.Basic] = {}
            for part, taken in _branches(node):
                for function, condition in visit(part).items():
                    found[function] = found.get(function, sympy.false) | (taken & condition)
            return found

        return visit(sympy.Tuple(*self.components.flat)) if confined else {}

    @property
    def _confined(self) -> list[Function]:
        """Those of `_reads` that no `if` guards."""
        return [function for function, condition in self._reads.items() if condition == sympy.true]

    def _lacking(self, at: np.ndarray) -> Iterator[tuple[Function, np.ndarray]]:
        """Each function on a part, with the points at which it is read and does not live."""
        for function, condition in {(f.region, f.applied.args, c): (f, c) for f, c in self._reads.items()}.values():
            lacking = ~self._in_region(at, function)
            if condition != sympy.true and lacking.any():
                lacking[lacking] = self._meets(condition, self._points(at[lacking]))
            yield function, lacking

    def _lives(self, at: np.ndarray) -> np.ndarray:
        return ~functools.reduce(np.logical_or, (lacking for _, lacking in self._lacking(at)), np.zeros(len(at), bool))

    def _all_space(self, axes: Iterable[int]) -> bool:
        return set(axes) >= set(range(self.problem.domain.space))

    def _in_region(self, at: np.ndarray, function: Function) -> np.ndarray:
        """Only the function's own coordinates count: `u(t) on x = 0` has a value at every `x`."""
        own, fixed = set(map(self.problem.coordinates.index, function.applied.args)), _slices(function.region)
        if not self._all_space(own | fixed.keys()):
            return np.ones(len(at), bool)
        moved = at.copy()
        for axis in fixed.keys() - own:
            moved[:, axis] = fixed[axis]
        return self.problem.domain.contains(function.region, moved, ROUNDING)

    def _in_domain(self, at: np.ndarray, columns: Mapping[int, np.ndarray]) -> np.ndarray:
        """Without every space coordinate, only the bounds of those that are given can be tested."""
        domain = self.problem.domain
        lower, upper = domain.lower, domain.upper
        within = (abs(at - (lower + upper) / 2) <= (0.5 + ROUNDING) * (upper - lower)).all(axis=1)
        return domain.contains(Whole(), at, ROUNDING) if within.all() and self._all_space(columns) else within

    def _extent(self, columns: Mapping[int, np.ndarray]) -> str:
        domain, names = self.problem.domain, self.problem.coordinates
        ranges = (f"{names[i].name} in [{domain.lower[i]:.8g}, {domain.upper[i]:.8g}]" for i in sorted(columns))
        return f"the domain lies within {', '.join(ranges)}"

    def _require(self, met: np.ndarray, at: np.ndarray, given: Mapping[int, Any], fault: str, hint: str) -> None:
        if not met.all():
            index = int(np.argmin(met))
            place = ", ".join(f"{self.problem.coordinates[i].name} = {at[index, i]:.10g}" for i in sorted(given))
            outside = Outside(*error(f"the point {place} {fault}", "eval", hint).diagnostics)
            outside.index = index
            raise outside


def _branches(node: sympy.Basic) -> Iterator[tuple[sympy.Basic, sympy.Basic]]:
    """The node's operands, each with the condition under which it counts."""
    if not isinstance(node, sympy.Piecewise):
        yield from ((part, sympy.true) for part in node.args)
        return
    open_ = sympy.true
    for value, condition in node.args:
        yield from ((condition, open_), (value, open_ & condition))
        open_ &= ~condition


def _slices(region: Region) -> dict[int, float]:
    """The coordinates that have one value throughout a region."""
    match region:
        case Slice(axis, value):
            return {axis: value}
        case Where(part) | Except(part):
            return _slices(part)
        case Both(parts):
            return {axis: value for part in parts for axis, value in _slices(part).items()}
    return {}


def _folded(name: str) -> str:
    """Python reads the names of keyword arguments in this form."""
    return unicodedata.normalize("NFKC", name)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
