"""A small problem built without the parser, and SymPy's own evaluation of an expression in it."""

import jax
import numpy as np
import sympy

from pinnc import codegen
from pinnc.codegen.loading import run
from pinnc.diagnostics import Source, SourceSpan
from pinnc.geometry import Box, Domain, Whole
from pinnc.model.nodes import Along, normal, rebuilt, substitute
from pinnc.model.problem import Equation, Function, ScalarProblem, Unknown

SOURCE = Source("handmade.pinn", "u = 0")
SPAN = SourceSpan(SOURCE, 1, 1, 1, 2)
x, y, t, s, a, k = sympy.symbols("x y t s a k", real=True)
u, v = (sympy.Function(name, real=True)(x, y, t) for name in "uv")
FIELDS = {u: sympy.sin(x + 2 * y) * sympy.exp(-t) + x * t, v: sympy.cos(x * y - t) + y**3 / 3}
VALUES = {a: sympy.Rational(3, 7), k: sympy.Rational(5, 4)}
POINT = {x: sympy.Rational(31, 100), y: sympy.Rational(137, 100), t: sympy.Rational(61, 100)}
NORMAL = {normal(0): sympy.Rational(3, 5), normal(1): sympy.Rational(-4, 5)}
RULE = [tuple(map(sympy.Rational, pair)) for pair in zip(*np.polynomial.legendre.leggauss(9), strict=True)]


def problem_of(*residuals, **changes):
    equations = (
        Equation(f"equation {i}", sympy.S(one), sympy.S.Zero, Whole(), SPAN) for i, one in enumerate(residuals)
    )
    parts = {
        "source": SOURCE,
        "domain": Domain(Box((0.0, 0.0), (1.0, 2.0)), (0.0, 1.0)),
        "coordinates": (x, y, t),
        "parameters": {a: VALUES[a]},
        "abbreviations": {},
        "functions": tuple(Function(field.name, field.name, field, "field", SPAN) for field in FIELDS),
        "equations": tuple(equations),
        "unknowns": (Unknown(k, float(VALUES[k]), SPAN),),
    }
    return ScalarProblem(**parts | changes)


def callables(fields=FIELDS):
    return {field.name: sympy.lambdify([(x, y, t)], value, "jax") for field, value in fields.items()}


def row(values):
    return np.array([[float(value) for value in values.values()]])


def computed(problem, label="equation 0"):
    """A residual at POINT, by the generated module's own `evaluate`."""
    module = run(codegen.generate(problem))
    numbers = jax.numpy.array(list(module["NUMBERS"].values()))
    return float(module["evaluate"](module["RESIDUALS"][label], callables(), row(POINT), row(NORMAL), numbers)[0])


def expected(expression):
    def integrated(node):
        if isinstance(node, Along):
            half, inner = (node.upper - node.lower) / 2, integrated(node.integrand)
            values = (weight * inner.xreplace({node.variable: node.lower + half * (1 + z)}) for z, weight in RULE)
            return half * sympy.Add(*values)
        return rebuilt(node, integrated)

    def number(node):
        return node.evalf(30) if isinstance(node, sympy.Expr) else node

    exact = integrated(substitute(sympy.S(expression), FIELDS)).xreplace(POINT | VALUES | NORMAL)
    return sympy.bottom_up(exact, number, atoms=True)
