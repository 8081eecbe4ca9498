"""The functions of the table as SymPy nodes. Those that SymPy would not rewrite well are made from their entries."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import sympy

from pinnc.formula import NUMPY, Formula, evaluate
from pinnc.functions import FUNCTIONS, Function

_SYMPYS_OWN = "sin cos tan asin acos atan atan2 sinh cosh tanh sech exp log erf erfc sign"


class Listed(sympy.Function):
    """A real function with the slopes of its entry. SymPy finds its digits in mpmath, under the name of its class."""

    is_real = True
    entry: ClassVar[Function]

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return self.filled(self.entry.slopes[argindex - 1])

    def filled(self, formula: Formula) -> sympy.Expr:
        """A formula of the entry, at these arguments."""
        return _exact(evaluate(formula, self.args, {"f": self}, _ON_FORMULAS))

    def _eval_evalf(self, prec: int) -> sympy.Expr | None:
        if self.entry.scipy and self.is_number:  # mpmath may take minutes at a high order
            return sympy.Float(NUMPY[type(self).__name__](*map(float, self.args)), precision=prec)
        return super()._eval_evalf(prec)


class floor(Listed):
    entry = FUNCTIONS["floor"]

    @classmethod
    def eval(cls, z: sympy.Expr) -> sympy.Expr | None:
        return whole if z.is_number and (whole := sympy.floor(z)).is_Number else None


class mod(Listed):
    entry = FUNCTIONS["mod"]

    @classmethod
    def eval(cls, a: sympy.Expr, b: sympy.Expr) -> sympy.Expr | None:
        return a - b * floor(a / b) if a.is_number and b.is_number else None


class _FirstKind(Listed):
    """An even order is smooth in z^2. The slopes of `besselj(0, sqrt(x^2 + y^2))` are written in it, without 0/0."""

    square: ClassVar[int]  # f(n, z) = (z/2)^n/n! hyp0f1(n + 1, square*z^2/4)

    def fdiff(self, argindex: int = 2) -> sympy.Expr:
        order, z = self.args
        if not (has_root(z) and order.is_even and order >= 0):
            return super().fdiff(argindex)
        free = sympy.Dummy(real=True)
        series = (free / 2) ** order / sympy.factorial(order) * NODES["hyp0f1"](order + 1, self.square * free**2 / 4)
        return z * sympy.expand_mul(series.diff(free) / free).xreplace({free: z})  # this root cancels that of z'


class besselj(_FirstKind):
    entry, square = FUNCTIONS["besselj"], -1


class besseli(_FirstKind):
    entry, square = FUNCTIONS["besseli"], 1


def has_root(z: sympy.Expr) -> bool:
    return any(
        factor.is_Pow and factor.exp == sympy.S.Half and not factor.is_number for factor in sympy.Mul.make_args(z)
    )


def _exact(operand: Any) -> sympy.Expr:
    return operand if isinstance(operand, sympy.Basic) else sympy.Rational(repr(float(operand)))


_WRITTEN: dict[str, Any] = {
    **{name: getattr(sympy, name) for name in _SYMPYS_OWN.split()},
    **{"abs": sympy.Abs, "floor": floor, "mod": mod, "besselj": besselj, "besseli": besseli},
}
# The class of each function's nodes. A root is a power, and has none.
NODES: Mapping[str, Any] = {
    name: _WRITTEN.get(name) or type(name, (Listed,), {"entry": entry})
    for name, entry in FUNCTIONS.items()
    if name != "sqrt"
}
_NAMES = {kind: name for name, kind in NODES.items()}
_ON_FORMULAS: Mapping[str, Callable[..., sympy.Expr]] = {
    name: lambda *operands, kind=kind: kind(*map(_exact, operands))
    for name, kind in {**NODES, "add": sympy.Add, "mul": sympy.Mul, "pow": sympy.Pow}.items()
}


def name_of(node: sympy.Basic) -> str | None:
    """The name in the table of a node's function."""
    return next((_NAMES[kind] for kind in type(node).__mro__ if kind in _NAMES), None)


def kinds(wanted: Callable[[Function], Any]) -> tuple[type[sympy.Function], ...]:
    """The classes of the functions whose entries are wanted."""
    return tuple(kind for name, kind in NODES.items() if wanted(FUNCTIONS[name]))


STAIRS = kinds(lambda entry: entry.steps)
TURNING = kinds(lambda entry: entry.turns)
