"""The SymPy nodes that the language needs beyond SymPy's own.

Beside these, an expression holds only rationals, `pi`, `E`, symbols, undefined functions, `Derivative`, `Add`, `Mul`,
`Pow`, the functions of `pinnc.model.functions`, and `Piecewise` over `< <= > >=`, `And`,
`Or`, `Not` and `ITE`. SymPy itself may rewrite some of them: `tan(x + pi/2)` is `-cot(x)`, `sqrt(x^2)` is `sympy.Abs`.

Every node differentiates correctly under `sympy.diff`, away from jumps; `differentiate` gives the same, faster. To put
a value in place of a coordinate use `at`, never `subs` or `xreplace`.
"""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import Boolean

from pinnc.geometry import Domain, Region, Shape, Whole
from pinnc.model.functions import STAIRS
from pinnc.model.opaque import Grid, Opaque

# A tiny length: the two sides of an interface are read at x ± NUDGE*normal. No user's name holds a space.
NUDGE = sympy.Symbol("nudge length", positive=True)


def normal(axis: int) -> sympy.Symbol:
    """A component of the region's unit normal. Axes count from 0, so `normal(0)` is what users call `normal[1]`."""
    return sympy.Symbol(f"normal[{axis + 1}]", real=True)


def is_normal(node: sympy.Basic) -> bool:
    return isinstance(node, sympy.Symbol) and node.name.startswith("normal[")


def _argument(index: int) -> Any:
    return property(lambda node: node.args[index])


class _Real(sympy.Expr):
    is_commutative = True
    is_real = True
    is_number = False


class At(_Real):
    """`body` with some coordinates replaced, all at once: `u_x(x = 0)`. Build it with `at`.

    As `at` builds it, `body` is a function, an abbreviation or a `Derivative`. The values may hold anything.
    """

    def __new__(cls, body: sympy.Expr, coordinates: Any, values: Any) -> "At":
        return super().__new__(cls, body, sympy.Tuple(*coordinates), sympy.Tuple(*values))

    body = _argument(0)

    @property
    def place(self) -> dict[sympy.Symbol, sympy.Expr]:
        return dict(zip(self.args[1], self.args[2], strict=True))

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        return (self.body.free_symbols - set(self.args[1])) | self.args[2].free_symbols

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        place = self.place
        rates = {symbol: sympy.S.One} | {name: differentiate(value, symbol) for name, value in place.items()}
        return sympy.Add(*(rate * at(differentiate(self.body, by), place) for by, rate in rates.items() if rate != 0))


class Over(_Real):
    """The integral over a region, in that region's own measure: a number. `ScalarProblem.over` builds one.

    It binds the normal and `variables`, the coordinates of space and time. A ranged parameter stays free.
    """

    def __new__(cls, integrand: sympy.Expr, region: Region | Opaque, variables: Any) -> sympy.Expr:
        if integrand == 0:
            return sympy.S.Zero
        return super().__new__(cls, sympy.S(integrand), Opaque(region), sympy.Tuple(*variables))

    integrand = _argument(0)

    @property
    def region(self) -> Region:
        return self.args[1].record

    @property
    def variables(self) -> tuple[sympy.Symbol, ...]:
        return tuple(self.args[2])

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        return {symbol for symbol in self.integrand.free_symbols - set(self.variables) if not is_normal(symbol)}

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        if symbol in self.variables or is_normal(symbol):
            return sympy.S.Zero
        return Over(differentiate(self.integrand, symbol), *self.args[1:])


class Largest(Over):
    """The largest value of the `integrand` over a region. The smallest is `-Largest(-integrand)`."""

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr | None:
        return None if symbol in self.free_symbols else sympy.S.Zero


class Along(_Real):
    """The integral over one variable, which it binds; the other coordinates stay free, and the limits may hold them.

    The variable is a coordinate, as in `int(u, x)`, or a real symbol of its own, which reaches functions through `At`.
    """

    def __new__(cls, integrand: sympy.Expr, variable: sympy.Symbol, lower: sympy.Expr, upper: sympy.Expr) -> sympy.Expr:
        if integrand == 0 or lower == upper:
            return sympy.S.Zero
        return super().__new__(cls, sympy.S(integrand), variable, sympy.S(lower), sympy.S(upper))

    integrand = _argument(0)
    variable = _argument(1)
    lower = _argument(2)
    upper = _argument(3)

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        return (self.integrand.free_symbols - {self.variable}) | self.lower.free_symbols | self.upper.free_symbols

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        """Leibniz's rule."""
        inner = sympy.S.Zero if symbol == self.variable else differentiate(self.integrand, symbol)
        rates = ((self.upper, differentiate(self.upper, symbol)), (self.lower, -differentiate(self.lower, symbol)))
        ends = (rate * at(self.integrand, {self.variable: end}) for end, rate in rates if rate != 0)
        return sympy.Add(Along(inner, *self.args[1:]), *ends)


