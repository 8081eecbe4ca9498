"""Jets: a value together with chosen derivatives, carried through sums, products and functions in one pass."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pinnc.formula import NUMPY, Formula, Operations, evaluate
from pinnc.functions import FUNCTIONS, Z
from pinnc.spec import VALUE, Derivative

Axes: TypeAlias = tuple[int, ...]
Products: TypeAlias = tuple[tuple[tuple[int, ...], float], ...]  # a sum of (components to multiply, coefficient)


def partial(axes: Axes) -> Derivative:
    return ((axes, 1.0),)


def raised(derivative: Derivative, axis: int) -> Derivative:
    """Differentiated once more, along an axis."""
    return tuple(sorted((tuple(sorted((*axes, axis))), factor) for axes, factor in derivative))


def _partitions(axes: Axes) -> Iterator[tuple[Axes, ...]]:
    if not axes:
        yield ()
        return
    for blocks in _partitions(axes[:-1]):
        yield (*blocks, axes[-1:])
        for index, block in enumerate(blocks):
            yield (*blocks[:index], block + axes[-1:], *blocks[index + 1 :])


def _splits(axes: Axes) -> Iterator[tuple[Axes, Axes]]:
    """Every way to share the axes between two factors, so that each gets at least one."""
    for mask in itertools.product((True, False), repeat=len(axes)):
        if any(mask) and not all(mask):
            yield tuple(itertools.compress(axes, mask)), tuple(itertools.compress(axes, [not kept for kept in mask]))


@dataclass(frozen=True)
class Basis:
    """The derivatives that a jet carries, the value first. A combination such as a Laplacian is one component."""

    components: tuple[Derivative, ...]

    @staticmethod
    def spanning(derivatives: Iterable[Derivative]) -> "Basis":
        """The smallest basis that holds the derivatives, and all that the chain rule needs for them."""
        wanted = set(derivatives)
        plain = {()} | {part for d in wanted for axes, _ in d for part, _ in _splits(axes)}
        plain |= {axes for d in wanted for axes, _ in d if len(d) == 1 or min(len(other) for other, _ in d) < 2}
        merged = sorted(d for d in wanted if not all(axes in plain for axes, _ in d))
        return Basis((*map(partial, sorted(plain, key=lambda axes: (len(axes), axes))), *merged))

    def select(self, derivative: Derivative) -> np.ndarray:
        """The coefficients that give a derivative from the components."""
        coefficients = np.zeros(len(self.components))
        for part, factor in [(derivative, 1.0)] if derivative in self.components else _parts(derivative):
            coefficients[self.components.index(part)] += factor
        return coefficients

    def holds(self, derivative: Derivative) -> bool:
        return derivative in self.components or all(part in self.components for part, _ in _parts(derivative))

    @functools.cached_property
    def order(self) -> int:
        return max(len(axes) for derivative in self.components for axes, _ in derivative)

    @functools.cached_property
    def chain_rule(self) -> tuple[Products, ...]:
        """Faà di Bruno's formula for each component, less its first term: one product for each partition."""
        return self._products(lambda axes: (sorted(blocks) for blocks in _partitions(axes) if len(blocks) > 1))

    @functools.cached_property
    def product_rule(self) -> tuple[Products, ...]:
        """Leibniz's rule for each component, less the two terms in which one factor takes every derivative."""
        return self._products(_splits)

    def _products(self, ways: Callable[[Axes], Iterable[Sequence[Axes]]]) -> tuple[Products, ...]:
        rules = []
        for derivative in self.components:
            sums: dict[tuple[int, ...], float] = {}
            for axes, factor in derivative:
                for blocks, count in Counter(map(tuple, ways(axes))).items():
                    key = tuple(self.components.index(partial(block)) for block in blocks)
                    sums[key] = sums.get(key, 0.0) + factor * count
            rules.append(tuple(sums.items()))
        return tuple(rules)


def _parts(derivative: Derivative) -> list[tuple[Derivative, float]]:
    return [(partial(axes), factor) for axes, factor in derivative]


@functools.cache
def along_one_axis(order: int) -> Basis:
    return Basis.spanning([partial((0,) * order)])


def _is(number: float, part: Any) -> bool:
    return isinstance(part, float | int) and part == number


def _product(*factors: Any) -> Any:
    """Known zeros and ones cost nothing."""
    if any(_is(0, factor) for factor in factors):
        return 0.0
    return functools.reduce(lambda a, b: a * b, [factor for factor in factors if not _is(1, factor)] or [1.0])


def _sum(terms: Iterable[Any]) -> Any:
    return functools.reduce(lambda a, b: a + b, [term for term in terms if not _is(0, term)] or [0.0])


