"""What the names of a file stand for, as its definitions are lowered one by one."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import sympy

from pinnc.diagnostics import Source, SourceSpan
from pinnc.geometry import Domain, Region, Shape, Where
from pinnc.inputfile import InputFiles
from pinnc.model.chart import Chart, spelled
from pinnc.model.constants import Constants
from pinnc.model.faults import Fault
from pinnc.model.mapping import Change
from pinnc.model.names import Names
from pinnc.model.nodes import at, substitute
from pinnc.model.sheet import Sheet
from pinnc.model.symmetry import UnitVectors, girth
from pinnc.model.tensors import Tensor
from pinnc.syntax import tree

if TYPE_CHECKING:
    from pinnc.shapefiles import GeometryFile

SIZES = "build the domain from numbers, `param`s, `unknown`s, time and fields of time alone, such as `field s(t)`"

LAW_ARGUMENT = "argument "  # no user's name holds a space


class Binding(NamedTuple):
    """A value, the order of the highest derivative that went into it, and the marks of `pinnc.model.misreadings`."""

    value: Tensor
    order: int = 0
    marks: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Law:
    """An unknown function of its own `variable`. Its `guess` and its `exact` are closed forms in `argument`."""

    symbol: sympy.Symbol
    variable: str
    lower: float
    upper: float
    span: SourceSpan
    guess: sympy.Expr | None = None
    exact: sympy.Expr | None = None
    level: float = 1.0  # of the guess, in the middle of the range

    @property
    def name(self) -> str:
        return self.symbol.name

    @property
    def argument(self) -> sympy.Symbol:
        return sympy.Symbol(LAW_ARGUMENT + self.variable, real=True)


@dataclass(frozen=True)
class Spectrum:
    """In equations the eigenvalue is each mode's `own`. The `entries` are those of all modes, in rising order."""

    own: sympy.Symbol
    entries: tuple[sympy.Symbol, ...]
    span: SourceSpan
    normed: frozenset[str] = frozenset()  # the functions whose squares integrate to 1

    @property
    def is_vector(self) -> bool:
        return self.entries != (self.own,)


@dataclass(frozen=True)
class CoordinateFrame:
    """The domain, with the symbol of each axis. Where its size varies, `domain` is the fixed one of the `chart`."""

    domain: Domain
    coordinates: tuple[sympy.Symbol, ...]
    chart: Chart | None = None

    @property
    def space(self) -> tuple[sympy.Symbol, ...]:
        return self.coordinates[: self.domain.space]

    @property
    def space_time(self) -> tuple[sympy.Symbol, ...]:
        return self.coordinates[: len(self.coordinates) - len(self.domain.ranges)]

    @property
    def ranged(self) -> tuple[sympy.Symbol, ...]:
        return self.coordinates[len(self.space_time) :]

    @property
    def basis(self) -> UnitVectors | None:
        """None in Cartesian coordinates."""
        symmetry = self.domain.symmetry
        return UnitVectors(self.space, symmetry.radial, symmetry.hoops) if symmetry else None

    @property
    def girth(self) -> sympy.Expr:
        return girth(self.domain, self.coordinates)

    @functools.cached_property
    def bounds(self) -> list[tuple[float, float]]:
        """The lowest and the highest value on each axis."""
        return list(zip(self.domain.lower.tolist(), self.domain.upper.tolist(), strict=True))

    @functools.cached_property
    def change(self) -> Change | None:
        return Change(self.chart, self.domain, self.coordinates) if self.chart else None

    def mapped(self, expression: sympy.Basic) -> sympy.Expr:
        """An expression in the user's coordinates, on the fixed domain."""
        return self.change(expression) if self.change else expression

    def fixed(self, coordinate: sympy.Symbol, position: sympy.Expr | None = None) -> sympy.Expr:
        """See `Chart.fixed`."""
        return self.chart.fixed(coordinate, position) if self.chart else coordinate if position is None else position

    def positions(self, place: Mapping[sympy.Symbol, sympy.Expr]) -> dict[sympy.Symbol, sympy.Expr]:
        """The user's coordinates of a place in the fixed domain."""
        found = {x: value for x, value in place.items() if not self.stretched(x)}
        for x in self.chart.stretches if self.chart else ():
            if self.chart and x in place:
                found[x] = at(self.chart.position(x, place[x]), found)
        return found

    def stretched(self, *coordinates: sympy.Basic) -> bool:
        return self.chart is not None and not self.chart.stretches.keys().isdisjoint(coordinates)

    def spelled(self, axis: int, fixed: float) -> str:
        return spelled(self.chart, self.coordinates[axis], fixed)

    def free(self, *expressions: sympy.Basic) -> tuple[sympy.Symbol, ...]:
        """The coordinates that the expressions depend on, in the order of the axes."""
        symbols = sympy.Tuple(*expressions).free_symbols
        return tuple(coordinate for coordinate in self.coordinates if coordinate in symbols)


@dataclass
class Scope:
    names: Names
    program: tree.Program
    inputs: InputFiles
    solved: tuple[Source, ...] = ()  # texts of a saved run, which keep their meaning though a form is now refused
    meanings: dict[str, Binding | tree.Let | Law | Shape | Region] = field(default_factory=dict)
    lowered: set[str] = field(default_factory=set)  # those without a meaning had a fault
    constants: Constants = field(default_factory=Constants)
    parameters: dict[sympy.Symbol, sympy.Expr] = field(default_factory=dict)
    abbreviations: dict[sympy.Expr, sympy.Expr] = field(default_factory=dict)
    unfolded: dict[sympy.Expr, sympy.Expr] = field(default_factory=dict)
    odd: set[sympy.Expr] = field(default_factory=set)  # the functions that are odd in the radius of a symmetry
    bodies: dict[sympy.Expr, Where] = field(default_factory=dict)  # of the fields and adjoints that live on a part
    files: dict[str, None] = field(default_factory=dict)
    geometries: dict[str, "GeometryFile"] = field(default_factory=dict)  # by the name that the source gives each
    units: dict[str, str] = field(default_factory=dict)  # see `ScalarProblem`, also for `periods`
    periods: dict[str, tuple[tuple[float, float], ...]] = field(default_factory=dict)
    experiment: tuple[Sheet, int] | None = None  # and which of them is lowered
    spectrum: Spectrum | None = None
    known_frame: CoordinateFrame | None = None
    has_pairs: bool = False  # whether anything complex has been lowered
    has_coordinates: bool = False  # whether their system is settled
    differentiates_normal: bool = False
    has_curved_interface: bool = False
    order: int = 0  # the highest derivative in what has been lowered of the current node
    marks: frozenset[str] = frozenset()  # of the same
    visits: int = 0

    @property
    def frame(self) -> CoordinateFrame:
        if self.known_frame is None:
            raise Fault("this needs the domain, and the domain needs this", SIZES)
        return self.known_frame

    def written_out(self, expression: sympy.Basic) -> sympy.Expr:
        return substitute(expression, self.unfolded)

    def closed_form(self, expression: sympy.Basic) -> sympy.Expr:
        """The expression without abbreviations, and with each parameter's value."""
        return substitute(self.written_out(expression), self.parameters)
