"""The functions of the language that take a complex argument. All others refuse one."""

from collections.abc import Callable

import sympy
from sympy import Expr, cos, sin

from pinnc.model.nodes import Pair
from pinnc.model.pairs import as_pair, conjugate, exp, log, modulus, phase, raised, squared_modulus, times
from pinnc.model.tensors import Tensor, tensor


def _over(z: Pair, w: Pair) -> Pair:
    return times(z, raised(w, sympy.S.NegativeOne))


def _turned(z: Pair) -> Pair:
    """i*z."""
    return Pair(-z.imaginary, z.real)


def _turned_back(z: Pair) -> Pair:
    return Pair(z.imaginary, -z.real)


def _sinh(z: Pair) -> Pair:
    return Pair(sympy.sinh(z.real) * cos(z.imaginary), sympy.cosh(z.real) * sin(z.imaginary))


def _cosh(z: Pair) -> Pair:
    return Pair(sympy.cosh(z.real) * cos(z.imaginary), sympy.sinh(z.real) * sin(z.imaginary))


def _scaled_cosh(z: Pair) -> Pair:
    """cosh(z)/cosh(re(z)), which cannot overflow."""
    return Pair(cos(z.imaginary), sympy.tanh(z.real) * sin(z.imaginary))


def _tanh(z: Pair) -> Pair:
    return _over(Pair(sympy.tanh(z.real) * cos(z.imaginary), sin(z.imaginary)), _scaled_cosh(z))


def norm(value: Tensor) -> Tensor:
    return tensor(sympy.sqrt(sympy.Add(*map(squared_modulus, value.flat))))


# What the functions of a real argument become for a complex one.
CONTINUED: dict[str, Callable[[Pair], Expr]] = {
    "abs": modulus,
    "exp": exp,
    "log": log,
    "sqrt": lambda z: raised(z, sympy.S.Half),
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "sech": lambda z: _over(as_pair(sympy.sech(z.real)), _scaled_cosh(z)),
    "sin": lambda z: _turned_back(_sinh(_turned(z))),
    "cos": lambda z: _cosh(_turned(z)),
    "tan": lambda z: _turned_back(_tanh(_turned(z))),
}
# These take each component of any value, real or complex.
OF_COMPONENTS: dict[str, Callable[[Expr], Expr]] = {
    "re": lambda entry: as_pair(entry).real,
    "im": lambda entry: as_pair(entry).imaginary,
    "conj": conjugate,
    "arg": phase,
}
