"""The plain records that the symbolic half hands to the numerical half."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from pinnc.formula import Formula
from pinnc.geometry import Domain, Focus, Region, Whole

# A linear combination of partial derivatives, each named by its sorted axes. With axes (x, y): the value is
# (((), 1.0),), u_xy is (((0, 1), 1.0),), and the Laplacian is (((0, 0), 1.0), ((1, 1), 1.0)).
Derivative: TypeAlias = tuple[tuple[tuple[int, ...], float], ...]
VALUE: Derivative = (((), 1.0),)


# What the user asks for


@dataclass(frozen=True)
class Choice:
    """One value in a `solver` block, such as `mlp(width = 32)`, with every argument filled in."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


AUTO = Choice("auto")


@dataclass(frozen=True)
class Settings:
    """The `solver` block after overrides. `networks` and `function_features` are keyed by scalar function."""

    formulation: Choice = Choice("optimality")
    network: Choice = AUTO
    networks: Mapping[str, Choice] = field(default_factory=dict)
    features: Choice = AUTO
    function_features: Mapping[str, Choice] = field(default_factory=dict)
    small: Choice = AUTO  # or `none`, or Choice("param", {"name": ...})
    continuation: Choice = AUTO
    weights: Choice = field(default_factory=lambda: Choice("csa", {"rate": None, "blend": None}))
    balance: Choice = AUTO
    points: Choice = AUTO
    refine: Choice = AUTO
    optimizer: tuple[Choice, ...] = (AUTO,)
    correction: Choice = AUTO
    precision: Literal["float64", "float32"] = "float64"
    tol: float = 1e-3
    time: float = 300.0
    seed: int = 0


# What the generated module offers


@dataclass(frozen=True)
class Read:
    """A derivative of one scalar function, at the term's own point or elsewhere.

    `site(point, normal, numbers)` gives the other place: one point of shape (axes,), or the nodes of an inner
    quadrature with shape (nodes, axes). The read then has shape () or (nodes,).
    """

    function: str
    derivative: Derivative
    site: Callable[..., Any] | None = None


@dataclass(frozen=True, eq=False)
class Term:
    """A scalar function of one point: `compute(point, normal, numbers, reads)`, written for one point at a time.

    `point` has every axis, `normal` the space axes, `numbers` follows `System.numbers`, and `reads` is a tuple that
    follows `Term.reads`. A term without a region has no free coordinate, and ignores `point`.
    """

    label: str
    compute: Callable[..., Any]
    reads: tuple[Read, ...]
    region: Region | None
    kind: Literal["interior", "boundary", "initial", "single"]  # `initial` is any instant; `boundary` any other slice
    line: int = 0
    constrains: bool = False  # whether a `minimize` must keep to it, as it need not to what the derivation added

    @property
    def reads_a_variation(self) -> bool:
        return any(read.function.startswith(VARIATION) for read in self.reads)


@dataclass(frozen=True)
class Number:
    """An entry of `numbers`: a parameter with its value, or an unknown with its first guess and bounds.

    A `multiplier` is an unknown that the derivation added. A `total` is the value of one of `System.integrals`.
    The trainer sets a `smoothing` and a `step`, and trains each `weight` of a law.
    """

    name: str
    role: Literal["param", "unknown", "multiplier", "weight", "smoothing", "step", "total"]
    value: float = 0.0
    lower: float = -np.inf
    upper: float = np.inf
    least_size: float = 0.0  # of a weight, whose value may be anything down to 0

    @property
    def is_trained(self) -> bool:
        return self.role in ("unknown", "multiplier", "weight")


@dataclass(frozen=True)
class Integral:
    """The number `total` is the integral of `integrand` over its region. It is `trained` if a trained term uses it.

    With `largest`, it is the largest value there instead, which is the integral by a rule of one point, at that value.
    """

    total: str
    integrand: Term
    trained: bool
    largest: bool = False


