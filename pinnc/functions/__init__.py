"""The one table of the language's scalar functions. It is plain data, so that both halves of the compiler can read it.

Slopes and definitions are formulas, as in `pinnc.formula`. Their coordinates are the arguments, and `F` is the value.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

F = ("parameter", "f")
Z = A = N = ("coordinate", 0)  # the only argument; the first of two; an order
B = ("coordinate", 1)


@dataclass(frozen=True)
class Function:
    slopes: tuple[Any, ...]  # along each argument; None for an order, which must be a constant
    scipy: str = ""  # its name in `scipy.special`, if NumPy lacks it
    jax: str = ""  # in place of `jax.numpy`'s, from JAX or `codegen.runtime`. With only `scipy`, JAX calls that.
    defined: Any = None  # by the others. A closed form holds this in its place.
    steps: Any = None  # it jumps wherever this is a whole number
    domain: tuple[float, float] = (-math.inf, math.inf)  # of its last argument
    bounds: tuple[float, float] | None = None  # of its values, unless it is monotonic on either side of zero
    rough: bool = False  # it may bend or jump where its arguments do not, as `atan(1/x)` and `asin(sin(x))` do
    tame: bool = False  # its value and its slopes are finite wherever its arguments are
    turns: bool = False  # it steps, peaks or turns while its argument is within about 1 of zero
    spellings: tuple[str, ...] = ()  # its names elsewhere

    @property
    def has_order(self) -> bool:
        return self.slopes[0] is None

    @property
    def is_hosted(self) -> bool:
        """Whether JAX must call SciPy for it."""
        return bool(self.scipy) and not self.jax


def _minus(a: Any) -> Any:
    return ("mul", -1.0, a)


def _neighbours(name: str, below: float, above: float) -> tuple[None, Any]:
    """The slopes of a Bessel function, from those of the orders on either side."""
    return None, ("add", ("mul", below, (name, ("add", N, -1.0), B)), ("mul", above, (name, ("add", N, 1.0), B)))


_ONE_PLUS_SQUARE = ("add", 1.0, ("mul", Z, Z))
_ONE_LESS_SQUARE = ("mul", ("add", 1.0, _minus(Z)), ("add", 1.0, Z))
_BELL = ("mul", 2 / math.sqrt(math.pi), ("exp", _minus(("mul", Z, Z))))
_PER_SQUARES = ("pow", ("add", ("mul", A, A), ("mul", B, B)), -1.0)
_RATIO = ("mul", A, ("pow", B, -1.0))
_POSITIVE = (0.0, math.inf)

FUNCTIONS: Mapping[str, Function] = {
    "sin": Function((("cos", Z),), bounds=(-1.0, 1.0), tame=True),
    "cos": Function((_minus(("sin", Z)),), bounds=(-1.0, 1.0), tame=True),
    "tan": Function((("add", 1.0, ("mul", F, F)),), bounds=(-math.inf, math.inf)),
    "asin": Function((("pow", _ONE_LESS_SQUARE, -0.5),), domain=(-1.0, 1.0), rough=True, spellings=("arcsin",)),
    "acos": Function((_minus(("pow", _ONE_LESS_SQUARE, -0.5)),), domain=(-1.0, 1.0), rough=True, spellings=("arccos",)),
    "atan": Function((("pow", _ONE_PLUS_SQUARE, -1.0),), rough=True, tame=True, turns=True, spellings=("arctan",)),
    "atan2": Function(
        (("mul", B, _PER_SQUARES), ("mul", -1.0, A, _PER_SQUARES)),
        bounds=(-math.pi, math.pi),
        rough=True,
        spellings=("arctan2",),
    ),
    "sinh": Function((("cosh", Z),)),
    "cosh": Function((("sinh", Z),)),
    "tanh": Function((("add", 1.0, _minus(("pow", F, 2))),), tame=True, turns=True),
    "sech": Function((("mul", -1.0, F, ("tanh", Z)),), jax="sech", defined=("pow", ("cosh", Z), -1.0), turns=True),
    "asinh": Function((("pow", _ONE_PLUS_SQUARE, -0.5),), tame=True, turns=True, spellings=("arcsinh", "arsinh")),
    "acosh": Function(
        (("mul", ("pow", ("add", Z, -1.0), -0.5), ("pow", ("add", Z, 1.0), -0.5)),),
        domain=(1.0, math.inf),
        rough=True,
        spellings=("arccosh", "arcosh"),
    ),
    "atanh": Function(
        (("pow", _ONE_LESS_SQUARE, -1.0),), jax="atanh", domain=(-1.0, 1.0), spellings=("arctanh", "artanh")
    ),
    "exp": Function((F,)),
    "log": Function((("pow", Z, -1.0),), domain=_POSITIVE, spellings=("ln",)),
    "log10": Function((("mul", ("pow", Z, -1.0), ("pow", ("log", 10.0), -1.0)),), domain=_POSITIVE, spellings=("lg",)),
    "sqrt": Function((("mul", 0.5, ("pow", F, -1.0)),), defined=("pow", Z, 0.5), domain=_POSITIVE),
    "abs": Function((("sign", Z),), rough=True, tame=True, spellings=("fabs",)),
    "sign": Function((0.0,), rough=True, tame=True, spellings=("sgn",)),
    "floor": Function((0.0,), steps=Z, rough=True, tame=True),
    "mod": Function(
        (1.0, _minus(("floor", _RATIO))),
        defined=("add", A, ("mul", -1.0, B, ("floor", _RATIO))),
        steps=_RATIO,
        rough=True,
        spellings=("fmod", "rem", "remainder", "modulo"),
    ),
    "erf": Function((_BELL,), "erf", "jax.lax.erf", turns=True),
    "erfc": Function((_minus(_BELL),), "erfc", "jax.lax.erfc", ("add", 1.0, _minus(("erf", Z))), turns=True),
    "besselj": Function(_neighbours("besselj", 0.5, -0.5), "jv", spellings=("jv", "jn", "j0", "j1")),
    "bessely": Function(_neighbours("bessely", 0.5, -0.5), "yv", domain=_POSITIVE, spellings=("yv", "yn", "y0", "y1")),
    "besseli": Function(_neighbours("besseli", 0.5, 0.5), "iv", spellings=("iv", "i0", "i1")),
    "besselk": Function(_neighbours("besselk", -0.5, -0.5), "kv", domain=_POSITIVE, spellings=("kv", "kn", "k0", "k1")),
    "hyp0f1": Function((None, ("mul", ("pow", N, -1.0), ("hyp0f1", ("add", N, 1.0), B))), "hyp0f1"),
}


def python(formula: Any, arguments: Sequence[str], called: Callable[[str], str]) -> str:
    """A slope as Python, in which the value is `f`. `called` gives the name to call for each function."""

    def text(node: Any, within: str = "") -> str:
        match node:
            case ("coordinate", index):
                return arguments[index]
            case ("parameter", name):
                return name
            case ("add", *terms):
                total = " + ".join(text(term) for term in terms).replace("+ -", "- ")
                return f"({total})" if within else total
            case ("mul", *factors):
                product = " * ".join(text(factor, "mul") for factor in factors)
                return f"({product})" if within == "pow" else product
            case ("pow", base, exponent):
                return f"{text(base, 'pow')} ** {exponent}"
            case (name, *operands):
                return f"{called(name)}({', '.join(map(text, operands))})"
        return repr(node)

    return text(formula)
