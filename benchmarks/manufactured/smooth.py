"""Plain smooth problems: a random function, and the source that makes it the solution."""

import numpy as np
import sympy

from .case import MODEST, TOLERANCES, Case, axes, between, decades, pick
from .quadrature import even

X, Y, T = sympy.symbols("X Y T")


def written(expression) -> str:
    return f"({sympy.sstr(expression, full_prec=False).replace('**', '^')})"


def profile(rng, share):
    """A function of size 1 with a turn or two."""
    wave = between(rng, 0.5, 1) * sympy.sin(between(rng, 2, 6) * share + between(rng, 0, 3))
    trend = pick(rng, (share**2, sympy.exp(-share), 1 / (1 + share**2), sympy.log(1 + share)))
    return wave + between(rng, -1, 1) * trend


def _case(rng, coordinates, u, size, body, **more):
    function = sympy.lambdify([sympy.Symbol(axis.name.upper()) for axis in coordinates], size * u)
    tol = pick(rng, TOLERANCES if len(coordinates) == 1 else MODEST)
    return Case(coordinates, body, tol, {"u": function}, **more)


def cubic_decay(rng):
    (t,), size, u, rate = axes(rng, "t", 2), decades(rng, -2, 2), profile(rng, T), between(rng, 0.5, 3)
    body = f"""
        field u
        {t.length}*u' + {rate}*u^3/{size}^2 = {size}*{written(u.diff(T) + rate * u**3)}
        u = {size}*{written(u.subs(T, 0))} at t = {t.low}
    """
    return _case(rng, [t], u, size, body)


def spring(rng):
    (t,), size, u = axes(rng, "t", 2), decades(rng, -2, 2), profile(rng, T)
    damping, stiffness = between(rng, 0.1, 3), between(rng, 5, 100)
    force = u.diff(T, 2) + damping * u.diff(T) + stiffness * u
    body = f"""
        field u
        {t.length}^2*u'' + {damping}*{t.length}*u' + {stiffness}*u = {size}*{written(force)}
        u = {size}*{written(u)} at t = {t.low}
        {t.length}*u' = {size}*{written(u.diff(T))} at t = {t.low}
    """
    return _case(rng, [t], u, size, body)


def rod(rng):
    (x,), size, u = axes(rng, "x", 2), decades(rng, -2, 2), profile(rng, X)
    k, loss = 1 + between(rng, 0, 3) * X**2, between(rng, 0.1, 10)
    body = f"""
        field u
        -{x.length}^2*diff({written(k)}*u', x) + {loss}*u = {size}*{written(loss * u - (k * u.diff(X)).diff(X))}
        u = {size}*{written(u)} at x = {x.low}
        {x.length}*u' + u = {size}*{written(u.diff(X) + u)} at x = {x.high}
        report energy = int(u^2)
    """
    energy = size**2 * x.length * even(8, 10).integral(sympy.lambdify(X, u**2))
    return _case(rng, [x], u, size, body, numbers={"energy": energy})


def reactor(rng):
    (x,), size, u, flow = axes(rng, "x", 2), decades(rng, -2, 2), profile(rng, X), between(rng, -8, 8)
    source = flow * u.diff(X) - u.diff(X, 2) + sympy.exp(u)
    body = f"""
        field u
        -{x.length}^2*u'' + {flow}*{x.length}*u' + exp(u/{size})*{size} = {size}*{written(source)}
        u = {size}*{written(u)} on boundary
    """
    return _case(rng, [x], u, size, body)


def heat(rng):
    (x, t), size, k = axes(rng, "xt", 2), decades(rng, -2, 2), between(rng, 0.05, 1)
    u = profile(rng, X) * sympy.exp(-between(rng, 0.2, 2) * T) + between(rng, -1, 1) * X * T
    body = f"""
        field u
        {t.length}*u_t = {k}*{x.length}^2*u_xx + {size}*{written(u.diff(T) - k * u.diff(X, 2))}
        u = {size}*{written(u)} on boundary
        u = {size}*{written(u)} at t = {t.low}
    """
    return _case(rng, [x, t], u, size, body)


def poisson(rng):
    (x, y), size, u = axes(rng, "xy", 2), decades(rng, -2, 2), profile(rng, X) * profile(rng, Y)
    body = f"""
        field u
        {x.length}^2*lap(u) = {size}*{written(u.diff(X, 2) + u.diff(Y, 2))}
        u = {size}*{written(u)} on boundary
    """
    disk = {
        "shape": f"disk(({x.at(0.5)}, {y.at(0.5)}), {x.length}/2)",
        "inside": lambda a, b: np.hypot(a - 0.5, b - 0.5) < 0.5,
    }
    return _case(rng, [x, y], u, size, body, **pick(rng, ({}, disk)))


def crossing(rng):
    """An unknown place: where a fin has cooled to a given share."""
    (x,), size, m, place = axes(rng, "x", 2), decades(rng, -2, 2), between(rng, 1, 4), between(rng, 0.15, 0.6)
    u = sympy.cosh(m * (1 - X)) / sympy.cosh(m)
    body = f"""
        field u
        unknown a = {x.at(0.7)} in [{x.low}, {x.high}]
        u'' = ({m}/{x.length})^2*u
        u = {size} at x = {x.low}
        u' = 0 at x = {x.high}
        u(x = a) = {size}*{written(u.subs(X, place))}
    """
    return _case(rng, [x], u, size, body, numbers={"a": x.at(place)})


RECIPES = (cubic_decay, spring, rod, reactor, heat, poisson, crossing)