class Table(_Real):
    """A grid read at `arguments`, one for each of its axes."""

    def __new__(cls, grid: Grid | Opaque, *arguments: sympy.Expr) -> "Table":
        return super().__new__(cls, Opaque(grid), *arguments)

    @property
    def grid(self) -> Grid:
        return self.args[0].record

    @property
    def arguments(self) -> tuple[sympy.Expr, ...]:
        return self.args[1:]

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        grid = self.grid
        return sympy.Add(
            *(
                differentiate(argument, symbol)
                * Table(replace(grid, slopes=tuple(sorted((*grid.slopes, axis)))), *self.arguments)
                for axis, argument in enumerate(self.arguments)
                if axis not in grid.slopes
            )
        )


class LawAt(_Real):
    """The derivative of some order of the law with that `symbol`, at `argument`: `k'(T)`."""

    def __new__(cls, symbol: sympy.Symbol, order: int, argument: sympy.Expr) -> "LawAt":
        return super().__new__(cls, symbol, sympy.Integer(order), argument)

    symbol = _argument(0)
    order = _argument(1)
    argument = _argument(2)

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        return differentiate(self.argument, symbol) * LawAt(self.symbol, self.order + 1, self.argument)


class FromPotential(_Real):
    """The value `T` at which the integral of a grid reaches `potential`. It equals `T` at the grid's second knot."""

    def __new__(cls, grid: Grid | Opaque, potential: sympy.Expr) -> "FromPotential":
        return super().__new__(cls, Opaque(grid), potential)

    potential = _argument(1)

    @property
    def grid(self) -> Grid:
        return self.args[0].record

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        return differentiate(self.potential, symbol) / Table(self.args[0], self)


_carried = functools.lru_cache(maxsize=1024)(Opaque)  # the `repr` of a large shape takes long


class Inside(Boolean):
    """The condition that a `place`, with one value for each axis of space, lies in a closed shape."""

    def __new__(cls, shape: Shape | Opaque, *place: sympy.Expr) -> Boolean:
        node = super().__new__(cls, _carried(shape), *place)
        return sympy.S(bool(node.holds(*map(float, place)))) if all(x.is_number for x in place) else node

    @property
    def shape(self) -> Shape:
        return self.args[0].record

    @property
    def place(self) -> tuple[sympy.Expr, ...]:
        return self.args[1:]

    @property
    def binary_symbols(self) -> set[sympy.Basic]:
        return set()

    def holds(self, *coordinates: Any) -> np.ndarray:
        """At coordinates that broadcast together."""
        at = np.stack(np.broadcast_arrays(*coordinates), axis=-1)
        return Domain(self.shape).contains(Whole(), at.reshape(-1, len(coordinates))).reshape(at.shape[:-1])


class Delta(_Real):
    """`Delta(coordinate, position)` is `delta(coordinate - position)`, for a constant position."""

    coordinate = _argument(0)
    position = _argument(1)

    def _eval_derivative(self, symbol: sympy.Symbol) -> None:
        return None


class Flux(_Real):
    """`Flux(body)` stands under a `Derivative` along which `body` may jump, and keeps it from being carried out.

    `div(k*grad(T))` with `k = if(y > 0.5, ...)` is `k*T_xx + Derivative(Flux(k*T_y), y)`. The derivation turns each
    into conditions on the interface, or refuses; only then may it call `unfold_fluxes`.
    """

    body = _argument(0)

    def _eval_derivative(self, symbol: sympy.Symbol) -> None:
        return None


class Pair(sympy.Expr):
    """A complex value, by its two real parts. See `pinnc.model.pairs`."""

    is_commutative = True
    is_number = False

    real = _argument(0)
    imaginary = _argument(1)


