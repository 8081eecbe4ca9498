"""The `ScalarProblem`: scalar SymPy equations on regions. Deriving maps one `ScalarProblem` to another.

What the expressions are made of:

- Coordinates, parameters and unknown numbers are real symbols, named as the user spells them: `x`, `x[3]`, `nu`.
- A scalar function is a real undefined function applied to its own coordinates, then to every ranged parameter:
  `v[1](x, y)`. `Derivative` is applied to nothing else but abbreviations, and to `Flux`.
- A `let` that mentions only coordinates and parameters stays folded, one component at a time: a symbol if it is
  constant, else an undefined function of the coordinates that it depends on. `ScalarProblem.written_out` unfolds them.
- Integrals are in the plain measure of the coordinates. Under a symmetry their integrands hold `ScalarProblem.girth`.
- `pinnc.model.nodes` has the rest: values elsewhere, integrals, tables, deltas, normals and fluxes.
"""

import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from pinnc.diagnostics import Source, SourceSpan
from pinnc.geometry import Domain, Region, Shape, Whole
from pinnc.model.chart import Chart, label, spelled
from pinnc.model.mapping import Change
from pinnc.model.materials import Materials
from pinnc.model.nodes import Over, substitute, unfold_fluxes, walk
from pinnc.model.scope import Law, Spectrum
from pinnc.model.symmetry import girth
from pinnc.spec import Constraint

Period = tuple[float, float]  # its start and its end, in seconds since 1970


@dataclass(frozen=True)
class Function:
    """One scalar component of an unknown function. `group` is the declared name: `v` for `v[1]`."""

    name: str
    group: str
    applied: sympy.Expr
    role: Literal["field", "control", "adjoint", "report"]  # a report that depends on ranged parameters
    span: SourceSpan
    region: Region = field(default_factory=Whole)
    lower: sympy.Expr = -sympy.oo
    upper: sympy.Expr = sympy.oo
    whole: str = ""  # of a piece, the name of the function that it is in one material


@dataclass(frozen=True)
class Unknown:
    symbol: sympy.Symbol
    guess: float
    span: SourceSpan
    role: Literal["unknown", "multiplier", "smoothing", "step"] = "unknown"
    lower: float = -np.inf
    upper: float = np.inf


# What an equation is: the user's, one of an optimality system, or a condition on an interface.
Kind: TypeAlias = Literal[
    "stated", "adjoint", "gradient", "variation", "corner", "slackness", "complementarity", "level",
    "flux", "moment", "continuity", "impulse",
]  # fmt: skip


@dataclass(frozen=True)
class Equation:
    """`lhs = rhs` on a region, or once if there is none. `origin` says in words where a derived equation came from."""

    label: str  # unique; the components of one statement are `label[1]`, `label[2]`, ...
    lhs: sympy.Expr
    rhs: sympy.Expr
    region: Region | None
    span: SourceSpan
    origin: str = ""
    singular: tuple[sympy.Expr, sympy.Expr] | None = None  # the sides before Dirac terms became interface conditions
    kind: Kind = "stated"
    balances: str = ""  # of a `flux`, `moment` or `impulse` condition: the label of the equation that it continues

    @functools.cached_property
    def residual(self) -> sympy.Expr:
        return self.lhs - self.rhs

    @property
    def is_jump(self) -> bool:
        return self.kind in ("flux", "moment", "continuity", "impulse")


@dataclass(frozen=True)
class Stated:
    """An expression with the place where it was written."""

    expression: sympy.Expr
    span: SourceSpan


@dataclass(frozen=True)
class Limit(Stated):
    """An expression that must be at most 0 at every point of a region."""

    region: Region


@dataclass(frozen=True)
class Smoothed:
    """What `spec.Smoothing` is made from."""

    number: sympy.Symbol
    excess: sympy.Expr
    region: Region
    span: SourceSpan
    control: str = ""
    step: sympy.Symbol | None = None
    equation: str = ""
    branches: tuple[tuple[sympy.Expr, bool], ...] = ()