@dataclass(frozen=True)
class Objective:
    """A part of what is minimized: the integral of the term, or of its square. A `penalty` stands for an equation."""

    term: Term
    squared: bool
    penalty: bool


@dataclass(frozen=True, eq=False)
class Samples:
    """Values of a term at given points of shape (count, axes): measurements with their noise, or a known solution."""

    term: Term
    points: np.ndarray
    values: np.ndarray
    noise: np.ndarray | None = None
    is_prior: bool = False  # whether they are no measurements, but the zeros toward which a law's weights are drawn
    # If they stand for many more: how many each does; and the number of those, with their further weighted squares.
    repeats: np.ndarray | None = None
    rest: tuple[int, float] | None = None

    @functools.cached_property
    def weights(self) -> np.ndarray:
        """On the square of each misfit."""
        repeats = np.ones(len(self.values)) if self.repeats is None else self.repeats
        return repeats if self.noise is None else repeats / self.noise**2

    @property
    def count(self) -> int:
        return self.rest[0] if self.rest else len(self.values)

    @property
    def left(self) -> float:
        return self.rest[1] if self.rest else 0.0


@dataclass(frozen=True)
class Output:
    """A scalar component that the user sees. It is trained as a network, or defined by those that are."""

    term: Term
    role: Literal["field", "control", "adjoint", "report"]
    axes: tuple[int, ...]
    # For each axis whose size is solved for: the slope along the user's coordinate, and that coordinate.
    drifts: tuple[tuple[Term, Term], ...] = ()
    whole: str = ""  # of a piece in one material, the output that the user sees in its place
    shown: Term | None = None  # along a line, the user's function, of which `term` is the part that is trained

    @property
    def is_judged(self) -> bool:
        return self.role != "adjoint" and not self.whole


@dataclass(frozen=True)
class Visit:
    """An argument of a table or a law, to stay between `lower` and `upper`. It is NaN where it is not read."""

    subject: str
    variable: str
    lower: float
    upper: float
    argument: Term
    trained: bool  # whether a trained term reads it, or only a report


@dataclass(frozen=True)
class Law:
    """An unknown function of its own argument: a quadratic and cosines, with weights that are among the numbers.

    `value`, `guess` and `exact` take the first coordinate of their point for the argument. The law is judged between
    the values that are `visited`.
    """

    name: str
    value: Term
    visits: tuple[Visit, ...]
    visited: tuple[float, float]
    guess: Term
    exact: Term | None = None


class LawNumbers(NamedTuple):
    """The names of a law's numbers: the interval that its cosines are laid on, its scale, its smoothing and weights."""

    lower: str
    upper: str
    scale: str
    smoothing: str
    weights: tuple[str, ...]  # of 1, z and z^2, then of the cosines

    @staticmethod
    def of(law: str) -> "LawNumbers":
        lower, upper, scale, smoothing = (
            f"{word} of {law}" for word in ("lower end", "upper end", "scale", "smoothing")
        )
        return LawNumbers(lower, upper, scale, smoothing, tuple(f"weight {i} of {law}" for i in range(LAW_WEIGHTS)))


LAW_WEIGHTS = 64  # a peak of a tenth of the interval then has four digits, and the weights cost far less than a network


@dataclass(frozen=True)
class Branch:
    """What vanishes on one kind of arc of a control. On a `level` the control is at a bound or a kink of its cost."""

    term: Term
    level: bool


@dataclass(frozen=True)
class Smoothing:
    """A number of the equations that stands for 0. The trainer lowers it until its bias is small.

    For a pointwise bound, the multiplier is `max(excess, 0)` over the number. For a `control` that enters linearly, the
    number is a quadratic price, and `excess` is the price above which the control would stay off its bounds.
    With one axis, such a control stays a function. Its `equation` then takes a projected step of length 1/`step`, and
    the `branches` of that are in the order of rising control.
    """

    number: str
    excess: Term
    control: str = ""
    step: str = ""
    equation: str = ""
    branches: tuple[Branch, ...] = ()


