"""The tree of a `.pinn` file.

Values, conditions, shapes, regions and solver values share one set of expression nodes; the model tells them apart.
From loosest to tightest: `on`/`where`, `except`, `or`, `and`, `not`, comparisons, `+ - |`, `* / &`, a sign, `^`, and
what follows a value (calls, indices, primes, suffixes). Grouping brackets and a unary `+` leave no node.
A run of operators of one level is one flat node, and no parsed expression is deeper than `MAX_DEPTH` nodes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from pinnc.diagnostics import Source, SourceSpan

MAX_DEPTH = 256
NOWHERE = SourceSpan(Source("<generated>", ""), 1, 1, 1, 1)


@dataclass(frozen=True)
class Node:
    """Every node knows its place, which takes no part in comparison."""

    span: SourceSpan = field(default=NOWHERE, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Expression(Node):
    """A value, condition, shape, region or solver value."""


@dataclass(frozen=True)
class Number(Expression):
    """`12`, `.5`, `1e-3`, `2i`: unsigned ASCII text, whose digits and exponent may be of any length."""

    text: str

    @property
    def is_imaginary(self) -> bool:
        return self.text.endswith("i")


@dataclass(frozen=True)
class Column(Node):
    """`t = "Zeit"` or `v[1] = "Ux"`: the `title` that a name's column has in a data file."""

    name: str
    title: str


@dataclass(frozen=True)
class String(Expression):
    """`"data.csv"`, without the quotes. After `from`, or first in a call, it may have `columns (t = "Zeit")`."""

    text: str
    columns: tuple[Column, ...] = ()


@dataclass(frozen=True)
class Name(Expression):
    """`nu`, `u_xx`, and also `pi` (written `π` too), `inf`, `normal` and `boundary`."""

    text: str


COMPLEX = Name("complex")  # in the place of the bounds of an unknown or a control


@dataclass(frozen=True)
class Vector(Expression):
    """`(a, b)`, with two or more items: a vector, a point, a matrix of rows, or an open interval."""

    items: tuple[Expression, ...]


@dataclass(frozen=True)
class Interval(Expression):
    """`[0, 1]`. The cube `[0, 1]^3` is a `Power` of one."""

    low: Expression
    high: Expression


@dataclass(frozen=True)
class Call(Expression):
    """`sin(x)`, `u'(x = 0)`, `mlp(width = 8)`. A named argument is a `Compare` with the one operator `=`."""

    function: Expression
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Index(Expression):
    """`v[1]`."""

    base: Expression
    index: Expression


@dataclass(frozen=True)
class Prime(Expression):
    """`u''`, of order 2."""

    base: Expression
    order: int


@dataclass(frozen=True)
class Suffix(Expression):
    """`v[1]_xy`, with suffix `xy`. It follows a closing bracket or a prime; `u_x` is a `Name`."""

    base: Expression
    suffix: str


@dataclass(frozen=True)
class Power(Expression):
    """`x^2` or `x**2`."""

    base: Expression
    exponent: Expression


@dataclass(frozen=True)
class Negate(Expression):
    """`-x`. `-a*b` is a product of `-a` and `b`, and `-x^2` negates the power."""

    operand: Expression


@dataclass(frozen=True)
class Chain(Expression):
    """Two or more operands, read from left to right; `operators[i]` stands before `operands[i + 1]`."""

    operands: tuple[Expression, ...]
    operators: tuple[str, ...]


@dataclass(frozen=True)
class Product(Chain):
    """`a*b/c`, or the shape `A & B`: operators `*`, `/` and `&`."""


@dataclass(frozen=True)
class Sum(Chain):
    """`a + b - c`, or the shape `A | B - C`: operators `+`, `-` and `|`."""


@dataclass(frozen=True)
class Compare(Chain):
    """`0 < x <= 1`, or the slice or named argument `x = 0`: operators `=`, `<`, `<=`, `>` and `>=`."""


@dataclass(frozen=True)
class Not(Expression):
    """`not x < 0`."""

    operand: Expression


@dataclass(frozen=True)
class And(Expression):
    """`x = 0 and t = 1`, with two or more operands."""

    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Or(Expression):
    """`x = 0 or x = 1`, with two or more operands."""

    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Except(Expression):
    """`boundary except inlet except outlet`: the first operand without all the others."""

    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Restricted(Expression):
    """`BODY on REGION where CONDITION`, with one clause or both: `int(u on wall)`, or the region `A where x > 0`."""

    body: Expression
    region: Expression | None
    condition: Expression | None


@dataclass(frozen=True)
class Extent(Node):
    """`x in [0, 1]` or `(x, y) in SHAPE`: one part of a `domain`."""

    names: tuple[Name, ...]
    shape: Expression


@dataclass(frozen=True)
class Function(Node):
    """`u`, `v[2]`, `q(x)` or `v[2](x, t)`, as a `field` or `control` declares it. No coordinates means all."""

    name: Name
    size: Expression | None
    coordinates: tuple[Name, ...]


@dataclass(frozen=True)
class Law(Node):
    """`k(s in [300, 600])`, as a `field` declares it."""

    name: Name
    arguments: tuple[Extent, ...]


