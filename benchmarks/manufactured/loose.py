"""Hard problems under loose tolerances, where a poor solution is most easily taken for a fair one."""

import numpy as np
import sympy

from .case import MODEST, Case, axes, between, csv, decades, pick, rounded
from .quadrature import coarse, even, graded
from .smooth import X, written

LOOSE = (0.3, 0.1, 0.03)
MOVING = {"x": even(200, 2), "t": even(47, 2)}  # a front crosses these nodes at ever different places


def shock(rng):
    """Burgers' flux or that of traffic, with the speed of Rankine and Hugoniot."""
    (x, t), size, start = axes(rng, "xt"), decades(rng, -2, 2), between(rng, 0.45, 0.55)
    if rng.random() < 0.5:
        left, right = between(rng, 0.6, 1), between(rng, -0.4, -0.05)
        flux, speed = f"u^2/(2*{size})", (left + right) / 2
    else:
        left, right = between(rng, 0.05, 0.35), between(rng, 0.6, 0.95)
        flux, speed = f"u*(1 - u/{size})", 1 - left - right
    reach = 0.8  # slows the shock, so that it stays inside
    body = f"""
        field u
        {t.length}*u_t + {reach}*{x.length}*diff({flux}, x) = 0
        u = {size}*if(x < {x.at(start)}, {left}, {right}) at t = {t.low}
        u = {size}*{left} on x = {x.low}
        u = {size}*{right} on x = {x.high}
    """
    fields = {"u": lambda s, when: size * np.where(s < start + reach * speed * when, left, right)}
    return Case([x, t], body, pick(rng, LOOSE), fields, rules=MOVING)


def viscous_front(rng):
    (x, t), size, nu = axes(rng, "xt"), decades(rng, -2, 2), decades(rng, -4, -2)
    start, speed, jump = between(rng, 0.2, 0.4), between(rng, 0.1, 0.4), between(rng, 0.45, 0.8)
    body = f"""
        field u
        {t.length}*u_t + {x.length}*u*u_x/{size} = {nu}*{x.length}^2*u_xx
        u = {size}*({speed} - {jump}*tanh({jump}*(X - {start})/(2*{nu}))) at t = {t.low}
        u = {size}*({speed} - {jump}*tanh({jump}*(X - {start} - {speed}*T)/(2*{nu}))) on boundary
    """
    fields = {"u": lambda s, when: size * (speed - jump * np.tanh(jump * (s - start - speed * when) / (2 * nu)))}
    return Case([x, t], body, pick(rng, LOOSE), fields, rules=MOVING)


def obstacle(rng):
    """A loaded string lies on the floor, and leaves it smoothly at `free` from each end."""
    (x,), size, free = axes(rng, "x", 1), decades(rng, -2, 2), between(rng, 0.05, 0.4)
    body = f"""
        field u
        min(2*{size}/({free}*{x.length})^2 - u'', u) = 0
        u = {size} on boundary
    """
    fields = {"u": lambda s: size * np.maximum(1 - np.minimum(s, 1 - s) / free, 0) ** 2}
    return Case([x], body, pick(rng, (*LOOSE, *MODEST)), fields)


def moving_obstacle(rng):
    """The free boundary is at X = start + speed*T, and u = exp(speed*z) - 1 - speed*z at the distance z behind it."""
    (x, t), size = axes(rng, "xt", 1), decades(rng, -2, 2)
    start, speed = between(rng, 0.2, 0.4), between(rng, 0.2, 0.5)
    body = f"""
        field u
        let z = {speed}*max({start} + {speed}*T - X, 0)
        min({t.length}*u_t - {x.length}^2*u_xx + {size}*{speed}^2, u) = 0
        u = {size}*(exp(z) - 1 - z) on boundary
        u = {size}*(exp(z) - 1 - z) at t = {t.low}
    """

    def u(s, when):
        z = speed * np.maximum(start + speed * when - s, 0)
        return size * (np.expm1(z) - z)

    return Case([x, t], body, pick(rng, (*LOOSE, *MODEST)), {"u": u}, rules=MOVING)