@dataclass(frozen=True)
class Projected:
    """An equation that holds where a move of `slope`/`step`, kept within bounds, leaves a value where it is."""

    equation: str
    step: str
    slope: Term
    value: Term  # up to a bound, which does not change its size
    number: str = ""  # the name of the value, unless that is a control


@dataclass(frozen=True)
class Constraint:
    """What a residual of a `Primal` is, and the adjoint, multiplier or smoothing that belongs to it, if any.

    An `excess` must be at most 0. A `limit` adds `max(residual, 0)^2/(2*smoothing)` to the cost's integrand, and a
    `price` adds `smoothing/2*residual^2`.
    """

    role: Literal["cost", "equation", "excess", "limit", "price"]
    partner: str = ""


@dataclass(frozen=True)
class Modes:
    """The lowest modes are sought. `eigenvalue` is the number that the residuals hold, and `entries` has one a mode.

    The squares of some functions, each times its entry in `measures`, integrate to 1.
    """

    eigenvalue: str
    entries: tuple[str, ...]
    measures: Mapping[str, Term]
    shared: tuple[str, ...]  # the reports that are the same in every mode


@dataclass(frozen=True)
class Primal:
    """A `minimize` as it was stated, with no adjoint and no control eliminated. `constraints` are by label."""

    system: "System"
    constraints: Mapping[str, Constraint]


@dataclass(frozen=True)
class System:
    """A generated module, loaded: everything that the trainer knows about a problem."""

    domain: Domain
    coordinates: tuple[str, ...]
    functions: tuple[str, ...]
    numbers: tuple[Number, ...]
    residuals: tuple[Term, ...]
    outputs: Mapping[str, Output]
    objectives: tuple[Objective, ...] = ()
    observations: tuple[Samples, ...] = ()
    integrals: tuple[Integral, ...] = ()  # an integrand uses only the totals before it
    cost: Term | None = None
    reports: Mapping[str, Term] = field(default_factory=dict)
    guesses: Mapping[str, Term] = field(default_factory=dict)  # by function
    exact: Mapping[str, Term | Samples] = field(default_factory=dict)  # by output
    # Half of the second variation of the Lagrangian, as integrals that are quadratic in reads of `VARIATION + name`.
    curvature: tuple[Term, ...] = ()
    # Loads the same system with twice the nodes in each integral that is summed inside a term, if it has any.
    finer: Callable[[], "System"] | None = None
    smoothings: tuple[Smoothing, ...] = ()
    projections: tuple[Projected, ...] = ()
    visits: tuple[Visit, ...] = ()  # of tables, where the solution decides them
    laws: tuple[Law, ...] = ()
    modes: Modes | None = None
    primal: Callable[[], Primal] | None = None  # loads it, if the system is an optimality system
    linear: bool = False  # whether the text of every equation is linear in the functions and unknowns together
    labels: tuple[str, ...] = ()  # what messages call the coordinates: `x`, or `x/L` if it is stretched

    @property
    def projects_numbers(self) -> bool:
        """Whether a bound on an optimal number or on an integral may come to hold."""
        return any(one.number for one in self.projections)

    @property
    def bounds_all_numbers(self) -> bool:
        """Whether the cost chooses only bounded unknowns, beside any controls that are eliminated."""
        trained = [(one.name, one.role) for one in self.numbers if one.is_trained]
        return set(trained) == {(one.number, "unknown") for one in self.projections} and bool(trained)

    @property
    def bodies(self) -> tuple[Region, ...]:
        """Where each function lives."""
        return tuple(self.outputs[name].term.region or Whole() for name in self.functions)


VARIATION = "δ "  # no user's name holds a space