@dataclass(frozen=True)
class Setting(Node):
    """`tol = 1e-4`, `network y = mlp` (`function` is `y`), or `optimizer = adam, lbfgs` (two values)."""

    key: Name
    function: Name | None
    values: tuple[Expression, ...]


@dataclass(frozen=True)
class Statement(Node):
    """One line of a file. A name that it declares is never a reserved word."""


@dataclass(frozen=True)
class Domain(Statement):
    """`domain x in [0, 1], y in [0, 2]`."""

    extents: tuple[Extent, ...]


@dataclass(frozen=True)
class Time(Statement):
    """`time t in [0, 1]`."""

    name: Name
    interval: Expression


@dataclass(frozen=True)
class Coordinates(Statement):
    """`coordinates cylindrical(r)`, or `coordinates cartesian` with no radius."""

    system: Name
    radii: tuple[Name, ...]


@dataclass(frozen=True)
class Periodic(Statement):
    """`periodic x, y`."""

    names: tuple[Name, ...]


@dataclass(frozen=True)
class Param(Statement):
    """`param nu = 0.01`."""

    name: Name
    value: Expression


@dataclass(frozen=True)
class RangedParam(Statement):
    """`param mu in [1, 3]`."""

    name: Name
    interval: Expression


@dataclass(frozen=True)
class ParamFrom(Statement):
    """`param Temp, A0 from "data.csv"`."""

    names: tuple[Name, ...]
    path: String


@dataclass(frozen=True)
class Experiment(Statement):
    """`experiment run from "data.csv"`. Only `--set` gives it the label of one that is `chosen`."""

    name: Name
    path: String
    chosen: str | None = None


@dataclass(frozen=True)
class Let(Statement):
    """`let f = EXPR`, or `let g(z) = EXPR` with parameters."""

    name: Name
    parameters: tuple[Name, ...]
    value: Expression


@dataclass(frozen=True)
class Shape(Statement):
    """`shape hole = disk((0, 0), 1)`."""

    name: Name
    value: Expression


@dataclass(frozen=True)
class Region(Statement):
    """`region inlet = x = 0 where y < 1`."""

    name: Name
    value: Expression


@dataclass(frozen=True)
class Field(Statement):
    """`field u, v[2], q(x) in complex on SHAPE`; each clause is optional."""

    functions: tuple[Function | Law, ...]
    shape: Expression | None = None
    is_complex: bool = False


@dataclass(frozen=True)
class Control(Statement):
    """`control u(t) in BOUNDS on REGION where CONDITION`; each clause is optional."""

    function: Function
    bounds: Expression | None
    region: Expression | None
    condition: Expression | None


@dataclass(frozen=True)
class Unknown(Statement):
    """`unknown k = 0.5 in [0, inf]`, or `unknown k(run) = 0.5` for one `of` each experiment."""

    name: Name
    guess: Expression
    bounds: Expression | None
    of: tuple[Name, ...] = ()


@dataclass(frozen=True)
class Eigenvalue(Statement):
    """`eigenvalue lambda[5]`, or `eigenvalue lambda` for the lowest alone."""

    name: Name
    size: Expression | None


@dataclass(frozen=True)
class Equation(Statement):
    """`LABEL: LEFT = RIGHT on REGION where CONDITION`. The relation is `=`, or `<=` or `>=` for a bound."""

    label: Name | None
    left: Expression
    relation: str
    right: Expression
    region: Expression | None
    condition: Expression | None


@dataclass(frozen=True)
class Minimize(Statement):
    """`minimize int(u^2)`."""

    cost: Expression


@dataclass(frozen=True)
class Adjoint(Statement):
    """`adjoint w, q`."""

    names: tuple[Name, ...]


@dataclass(frozen=True)
class Observe(Statement):
    """`observe u, v from "data.csv" noise (0.1, 50)`, where the noise is a `Vector`; `noise sigma` is a `Name`.

    A function of names, such as `abs(u)`, may stand for a name.
    """

    names: tuple[Name | Call, ...]
    path: String
    noise: Expression | None


@dataclass(frozen=True)
class Guess(Statement):
    """`guess u = sin(x)`."""

    name: Name
    value: Expression


@dataclass(frozen=True)
class Exact(Statement):
    """`exact u = sin(x)`."""

    name: Name
    value: Expression


@dataclass(frozen=True)
class ExactFrom(Statement):
    """`exact u, v from "ref.csv"`."""

    names: tuple[Name, ...]
    path: String


@dataclass(frozen=True)
class Report(Statement):
    """`report drag = int(p on wall)`."""

    name: Name
    value: Expression


@dataclass(frozen=True)
class Solver(Statement):
    """`solver { ... }`."""

    settings: tuple[Setting, ...]


@dataclass(frozen=True)
class Program(Node):
    """A whole file; `span.source` is its text and name."""

    statements: tuple[Statement, ...]


def children(node: Node) -> Iterator[Node]:
    """The nodes directly under this one, in the order of the text."""
    for value in vars(node).values():
        for item in value if isinstance(value, tuple) else (value,):
            if isinstance(item, Node):
                yield item


def walk(node: Node) -> Iterator[Node]:
    """This node and every node under it, parents first."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending.extend(reversed(list(children(current))))