def oscillation(rng):
    (t,), size, wave = axes(rng, "t"), decades(rng, -2, 2), decades(rng, 1.5, 3)
    body = f"""
        field u
        {t.length}^2*u'' = -{wave}^2*u
        (u, u') = ({size}, 0) at t = {t.low}
    """
    return Case([t], body, pick(rng, LOOSE), {"u": lambda s: size * np.cos(wave * s)}, rules={"t": even(1000, 3)})


def ripple(rng):
    """A fast source makes a ripple on a smooth solution, and the ripple is no small part of it."""
    (x,), size, wave, share = axes(rng, "x"), decades(rng, -2, 2), decades(rng, 1.7, 3.3), between(rng, 0.2, 1)
    body = f"""
        field u
        {x.length}*u' = {size}*(2*X + {share}*{wave}*cos({wave}*X))
        u = 0 at x = {x.low}
    """
    fields = {"u": lambda s: size * (s**2 + share * np.sin(wave * s))}
    return Case([x], body, pick(rng, LOOSE), fields, rules={"x": even(2000, 3)})


def corner(rng):
    """The singular harmonic function of an L-shape, whose lower right quarter is missing."""
    (x, y), size = axes(rng, "xy"), decades(rng, -2, 2)
    notch = f"box(({x.at(0.5)}, {y.low}), ({x.high}, {y.at(0.5)}))"
    body = f"""
        field u
        let angle = atan2(1 - X - Y, Y - X) + 3*pi/4
        lap(u) = 0
        u = {size}*((X - 0.5)^2 + (Y - 0.5)^2)^(1/3)*sin(2/3*angle) on boundary
    """

    def u(a, b):
        return (
            size * np.hypot(a - 0.5, b - 0.5) ** (2 / 3) * np.sin(2 / 3 * (np.arctan2(b - 0.5, a - 0.5) % (2 * np.pi)))
        )

    return Case(
        [x, y],
        body,
        pick(rng, (*LOOSE, 1e-2)),
        {"u": u},
        rules=dict.fromkeys("xy", coarse([0.5], 1e-3)),
        shape=f"box(({x.low}, {y.low}), ({x.high}, {y.high})) - {notch}",
        inside=lambda a, b: (a < 0.5) | (b > 0.5),
    )


def outflow_layer(rng):
    (x,), size, eps = axes(rng, "x"), decades(rng, -2, 2), decades(rng, -6, -2)
    body = f"""
        field u
        {x.length}*u' - {eps}*{x.length}^2*u'' = {size}
        u = 0 on boundary
    """
    fields = {"u": lambda s: size * (s - (np.exp((s - 1) / eps) - np.exp(-1 / eps)) / -np.expm1(-1 / eps))}
    return Case([x], body, pick(rng, LOOSE), fields, rules={"x": graded([1], eps)})


def fitted_coefficient(rng):
    """Dense exact readings of a positive u fix q = (u'' + f)/u."""
    (x,), size, count = axes(rng, "x", 1), decades(rng, -2, 2), pick(rng, (101, 201))
    u = 2 + between(rng, 0.3, 1) * sympy.sin(between(rng, 2, 5) * X + between(rng, 0, 3))
    q = 5 + between(rng, 2, 10) * sympy.exp(-(((X - between(rng, 0.3, 0.7)) / between(rng, 0.12, 0.4)) ** 2))
    body = f"""
        field u, q(x)
        -{x.length}^2*u'' + q*u = {size}*{written(q * u - u.diff(X, 2))}
        u = {size}*{written(u)} on boundary
        observe u from "readings.csv"
    """
    fields = {"u": sympy.lambdify(X, size * u), "q": sympy.lambdify(X, q)}
    shares = np.linspace(0, 1, count)
    files = {"readings.csv": csv(x=[x.at(rounded(share)) for share in shares], u=fields["u"](shares))}
    return Case([x], body, pick(rng, (0.03, *MODEST)), fields, files=files)


RECIPES = (
    *(shock, obstacle, oscillation, fitted_coefficient, viscous_front, corner),
    *(shock, ripple, moving_obstacle, fitted_coefficient, outflow_layer),
)
