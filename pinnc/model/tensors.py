"""Vectors and matrices, as NumPy arrays of SymPy scalars, and their algebra."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import sympy

from pinnc.model.faults import Fault
from pinnc.model.limits import MAX_NODES, too_large
from pinnc.model.nodes import Abs

Tensor: TypeAlias = np.ndarray


def tensor(items: Any) -> Tensor:
    return np.array(items, dtype=object)


def build(shape: tuple[int, ...], entry: Callable[..., Any]) -> Tensor:
    if math.prod(shape) > MAX_NODES or len(shape) > 8:
        raise too_large()
    return tensor([entry(*index) for index in np.ndindex(shape)]).reshape(shape)


def each(function: Callable[..., Any], *values: Tensor) -> Tensor:
    """The function of corresponding components of tensors of one shape."""
    return build(values[0].shape, lambda *index: function(*(value[index] for value in values)))


def described(shape: tuple[int, ...]) -> str:
    if len(shape) < 2:
        return f"a vector of {shape[0]}" if shape else "a scalar"
    return f"a {' by '.join(map(str, shape))} {'matrix' if len(shape) == 2 else 'array'}"


def component_names(name: str, shape: tuple[int, ...]) -> Iterator[str]:
    """`v[1]`, `v[2]`, ..., or the name itself for a scalar."""
    return (name + "".join(f"[{i + 1}]" for i in index) for index in np.ndindex(shape))


def stacked(items: Sequence[Tensor]) -> Tensor:
    shape = common_shape("the items of a vector", items)
    return build((len(items), *shape), lambda first, *rest: items[first][rest])


def common_shape(what: str, values: Sequence[Tensor]) -> tuple[int, ...]:
    for other in values:
        if other.shape != values[0].shape:
            message = f"{what} differ in shape: {described(values[0].shape)} and {described(other.shape)}"
            raise Fault(message, "take a component such as `v[1]`, or use `dot`, `dn` or `identity` to match them")
    return values[0].shape


def _mismatch(name: str, needs: str, *values: Tensor) -> Fault:
    given = " and ".join(described(value.shape) for value in values)
    return Fault(f"`{name}` cannot take {given}", f"it needs {needs}")


def dot(a: Tensor, b: Tensor) -> Tensor:
    """Sums over the last index of `a` and the first of `b`. Two scalars count as vectors of one component."""
    if a.ndim == b.ndim == 0:
        return tensor(a.item() * b.item())
    if a.shape[-1:] != b.shape[:1]:
        raise _mismatch("dot", "vectors or matrices whose inner sizes agree", a, b)
    if a.size * b.size // len(b) > MAX_NODES:
        raise too_large()
    cut = a.ndim - 1
    return build(
        a.shape[:-1] + b.shape[1:], lambda *i: sympy.Add(*(a[*i[:cut], k] * b[k, *i[cut:]] for k in range(len(b))))
    )


def inner(a: Tensor, b: Tensor) -> Tensor:
    if a.shape != b.shape:
        raise _mismatch("inner", "two values of one shape", a, b)
    return tensor(sympy.Add(*(p * q for p, q in zip(a.flat, b.flat, strict=True))))


def outer(a: Tensor, b: Tensor) -> Tensor:
    return build(a.shape + b.shape, lambda *i: a[i[: a.ndim]] * b[i[a.ndim :]])


def cross(a: Tensor, b: Tensor) -> Tensor:
    if a.shape != b.shape or a.shape not in ((2,), (3,)):
        raise _mismatch("cross", "two vectors of 3 components, or two of 2", a, b)
    if len(a) == 2:
        return tensor(a[0] * b[1] - a[1] * b[0])
    return build((3,), lambda i: a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2])


def norm(a: Tensor) -> Tensor:
    return tensor(sympy.sqrt(inner(a, a).item()) if a.ndim else Abs(a.item()))


def transpose(a: Tensor) -> Tensor:
    if a.ndim not in (0, 2):
        raise _mismatch("transpose", "a matrix; for vectors use `dot` or `outer`", a)
    return a.T


def trace(a: Tensor) -> Tensor:
    if a.ndim and (a.ndim != 2 or a.shape[0] != a.shape[1]):
        raise _mismatch("trace", "a square matrix", a)
    return tensor(sympy.Add(*a.diagonal())) if a.ndim else a


ALGEBRA: dict[str, tuple[int, Callable[..., Tensor]]] = {
    **{function.__name__: (2, function) for function in (dot, inner, outer, cross)},
    **{function.__name__: (1, function) for function in (norm, transpose, trace)},
}