@dataclass(frozen=True)
class ScalarObjective:
    """A part of what the trainer minimizes directly: the integral of `integrand`, or of its square."""

    label: str
    integrand: sympy.Expr
    region: Region | None
    span: SourceSpan
    squared: bool = False
    penalty: bool = False  # stands for an equation, and carries the root of its weight
    kind: Kind = "stated"  # of that equation


@dataclass(frozen=True, eq=False)
class Measured:
    """Values of an expression at points of shape (count, axes), read from a file."""

    label: str
    expression: sympy.Expr
    points: np.ndarray
    values: np.ndarray
    span: SourceSpan
    noise: np.ndarray | None = None


class GeometryContents(NamedTuple):
    """The bounding box of a geometry file, in the file's own coordinates, and the names in it."""

    file: str
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    bodies: tuple[str, ...]
    boundaries: tuple[str, ...]

    def lines(self) -> list[str]:
        """As `check` prints it. What is 0 but for rounding is shown as 0."""
        noise = 1e-9 * max(np.subtract(self.upper, self.lower))
        corners = (", ".join(f"{x * (abs(x) > noise) + 0.0:.6g}" for x in end) for end in (self.lower, self.upper))
        named = {"bodies": self.bodies, "boundaries": self.boundaries}
        listed = {kind: ", ".join(f'"{name}"' for name in names) or "none named" for kind, names in named.items()}
        box = "  {}: bounding box ({}) to ({})".format(self.file, *corners)
        return [box, *(f"    {kind}: {names}" for kind, names in listed.items())]


class Partial(NamedTuple):
    """A scalar function and the sorted axes of a derivative: `u_xx` is `("u", (0, 0))`, and `u` is `("u", ())`."""

    function: str
    axes: tuple[int, ...]