class Abs(sympy.Abs):
    """SymPy's, for an argument that is real whether or not SymPy can prove it."""

    @classmethod
    def eval(cls, argument: sympy.Expr) -> sympy.Expr | None:
        return abs(argument) if argument.is_Number else None

    def _eval_power(self, exponent: sympy.Expr) -> sympy.Expr | None:
        return self.args[0] ** exponent if exponent.is_Integer and exponent.is_even else None

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        return sign(self.args[0]) * differentiate(self.args[0], symbol)


class sign(sympy.sign):
    """SymPy's, for a real argument. Its derivative is the one away from the jump."""

    is_real = True

    @classmethod
    def eval(cls, argument: sympy.Expr) -> sympy.Expr | None:
        return sympy.sign(argument) if argument.is_Number else None

    def doit(self, **hints: Any) -> sympy.Expr:
        return sign(self.args[0].doit(**hints))

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        return sympy.S.Zero


class Minimum(sympy.Function):
    """The smaller of two. SymPy's `Min` tries to order its arguments, which is slow."""

    is_real = True

    @classmethod
    def eval(cls, a: sympy.Expr, b: sympy.Expr) -> sympy.Expr | None:
        if a.is_Number and b.is_Number:
            return min(a, b)
        return a if b in (a, sympy.oo) else b if a == sympy.oo else None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return (1 + sign(self.args[2 - argindex] - self.args[argindex - 1])) / 2


class Maximum(sympy.Function):
    """The larger of two."""

    is_real = True

    @classmethod
    def eval(cls, a: sympy.Expr, b: sympy.Expr) -> sympy.Expr | None:
        if a.is_Number and b.is_Number:
            return max(a, b)
        return a if b in (a, -sympy.oo) else b if a == -sympy.oo else None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return (1 + sign(self.args[argindex - 1] - self.args[2 - argindex])) / 2


class Clip(sympy.Function):
    """`Clip(z, lower, upper)`. With an infinite bound it becomes a `Minimum`, a `Maximum`, or `z`."""

    is_real = True

    @classmethod
    def eval(cls, z: sympy.Expr, lower: sympy.Expr, upper: sympy.Expr) -> sympy.Expr | None:
        if lower == -sympy.oo or upper == sympy.oo or (z.is_Number and lower.is_Number and upper.is_Number):
            return Minimum(Maximum(z, lower), upper)
        return None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        z, lower, upper = self.args
        above, beyond = sign(z - lower), sign(z - upper)
        return (above - beyond, 1 - above, 1 + beyond)[argindex - 1] / 2


def walk(expression: sympy.Basic, closed: tuple[type, ...] = ()) -> Iterator[sympy.Basic]:
    """Every distinct node once, in a fixed order, without looking into nodes of the `closed` kinds."""
    seen, pending = {expression}, [expression]
    while pending:
        yield (node := pending.pop())
        fresh = [] if isinstance(node, closed) else [part for part in dict.fromkeys(node.args) if part not in seen]
        seen.update(fresh)
        pending.extend(reversed(fresh))


def rebuilt(node: sympy.Basic, visit: Callable[[Any], Any]) -> Any:
    """The node over its visited arguments. An `At` is pushed down again, and a `Derivative` carried out."""
    if isinstance(node, At):
        return at(visit(node.body), {name: visit(value) for name, value in node.place.items()})
    arguments = [visit(argument) for argument in node.args]
    if all(new is old or new == old for new, old in zip(arguments, node.args, strict=True)):
        return node
    if isinstance(node, sympy.Derivative):
        return functools.reduce(differentiate, node.variables, arguments[0])
    return node.func(*arguments)


def substitute(expression: sympy.Basic, replacements: Mapping[Any, Any]) -> Any:
    """Puts expressions in place of functions, abbreviations or numbers, and carries out the derivatives of them."""

    @functools.cache
    def visit(node: sympy.Basic) -> sympy.Basic:
        return replacements[node] if node in replacements else rebuilt(node, visit)

    return visit(expression)


def unfold_fluxes(expression: sympy.Expr) -> sympy.Expr:
    """The expression away from every jump: `Flux` is dropped, and the derivatives around it are carried out."""

    @functools.cache
    def visit(node: sympy.Basic) -> sympy.Basic:
        return visit(node.body) if isinstance(node, Flux) else rebuilt(node, visit)

    return visit(expression)


