"""Jets of closed forms against SymPy's derivatives."""

import numpy as np
import pytest
import sympy

from pinnc.model.formulas import to_formula
from pinnc.model.nodes import Abs, Clip
from pinnc.networks.jets import Basis, formula_jets, partial
from pinnc.networks.polynomials import Factors

x, y = sympy.symbols("x y", real=True)
POINTS = np.array([[0.3, 0.7], [0.6, 0.2]])
BASIS = Basis.spanning([partial((0, 0, 1)), partial((1, 1, 1, 1))])
SMOOTH = "sin cos tan asin acos atan sinh cosh tanh sech exp log erf erfc sqrt"


@pytest.mark.parametrize(
    "expression",
    [
        *(getattr(sympy, name)(x * y + y**2 / 4) for name in SMOOTH.split()),
        x**y,
        2**x / y,
        sympy.atan2(y, x - 1),
        Abs(x - y) ** 3,
        Clip(x * y**2, sympy.Rational(1, 10), 1),
        sympy.Piecewise((sympy.log(x - y), x > y), (x * y, True)),
    ],
    ids=str,
)
def test_jets_equal_symbolic_derivatives(expression):
    jets = formula_jets([to_formula(expression, (x, y))], POINTS, {}, BASIS)[:, 0]
    for ((axes, _),), found in zip(BASIS.components, jets, strict=True):
        derivative = expression.diff(*((x, y)[axis] for axis in axes)) if axes else expression
        expected = [float(derivative.subs({x: a, y: b})) for a, b in POINTS]
        np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-12)


def test_the_imaginary_part_of_a_complex_power_is_harmonic():
    z = ("complex", ("coordinate", 0), ("coordinate", 1))
    laplacian = (((0, 0), 1.0), ((1, 1), 1.0))
    basis = Basis.spanning([laplacian])
    jets = formula_jets([("imag", ("exp", ("mul", 2 / 3, ("log", z))))], POINTS, {}, basis)[:, 0]
    np.testing.assert_allclose(jets[0], ((POINTS[:, 0] + 1j * POINTS[:, 1]) ** (2 / 3)).imag)
    np.testing.assert_allclose(basis.select(laplacian) @ jets, 0.0, atol=1e-14)


@pytest.mark.parametrize("periodic", [False, True])
def test_polynomials_have_the_derivatives_of_their_values(periodic):
    factors, at, step = Factors(7, 1.0, 3.0, periodic), np.linspace(1.1, 3.9, 5), 1e-5
    assert np.linalg.matrix_rank(factors.derivatives(0, np.linspace(1, 4, 20))) == 7
    for order in range(4):
        slopes = (factors.derivatives(order, at + step) - factors.derivatives(order, at - step)) / (2 * step)
        np.testing.assert_allclose(factors.derivatives(order + 1, at), slopes, rtol=1e-6, atol=1e-5)