@dataclass(frozen=True)
class ScalarProblem:
    source: Source
    domain: Domain
    coordinates: tuple[sympy.Symbol, ...]  # one an axis: space, then time, then ranged parameters
    parameters: Mapping[sympy.Symbol, sympy.Expr]  # exact values, after overrides; a derived `param` is an abbreviation
    abbreviations: Mapping[sympy.Expr, sympy.Expr]  # each uses only those before it
    functions: tuple[Function, ...]  # those that get a network
    equations: tuple[Equation, ...]
    unknowns: tuple[Unknown, ...] = ()
    laws: tuple[Law, ...] = ()
    spectrum: Spectrum | None = None  # its eigenvalues are among the unknowns
    minimize: Stated | None = None  # still to be derived
    bounds: tuple[Stated, ...] = ()  # numbers that must be at most 0, under `minimize`
    limits: tuple[Limit, ...] = ()  # the same at every point
    adjoint_names: tuple[str, ...] = ()
    observations: tuple[Measured, ...] = ()
    guesses: Mapping[str, Stated] = field(default_factory=dict)  # by function
    exact: Mapping[str, Stated | Measured] = field(default_factory=dict)  # by function
    reports: Mapping[str, Stated] = field(default_factory=dict)
    files: tuple[str, ...] = ()  # the data files that were read, as the source names them
    units: Mapping[str, str] = field(default_factory=dict)  # labels that measurements give to names
    periods: Mapping[str, tuple[Period, ...]] = field(default_factory=dict)  # of each coordinate that has dates
    geometries: tuple[GeometryContents, ...] = ()  # of those that hold shapes
    shape_names: Mapping[Shape, str] = field(default_factory=dict)  # for printing
    names: frozenset[str] = frozenset()  # every name that the source declares
    # Where a size varies, all else is on the fixed domain of the `chart`. The expressions of `unmapped` are not.
    chart: Chart | None = None
    unmapped: "ScalarProblem | None" = None
    eliminated: tuple[tuple[Function, sympy.Expr], ...] = ()  # reports and controls that the other functions define
    # Set by the derivation
    cost: Stated | None = None  # the value to report
    onset: tuple[tuple[sympy.Expr, sympy.Expr], ...] = ()  # jumps at the first instant, which its conditions now hold
    objectives: tuple[ScalarObjective, ...] = ()
    curvature: tuple[ScalarObjective, ...] = ()  # see `System.curvature`
    smoothings: tuple[Smoothed, ...] = ()
    sharp: "ScalarProblem | None" = None  # the same before any smoothing
    materials: Materials | None = None  # if functions are split at their borders
    prefers_pieces: bool = False  # whether to split them at every curve and slant, as patches need
    unsplit: "ScalarProblem | None" = None  # the same before functions were split, or given potentials
    primal: "tuple[ScalarProblem, Mapping[str, Constraint]] | None" = None  # see `spec.Primal`

    @property
    def space(self) -> tuple[sympy.Symbol, ...]:
        return self.coordinates[: self.domain.space]

    @property
    def time(self) -> sympy.Symbol | None:
        return None if self.domain.time is None else self.coordinates[self.domain.space]

    @property
    def labels(self) -> tuple[str, ...]:
        """What messages call the coordinates: `x`, or `x/L` for one that is stretched."""
        return tuple(label(self.chart, coordinate) for coordinate in self.coordinates)

    def change(self, back: bool = False) -> Change | None:
        """From the user's coordinates to those of the fixed domain, or `back`. None if no size varies."""
        return Change(self.chart, self.domain, self.coordinates, back) if self.chart else None

    def shown(self, function: Function) -> sympy.Expr:
        """The user's function, of which along a line only a part is trained."""
        change = self.change()
        return change(function.applied) if change else function.applied

    def spelled(self, axis: int, value: float) -> str:
        """The user's coordinate where an axis has a value: `1`, or `L`."""
        return spelled(self.chart, self.coordinates[axis], value)

    @property
    def has_impulses(self) -> bool:
        """Whether functions jump in value at some instants. Those that no condition reads on the later side do not."""
        return any(equation.kind == "impulse" for equation in self.equations)

    @property
    def girth(self) -> sympy.Expr:
        """What makes an integral one over the whole body: 2*pi*r, 4*pi*r^2, or 1."""
        return girth(self.domain, self.coordinates)

    def girth_on(self, axes: Collection[int]) -> sympy.Expr:
        """The same for an integral over some axes."""
        return self.girth if self.domain.symmetry and self.domain.symmetry.radial in axes else sympy.S.One

    def over(self, integrand: sympy.Expr, region: Region) -> sympy.Expr:
        """The integral over a region of space and time."""
        return Over(integrand, region, (*self.space, *([] if self.time is None else [self.time])))

    def written_out(self, expression: sympy.Expr) -> sympy.Expr:
        """The expression without abbreviations, their derivatives carried out. Parameters and `Flux` stay."""
        return substitute(expression, self._unfolded)

    def reads(self, expression: sympy.Expr) -> tuple[Partial, ...]:
        """The functions and derivatives that an expression holds, elsewhere and under integrals too; sorted."""
        found = set()
        for node in walk(unfold_fluxes(expression), closed=(sympy.Derivative,)):
            body, along = (node.expr, node.variables) if isinstance(node, sympy.Derivative) else (node, ())
            if isinstance(body, AppliedUndef) and body not in self.abbreviations:
                found.add(Partial(body.name, tuple(sorted(map(self.coordinates.index, along)))))
        return tuple(sorted(found))

    def differs_by_mode(self, expression: sympy.Expr) -> bool:
        return bool(self.spectrum and (self.reads(expression) or expression.has(self.spectrum.own)))

    @functools.cached_property
    def _unfolded(self) -> dict[sympy.Expr, sympy.Expr]:
        unfolded: dict[sympy.Expr, sympy.Expr] = {}
        for name, value in self.abbreviations.items():
            unfolded[name] = substitute(value, unfolded)
        return unfolded
