"""Complex values, as pairs of real ones. No `Pair` leaves the model: each part becomes a function or an equation."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import sympy
from sympy import Expr

from pinnc.components import part_names, whole_name
from pinnc.model.constants import power, product, shortened
from pinnc.model.faults import Fault
from pinnc.model.limits import MAX_NODES, too_large
from pinnc.model.nodes import Along, Over, Pair
from pinnc.model.tensors import Tensor, component_names, each, tensor

ZERO, ONE = sympy.S.Zero, sympy.S.One
MOST_FACTORS = 64  # of a whole power that is multiplied out, so that it has a derivative at 0
MOST_EXPANDED = 2_000
REAL_PARTS = "take `re(...)`, `im(...)`, `abs(...)` or `arg(...)` of it"


def as_pair(entry: Expr) -> Pair:
    return entry if isinstance(entry, Pair) else Pair(entry, ZERO)


def is_complex(value: Tensor) -> bool:
    return any(isinstance(entry, Pair) for entry in value.flat)


def partwise(function: Callable[[Expr], Expr], entry: Expr) -> Expr:
    """What is linear over the reals acts on each part."""
    return Pair(*map(function, entry.args)) if isinstance(entry, Pair) else function(entry)


def each_part(function: Callable[[Expr], Expr], value: Tensor) -> Tensor:
    return each(functools.partial(partwise, function), value)


def parts(value: Tensor) -> Tensor:
    """All the real scalars that it is made of, in one row."""
    return tensor([part for entry in value.flat for part in (entry.args if isinstance(entry, Pair) else [entry])])


def named_parts(name: str, value: Tensor) -> dict[str, Expr]:
    """The same by name: `v[1]`, or `re(v[1])` and `im(v[1])`."""
    named: dict[str, Expr] = {}
    for own, entry in zip(component_names(name, value.shape), value.flat, strict=True):
        named |= zip(part_names(own), entry.args, strict=True) if isinstance(entry, Pair) else {own: entry}
    return named


def renamed(name: str, value: Tensor, function: Callable[[str, Expr], Expr]) -> Tensor:
    """A tensor like `value`, of what the function makes of each part and its name."""
    made = (function(*item) for item in named_parts(name, value).items())
    return each(lambda entry: partwise(lambda _: next(made), entry), value)


def joined(leaves: Iterable[Expr]) -> dict[str, Expr]:
    """Functions or symbols by name, with `re(p)` and `im(p)` as the pair `p`."""
    groups = ((name, list(own)) for name, own in itertools.groupby(leaves, lambda leaf: whole_name(leaf.name)))
    return {name: Pair(*own) if own[1:] else own[0] for name, own in groups}


def blank(shape: tuple[int, ...], is_complex: bool = False) -> Tensor:
    """Zeros, as a pattern for `renamed`."""
    return np.full(shape, Pair(ZERO, ZERO) if is_complex else ZERO, object)


def equated(label: str, left: Tensor, right: Tensor) -> Iterator[tuple[str, Expr, Expr]]:
    """The real equations in `left = right`. A complex one has two, unless one of them holds as it stands."""
    for name, lhs, rhs in zip(component_names(label, left.shape), left.flat, right.flat, strict=True):
        sides = [(a, b) for a, b in zip(as_pair(lhs).args, as_pair(rhs).args, strict=True) if a != b]
        yield from ((own, *pair) for own, pair in zip(part_names(name) if sides[1:] else [name], sides, strict=False))


def residual(lhs: Expr, rhs: Expr) -> Expr:
    """`lhs - rhs`, which is a pair just where `equated` gives two equations."""
    real, imaginary = (a - b for a, b in zip(as_pair(lhs).args, as_pair(rhs).args, strict=True))
    return real + imaginary if ZERO in (real, imaginary) else Pair(real, imaginary)


@functools.lru_cache(maxsize=100_000)
def _holds_pair(node: sympy.Basic) -> bool:
    return isinstance(node, Pair) or any(map(_holds_pair, node.args))


@functools.lru_cache(maxsize=100_000)
def _nodes(node: sympy.Basic) -> int:
    return 1 + sum(map(_nodes, node.args))


def cancels(part: Expr) -> bool:
    """Whether it is 0 once its products are multiplied out. One that is large is not tried."""
    return part == 0 or (_nodes(part) < MOST_EXPANDED and _terms(part) < MOST_EXPANDED and sympy.expand_mul(part) == 0)


@functools.lru_cache(maxsize=100_000)
def _terms(node: sympy.Basic) -> int:
    """A bound on how many there are, multiplied out."""
    return (math.prod if node.is_Mul else sum)(map(_terms, node.args)) or 1


def paired(node: Any) -> Any:
    """What a sum, a product, a choice or an integral has made of pairs, as one pair. What is real stays as it is."""
    if isinstance(node, Pair) or not _holds_pair(node):
        return node
    match node:
        case sympy.Add():
            terms = (as_pair(paired(term)).args for term in node.args)
            return Pair(*(shortened(sympy.Add(*row)) for row in zip(*terms, strict=True)))
        case sympy.Mul():
            factors = [paired(factor) for factor in node.args]
            scale = product(factor for factor in factors if not isinstance(factor, Pair))
            return times(functools.reduce(times, (one for one in factors if isinstance(one, Pair))), as_pair(scale))
        case sympy.Pow():
            return raised(*map(paired, node.args))
        case sympy.Piecewise():
            cases = [(as_pair(paired(value)).args, condition) for value, condition in node.args]
            return Pair(*(sympy.Piecewise(*((own[i], condition) for own, condition in cases)) for i in (0, 1)))
        case Over() | Along():
            return partwise(lambda part: node.func(part, *node.args[1:]), paired(node.integrand))
    raise Fault("a complex value cannot stand here", REAL_PARTS)


def times(z: Pair, w: Pair) -> Pair:
    (a, b), (c, d) = z.args, w.args
    if _nodes(z) + _nodes(w) > MAX_NODES:  # each factor doubles a product, once it is written out
        raise too_large()
    return Pair(shortened(product((a, c)) - product((b, d))), shortened(product((a, d)) + product((b, c))))


def conjugate(entry: Expr) -> Expr:
    return Pair(entry.real, -entry.imaginary) if isinstance(entry, Pair) else entry


def squared_modulus(entry: Expr) -> Expr:
    return sympy.Add(*(power(part, sympy.Integer(2)) for part in as_pair(entry).args))


def modulus(z: Pair) -> Expr:
    """SymPy takes the root off again in `abs(z)^2`, and in every even power."""
    return sympy.sqrt(squared_modulus(z))


def phase(entry: Expr) -> Expr:
    """From above -pi up to pi. That of 0 is 0."""
    real, imaginary = as_pair(entry).args
    return sympy.Piecewise((sympy.pi, real < 0), (0, True)) if imaginary == 0 else sympy.atan2(imaginary, real)


def polar(size: Expr, angle: Expr) -> Pair:
    return Pair(size * sympy.cos(angle), size * sympy.sin(angle))


def exp(z: Pair) -> Pair:
    return polar(power(sympy.E, z.real), z.imaginary)


def log(z: Pair) -> Pair:
    return Pair(sympy.log(squared_modulus(z)) / 2, phase(z))


def raised(base: Expr, exponent: Expr) -> Expr:
    """`base^exponent`; if either is complex, on the principal branch."""
    if isinstance(exponent, Pair):
        return exp(times(exponent, log(base) if isinstance(base, Pair) else as_pair(sympy.log(base))))
    if not isinstance(base, Pair):
        return power(base, exponent)
    if not exponent.is_Integer or abs(exponent) > MOST_FACTORS:
        return polar(power(squared_modulus(base), exponent / 2), exponent * phase(base))
    if exponent < 0:
        return raised(times(conjugate(base), as_pair(1 / squared_modulus(base))), -exponent)
    if exponent < 2:
        return base if exponent else as_pair(ONE)
    half = raised(base, exponent // 2)
    return times(times(half, half), base) if exponent % 2 else times(half, half)
