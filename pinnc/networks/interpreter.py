"""Runs a small traced program with NumPy. A call then takes about as long as XLA's, and nothing is compiled.

XLA takes as long to compile even the least program as to run it a thousand times, and a solve has dozens of them.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from jax.extend.core import ClosedJaxpr, JaxprEqn  # slow to import

Operation: TypeAlias = Callable[..., Any]

STEP = 2000  # the elements that NumPy goes through in the time that it takes to begin

_ELEMENTWISE: Mapping[str, Operation] = {
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh")},
    **{name: getattr(np, name) for name in ("tanh", "exp", "log", "sqrt", "square", "pow", "abs", "sign", "add")},
    **{"add_any": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "neg": np.negative},
    **{"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater},
    **{"ge": np.greater_equal, "and": np.logical_and, "or": np.logical_or, "not": np.logical_not},
    **{"max": np.maximum, "min": np.minimum, "stop_gradient": np.asarray},
    "rsqrt": lambda z: 1 / np.sqrt(z),
}


class _Step(NamedTuple):
    """Its operands and results are places in one list of values."""

    operation: Operation
    operands: list[int]
    result: int | slice
    spent: set[int]  # the operands that no later step reads


def interpreted(program: ClosedJaxpr, most: float) -> Callable[..., list[np.ndarray]] | None:
    """The program as a function of NumPy arrays, unless it goes through more than `most` elements."""
    count = len(program.jaxpr.invars)
    values: list[Any] = [None] * count
    equations: list[tuple[JaxprEqn, list[int], range]] = []
    results = _inlined(program, range(count), values, equations)
    steps, needed, work = [], set(results), 0
    for equation, operands, places in reversed(equations):
        if needed.isdisjoint(places):
            continue
        work += STEP + max(math.prod(one.aval.shape) for one in equation.outvars)  # type: ignore[attr-defined]
        if work > most or not (operation := _operation(equation)):
            return None
        result = slice(places.start, places.stop) if equation.primitive.multiple_results else places.start
        steps.append(_Step(operation, operands, result, set(operands) - needed))
        needed.update(operands)
    steps.reverse()

    @np.errstate(all="ignore")
    def run(*arrays: np.ndarray) -> list[np.ndarray]:
        known = [*arrays, *values[count:]]
        for operation, operands, result, spent in steps:
            known[result] = operation(*[known[place] for place in operands])
            for place in spent:  # so that the next result gets memory that is still in cache
                known[place] = None
        return [known[place] for place in results]

    return run


def _inlined(
    program: ClosedJaxpr, given: Sequence[int], values: list[Any], equations: list[tuple[JaxprEqn, list[int], range]]
) -> list[int]:
    """Adds its equations, with those of all that it calls, and its constants. Gives the places of its results."""

    def added(*new: Any) -> range:
        values.extend(new)
        return range(len(values) - len(new), len(values))

    def place(one: Any) -> int:
        return added(np.asarray(one.val, one.aval.dtype))[0] if hasattr(one, "val") else places[one]

    jaxpr: Any = program.jaxpr
    constants = (np.asarray(value, one.aval.dtype) for value, one in zip(program.consts, jaxpr.constvars, strict=True))
    places = dict(zip([*jaxpr.invars, *jaxpr.constvars], [*given, *added(*constants)], strict=True))
    for equation in jaxpr.eqns:
        operands = list(map(place, equation.invars))
        if body := {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}.get(equation.primitive.name):
            results: Sequence[int] = _inlined(equation.params[body], operands, values, equations)
        else:
            equations.append((equation, operands, results := added(*[None] * len(equation.outvars))))
        places.update(zip(equation.outvars, results, strict=True))
    return list(map(place, jaxpr.outvars))


def _operation(equation: Any) -> Operation | None:
    """None for any other, and for whole and complex numbers, on which NumPy's rules are not XLA's."""
    name, given, result = equation.primitive.name, equation.params, equation.outvars[0].aval
    if result.dtype.kind not in "fb" or any(one.aval.dtype.kind == "c" for one in equation.invars):
        return None
    match name:
        case "integer_pow":
            return functools.partial(_power, exponent=given["y"])
        case "convert_element_type":
            return lambda z: z.astype(result.dtype, copy=False)
        case "select_n" if equation.invars[0].aval.dtype == bool and len(equation.invars) == 3:
            return lambda condition, unmet, met: np.where(condition, met, unmet)
        case "reshape" | "squeeze" if name == "squeeze" or given["dimensions"] is None:
            return lambda z: z.reshape(result.shape)
        case "broadcast_in_dim":
            own = dict(zip(given["broadcast_dimensions"], equation.invars[0].aval.shape, strict=True))
            shape = tuple(own.get(axis, 1) for axis in range(result.ndim))
            return lambda z: z.reshape(shape) if shape == result.shape else np.full(result.shape, z.reshape(shape))
        case "transpose":
            return lambda z: z.transpose(given["permutation"])
        case "slice":
            strides = given["strides"] or itertools.repeat(1)
            return operator.itemgetter(tuple(map(slice, given["start_indices"], given["limit_indices"], strides)))
        case "split":
            ends = itertools.pairwise(itertools.accumulate(given["sizes"], initial=0))
            parts = [(*[slice(None)] * given["axis"], slice(*pair)) for pair in ends]
            return lambda z: [z[part] for part in parts]
        case "concatenate":
            return lambda *parts: np.concatenate(parts, given["dimension"])
        case "stack":
            return lambda *parts: np.stack(parts, given["axis"])
        case "pad" if all(min(low, high) >= 0 == between for low, high, between in given["padding_config"]):
            inner = tuple(slice(low, -high or None) for low, high, _ in given["padding_config"])
            return functools.partial(_padded, result.shape, inner)
        case "reduce_sum":
            return lambda z: z.sum(given["axes"])
        case "dot_general" if not given["dimension_numbers"][1][0]:
            return functools.partial(np.tensordot, axes=given["dimension_numbers"][0])
    return _ELEMENTWISE.get(name)


def _power(z: np.ndarray, exponent: int) -> np.ndarray:
    """By squaring: beyond a square, NumPy's own takes a logarithm."""
    if exponent < 0:
        return 1 / _power(z, -exponent)
    if exponent <= 2:
        return z**exponent
    return np.square(_power(z, exponent // 2)) * z if exponent % 2 else np.square(_power(z, exponent // 2))


def _padded(shape: tuple[int, ...], inner: tuple[slice, ...], z: np.ndarray, filling: np.ndarray) -> np.ndarray:
    padded = np.full(shape, filling)
    padded[inner] = z
    return padded