@dataclass(frozen=True)
class Jet:
    """One array or plain number for each component of the basis. `operations` are NumPy's or JAX's."""

    basis: Basis
    parts: tuple[Any, ...]
    operations: Operations

    __array_ufunc__ = None  # NumPy's scalars must leave arithmetic to this class

    @property
    def value(self) -> Any:
        return self.parts[0]

    def like(self, parts: Iterable[Any]) -> "Jet":
        return Jet(self.basis, tuple(parts), self.operations)

    def lift(self, other: Any) -> "Jet":
        return other if isinstance(other, Jet) else self.like([other] + [0.0] * (len(self.parts) - 1))

    def __add__(self, other: Any) -> "Jet":
        return self.like(map(_sum, zip(self.parts, self.lift(other).parts, strict=True)))

    def __mul__(self, other: Any) -> "Jet":
        a, b = self.parts, self.lift(other).parts
        derivatives = (
            _sum([_product(a[0], b[c]), _product(a[c], b[0]), *(_product(n, a[i], b[j]) for (i, j), n in rule)])
            for c, rule in enumerate(self.basis.product_rule)
            if c
        )
        return self.like([_product(a[0], b[0]), *derivatives])

    def __neg__(self) -> "Jet":
        return self * -1.0

    def __sub__(self, other: Any) -> "Jet":
        return self + -other

    def __rsub__(self, other: Any) -> "Jet":
        return -self + other

    def __pow__(self, exponent: Any) -> "Jet":
        if isinstance(exponent, Jet):
            return (exponent * self.apply("log")).apply("exp")
        factors = [math.prod(exponent - i for i in range(k)) for k in range(self.basis.order + 1)]
        return self.compose([factor and factor * self.value ** (exponent - k) for k, factor in enumerate(factors)])

    __radd__ = __add__
    __rmul__ = __mul__

    def compose(self, slopes: Sequence[Any]) -> "Jet":
        """The jet of `f(self)`, where `slopes[k]` is the k-th derivative of `f` at the value."""
        parts = [slopes[0]]
        for part, rule in zip(self.parts[1:], self.basis.chain_rule[1:], strict=True):
            by_order = (
                _sum(_product(n, *(self.parts[i] for i in blocks)) for blocks, n in rule if len(blocks) == k)
                for k in range(2, len(slopes))
            )
            parts.append(_sum(map(_product, slopes[1:], [part, *by_order])))
        return self.like(parts)

    def apply(self, name: str, *orders: Any, value: Any = None) -> "Jet":
        """The jet of a named function, whose derivatives are the jet of its slope, one order lower."""
        value = self.operations[name](*orders, self.value) if value is None else value
        if not (order := self.basis.order):
            return self.like([value])
        z = Jet(along_one_axis(order - 1), (self.value, 1.0, *[0.0] * order)[:order], self.operations)
        own = {"f": z.apply(name, *orders, value=value)}
        slope = evaluate(_SLOPES[name], (*orders, z), own, {**_ARITHMETIC, **_functions(z.lift)})
        return self.compose([value, *z.lift(slope).parts])


# Of the functions that have one argument beside any order.
_SLOPES: Mapping[str, Formula] = {
    **{name: entry.slopes[-1] for name, entry in FUNCTIONS.items() if len(entry.slopes) == 1 + entry.has_order},
    "softplus": ("mul", ("add", ("tanh", ("mul", Z, 0.5)), 1.0), 0.5),
}
_ARITHMETIC: Operations = {"add": NUMPY["add"], "mul": NUMPY["mul"], "pow": pow}


def _functions(lift: Callable[[Any], Jet]) -> Operations:
    def applied(name: str, *operands: Any) -> Jet:
        return lift(operands[-1]).apply(name, *(lift(order).value for order in operands[:-1]))

    return {name: functools.partial(applied, name) for name in _SLOPES}


def jets_of(
    formulas: Sequence[Formula], columns: Any, parameters: Mapping[str, float], basis: Basis, operations: Operations
) -> tuple[Jet, ...]:
    """The jets of closed forms, where `columns[axis]` holds that coordinate at every point."""
    coordinates = [
        Jet(basis, (column, *(dict(d).get((axis,), 0.0) for d in basis.components[1:])), operations)
        for axis, column in enumerate(columns)
    ]
    return evaluate(("all", *formulas), coordinates, parameters, _on_jets(coordinates[0].lift, operations))


def formula_jets(
    formulas: Sequence[Formula], points: np.ndarray, parameters: Mapping[str, float], basis: Basis
) -> np.ndarray:
    """The jets of closed forms at points of shape (count, axes), as an array (components, formulas, count)."""
    jets = np.empty((len(basis.components), len(formulas), len(points)))
    with np.errstate(all="ignore"):  # in a branch that is not taken, or in the slope at the very tip of a corner
        found = jets_of(formulas, np.ascontiguousarray(points.T), parameters, basis, NUMPY)
    for index, jet in enumerate(found):
        for component, part in enumerate(jet.parts):
            jets[component, index] = part
    jets[~np.isfinite(jets)] = 0.0
    return jets


def _on_jets(lift: Callable[[Any], Jet], plain: Operations) -> Operations:
    """The operations of a formula, for jets."""

    def either(condition: Any, met: Any, unmet: Any) -> Jet:
        return lift(met).like(
            plain["if"](condition, a, b) for a, b in zip(lift(met).parts, lift(unmet).parts, strict=True)
        )

    def on_values(name: str) -> Callable[..., Any]:
        return lambda *operands: plain[name](*(lift(operand).value for operand in operands))

    less = on_values("less")
    return {
        **plain,
        **_functions(lift),
        **{name: lambda z, name=name: lift(z).like(map(plain[name], lift(z).parts)) for name in ("real", "imag")},
        "less": less,
        "less_equal": on_values("less_equal"),
        "if": either,
        "min": lambda *operands: functools.reduce(lambda a, b: either(less(a, b), a, b), operands),
        "max": lambda *operands: functools.reduce(lambda a, b: either(less(a, b), b, a), operands),
        "pow": lambda base, exponent: lift(base) ** exponent,
        "atan2": lambda y, x: lift(0.0).like(map(plain["imag"], (lift(x) + 1j * lift(y)).apply("log").parts)),
        "all": lambda *operands: tuple(map(lift, operands)),
    }


VALUE_ONLY = Basis((VALUE,))