@dataclass(frozen=True)
class Experiments:
    """The `labels` in the column `name`, and the unknowns and reports that are the same in every experiment."""

    name: str
    labels: tuple[str, ...]
    shared: frozenset[str]

    def titled(self, name: str, index: int) -> str:
        """What a summary calls a quantity of one experiment: `k(3)`, or `k` if it is shared."""
        return name if name in self.shared else f"{name}({self.labels[index]})"

    def spelled(self, index: int) -> str:
        return f"{self.name} = {self.labels[index]}"


# What the planner decides


@dataclass(frozen=True)
class Network:
    """One scalar function: a network of `features`, plus closed-form `pieces` with trained coefficients."""

    features: tuple[Formula, ...]
    spread: tuple[float, ...]  # of the first layer's initial weights, for each feature
    pieces: tuple[Formula, ...] = ()
    architecture: str = "mlp"
    activation: str = "tanh"
    width: int = 16
    depth: int = 3
    envelope: Formula | None = None  # in a family, the size of each member: a factor on the whole network

    @property
    def inputs(self) -> tuple[Formula, ...]:
        return (*self.features, *self.pieces, *([] if self.envelope is None else [self.envelope]))


@dataclass(frozen=True)
class Layer:
    """A thin layer, in which the error is judged apart. `stretched` is the distance from it, in its own widths."""

    name: str
    focus: Focus
    stretched: Formula


@dataclass(frozen=True)
class Details:
    """Points in the narrow features of a region's data. Each `count` of them in a row visit every feature."""

    region: Region
    count: int
    points: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Watch:
    """A height whose valleys are narrow features. Unknowns, normals and functions are among its parameters, by name."""

    region: Region
    height: Formula
    integrated: bool  # whether it comes from an integrand, or else from an equation


@dataclass(frozen=True)
class Stage:
    """One step of a continuation: the parameters that differ from the problem's, and where points must crowd."""

    parameters: Mapping[str, float]
    foci: tuple[Focus, ...]
    layers: tuple[Layer, ...] = ()
    details: tuple[Details, ...] = ()
    watches: tuple[Watch, ...] = ()
    bounds: tuple[str, ...] = ()  # the labels of the penalties that stand for inequalities


@dataclass(frozen=True)
class Windows:
    """A problem that is solved in windows of time. Its tiles are those of the other axes.

    It is causal; or it is `two_way`, with states that start from the first instant and adjoints from the last.
    """

    stops: tuple[float, ...]  # the times at which a window must end, from that of the starting conditions on
    instants: Mapping[str, float]  # the time of each starting condition and each jump, by its label
    pins: tuple[str, ...] = ()  # the labels of the equations that have time as their only coordinate
    jumps: bool = False  # whether a function jumps in value, as no single network can
    # By an equation's label, the heights whose valleys the solution places. Their parameters are named by `read`.
    heights: Mapping[str, tuple[Formula, ...]] = field(default_factory=dict)
    widest: float = 1.0  # the share of the time that a window may take
    two_way: bool = False

    @staticmethod
    def read(function: str, order: int) -> str:
        """The name of a function's derivative in time. No user's name holds a space."""
        return f"{function} {order}"


@dataclass(frozen=True)
class Tiles:
    """How patches start: the edges of a grid along each axis, the places to grade it toward, and when to try."""

    edges: tuple[tuple[float, ...], ...]
    interfaces: tuple[Region, ...]  # on which stated conditions tie the derivatives, in place of a joint's
    patience: int  # the judgements that one network may fail before patches are tried
    foci: tuple[Focus, ...] = ()  # beyond those of the last stage
    windows: Windows | None = None
    marks: tuple[float, ...] = ()  # the edges along the first axis that must stay: its ends, and where data break
    swirls: bool = False  # whether a flow turns somewhere, in a problem with modes


@dataclass(frozen=True)
class Plan:
    """Every `auto` setting, decided. `notes` say in words what was chosen and why."""

    networks: Mapping[str, Network]
    stages: tuple[Stage, ...]
    settings: Settings
    notes: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()  # in words, the narrow features that no judge would see, and so bar convergence
    tiles: Tiles | None = None  # if the problem can be solved on patches
