"""The nodes differentiate as their meanings do, and formulas evaluate as SymPy does."""

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from pinnc.formula import evaluate
from pinnc.geometry import Boundary, Whole
from pinnc.model.formulas import from_formula, to_formula
from pinnc.model.nodes import (
    Abs,
    Along,
    At,
    Clip,
    Flux,
    Maximum,
    Minimum,
    Over,
    at,
    differentiate,
    sign,
    substitute,
    switches,
    unfold_fluxes,
)
from tests.model.texts import function, s, t, x

u = function("u", x, t)
POLYNOMIAL = x**3 * t + 2 * t**2 - x
HALF = sympy.Rational(1, 2)


def _compounds(inner):
    smooth = st.sampled_from([sympy.sin, sympy.atan, sympy.tanh, sympy.sech, sympy.erfc, lambda a: (2 + a**2) ** x])
    pairs = st.sampled_from([sympy.Add, sympy.Mul, Minimum, Maximum, lambda a, b: Clip(a, b, b + 1)])
    cases = st.builds(lambda a, b: sympy.Piecewise((a, (x < HALF) | (t > HALF)), (b, True)), inner, inner)
    return (
        st.builds(lambda f, a: f(a), smooth | st.just(Abs), inner)
        | st.builds(lambda f, *a: f(*a), pairs, inner, inner)
        | cases
    )


closed_forms = st.recursive(st.sampled_from([x, t, x * t - HALF, sympy.pi / 7]), _compounds, max_leaves=6)
POINT = {x: sympy.Rational(3137, 10000), t: sympy.Rational(7219, 10000)}


def number(expression, point=POINT):
    return float(evaluate(to_formula(expression, [x, t]), [float(point[x]), float(point[t])], {}))


def in_sympy(expression):
    expression = expression.replace(Clip, lambda z, low, high: Minimum(Maximum(z, low), high))
    return expression.replace(Minimum, lambda a, b: (a + b - abs(a - b)) / 2).replace(
        Maximum, lambda a, b: (a + b + abs(a - b)) / 2
    )


def meaning(expression):
    """The expression for a polynomial `u`, with its integrals done by SymPy."""
    return substitute(expression, {u: POLYNOMIAL}).replace(Along, lambda f, *limits: sympy.integrate(f, limits))


@given(closed_forms)
def test_a_formula_has_the_value_that_sympy_gives(expression):
    assert number(expression) == pytest.approx(float(in_sympy(expression).subs(POINT)))
    assert number(from_formula(to_formula(expression, [x, t]), [x, t])) == pytest.approx(number(expression))


@given(closed_forms)
def test_both_ways_to_differentiate_agree_with_differences(expression):
    step = sympy.Rational(1, 10**6)
    above, below = (number(expression, POINT | {x: POINT[x] + side * step}) for side in (1, -1))
    slope = pytest.approx((above - below) / (2 * float(step)), abs=1e-6)
    assert number(differentiate(expression, x)) == slope
    assert number(expression.diff(x)) == slope


@pytest.mark.parametrize("along", [x, t])
@pytest.mark.parametrize(
    "expression",
    [
        at(u.diff(x), {x: 1}),
        at(x * u, {x: t, t: x}),
        at(at(u, {x: t**2}), {t: 1 - x}),
        at(u, {x: u}),
        Along((s - t) * at(u, {t: s}), s, x, t**2),
        Along(u, x, 0, x),
        at(Along(x * at(u, {t: s}), s, 0, t), {x: s}).xreplace({s: t}),
    ],
)
def test_derivatives_commute_with_meaning(expression, along):
    assert sympy.expand(meaning(expression.diff(along)) - meaning(expression).diff(along)) == 0


def test_values_elsewhere_are_simultaneous_and_capture_nothing():
    assert meaning(at(u, {x: t, t: x})) == POLYNOMIAL.subs({x: t, t: x}, simultaneous=True)
    assert sympy.expand(meaning(at(Along(x * s, s, 0, 1), {x: s}))) == s / 2
    assert at(sympy.sin(x) * u, {x: 1}) == sympy.sin(1) * At(u, [x], [1])


def test_an_integral_over_a_region_is_a_number():
    total = Over(s * u, Whole(), (x, t))
    assert total.free_symbols == {s}
    assert (x * total).diff(x) == total == at(total, {x: 0})
    assert total.diff(s) == Over(u, Whole(), (x, t)) != Over(u, Boundary(), (x, t))


def test_a_flux_keeps_its_derivative_until_it_is_unfolded():
    kept = sympy.Derivative(Flux(sign(x - HALF) * u), x)
    assert kept.doit() == kept
    assert switches(kept) == [x - HALF]
    assert unfold_fluxes(kept.diff(t)) == sign(x - HALF) * u.diff(x, t)


def test_an_unknown_function_has_no_formula():
    with pytest.raises(ValueError, match="no closed form"):
        to_formula(sympy.sin(u), [x, t])


def test_other_symbols_become_parameters():
    assert evaluate(to_formula(s * x, [x]), [np.array([1.0, 2.0])], {"s": 3.0}).tolist() == [3, 6]