def at(expression: sympy.Expr, place: Mapping[sympy.Symbol, Any]) -> sympy.Expr:
    """The value elsewhere. Closed forms take the values directly; functions and their derivatives get an `At`."""
    values = {name: sympy.S(value) for name, value in place.items() if value != name}

    def moved(body: sympy.Expr, to: Mapping[sympy.Symbol, sympy.Expr]) -> sympy.Expr:
        names = sorted((name for name in body.free_symbols & set(to) if to[name] != name), key=lambda name: name.name)
        return At(body, names, [to[name] for name in names]) if names else body

    def without(*bound: sympy.Symbol) -> dict[sympy.Symbol, sympy.Expr]:
        return {name: value for name, value in values.items() if name not in bound}

    @functools.cache
    def visit(node: sympy.Basic) -> sympy.Basic:
        match node:
            case sympy.Symbol():
                return values.get(node, node)
            case AppliedUndef() | sympy.Derivative():
                return moved(node, values)
            case At():
                return moved(node.body, values | {name: visit(value) for name, value in node.place.items()})
            case Over():
                inner = without(*node.variables, *filter(is_normal, values))
                return node.func(at(node.integrand, inner), *node.args[1:])
            case Along():
                inner, variable = without(node.variable), node.variable
                taken = sympy.Tuple(*inner.values()).free_symbols
                while variable in taken:  # a value must not be captured
                    taken |= node.integrand.free_symbols
                    variable = sympy.Symbol(f"{variable.name}0", real=True)
                integrand = at(node.integrand, inner | {node.variable: variable})
                return Along(integrand, variable, visit(node.lower), visit(node.upper))
        return rebuilt(node, visit)

    return visit(expression) if values else expression


@functools.lru_cache(maxsize=100_000)
def differentiate(expression: sympy.Expr, symbol: sympy.Symbol) -> sympy.Expr:
    """One derivative along a symbol, away from jumps. Unlike `sympy.diff`, it visits a shared node once."""
    parts = expression.args
    if not parts:
        return sympy.S.One if expression == symbol else sympy.S.Zero
    if isinstance(expression, sympy.Piecewise):
        cases = [(differentiate(value, symbol), condition) for value, condition in parts]
        return sympy.Piecewise(*cases) if any(rate != 0 for rate, _ in cases) else sympy.S.Zero  # building one is slow
    if isinstance(expression, sympy.sign):
        return sympy.S.Zero
    if isinstance(expression, At | Over | Along | Table | LawAt | FromPotential):
        return expression._eval_derivative(symbol)
    if isinstance(expression, AppliedUndef) or not isinstance(
        expression, sympy.Add | sympy.Mul | sympy.Pow | sympy.Function
    ):
        return expression.diff(symbol)
    rates = [(index, rate) for index, part in enumerate(parts) if (rate := differentiate(part, symbol)) != 0]
    return sympy.Add(*(_partial(expression, index) * rate for index, rate in rates))


def _partial(node: sympy.Expr, index: int) -> sympy.Expr:
    """The derivative of a node along one of its arguments."""
    match node:
        case sympy.Add():
            return sympy.S.One
        case sympy.Mul():
            return sympy.Mul(*node.args[:index], *node.args[index + 1 :])
        case sympy.Pow():
            return node * sympy.log(node.base) if index else node.exp * node.base ** (node.exp - 1)
        case sympy.Abs():
            return sign(node.args[0])
    return node.fdiff(index + 1)


def switches(expression: sympy.Expr) -> list[sympy.Expr]:
    """The expressions whose changes of sign make a written-out expression jump: `y - 1/2` for `if(y > 0.5, a, b)`.

    The slope of a table jumps at every knot, and is given as itself. So is an `Inside`. Nothing under an `Over`
    makes it jump.
    """
    found = []
    for node in walk(expression, closed=(Over,)):
        if isinstance(node, sympy.Rel):
            found.append(node.lhs - node.rhs)
        elif isinstance(node, sympy.sign):
            found.append(node.args[0])
        elif isinstance(node, STAIRS):
            found.append(sympy.sin(sympy.pi * node.filled(node.entry.steps)))
        elif isinstance(node, Inside) or (isinstance(node, Table) and node.grid.slopes):
            found.append(node)
    return list(dict.fromkeys(found))
