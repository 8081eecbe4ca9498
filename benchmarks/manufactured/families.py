"""Ranged parameters, whose members span many decades or vanish at one value."""

import numpy as np

from .case import MODEST, TOLERANCES, Case, axes, between, decades, pick, rounded


def _members(low: float, high: float, *more: float, count: int = 17) -> np.ndarray:
    """Both ends and values between, evenly and, in a positive range, by decades."""
    inner = [np.linspace(low, high, count)[1:-1], np.geomspace(low, high, count)[1:-1] if low > 0 else []]
    return np.unique(np.concatenate([*inner, [low, high, *more]]))


def power_load(rng):
    (x,), size, power = axes(rng, "x", 2), decades(rng, -3, 3), int(rng.integers(2, 6))
    body = f"""
        field u
        -{x.length}^2*u'' = {size}*p^{power}
        u = 0 on boundary
    """
    fields = {"u": lambda p, s: size * p**power * s * (1 - s) / 2}
    members = {"p": _members(decades(rng, -2, -0.5), decades(rng, 0, 1.5))}
    return Case([x], body, pick(rng, TOLERANCES), fields, members=members)


def arrhenius(rng):
    """A rate that is exponential in the parameter feeds a decay."""
    (t,), size, rate = axes(rng, "t", 2), decades(rng, -3, 3), between(rng, 1, 4)
    body = f"""
        field u
        {t.length}*u' = {size}*exp(-p) - {rate}*u
        u = 0 at t = {t.low}
    """
    fields = {"u": lambda p, s: -size * np.exp(-p) * np.expm1(-rate * s) / rate}
    return Case([t], body, pick(rng, TOLERANCES), fields, members={"p": _members(0, between(rng, 5, 30))})


def cantilever(rng):
    (x,), size = axes(rng, "x", 1), decades(rng, -3, 3)
    body = f"""
        field u
        q*{x.length}^4*diff(u, x, 4) = {size}*p^3
        (u, u_x) = 0 at x = {x.low}
        (u_xx, u_xxx) = 0 at x = {x.high}
    """
    fields = {"u": lambda p, q, s: size * p**3 / q * s**2 * (6 - 4 * s + s**2) / 24}
    members = {"p": _members(decades(rng, -1.3, -0.3), 2, count=7), "q": _members(1, decades(rng, 0.5, 3), count=7)}
    return Case([x], body, pick(rng, MODEST), fields, members=members)


def vanishing(rng):
    """One member is zero, at an end of the range or inside it."""
    (x,), size, power = axes(rng, "x", 2), decades(rng, -3, 3), int(rng.integers(1, 4))
    root = pick(rng, (1, 3, between(rng, 1.2, 2.8)))
    body = f"""
        field u
        {x.length}^2*u'' = p^2*u
        u = 0 at x = {x.low}
        u = {size}*(p - {root})^{power} at x = {x.high}
    """
    fields = {"u": lambda p, s: size * (p - root) ** power * np.sinh(p * s) / np.sinh(p)}
    return Case([x], body, pick(rng, MODEST), fields, members={"p": _members(1, 3, root)})


def growth(rng):
    """The members' sizes show nowhere in the data."""
    (t,), size = axes(rng, "t", 2), decades(rng, -3, 3)
    body = f"""
        field u
        {t.length}*u' = p*u
        u = {size} at t = {t.low}
    """
    members = {"p": _members(between(rng, 0.1, 1), between(rng, 4, 16))}
    return Case([t], body, pick(rng, MODEST), {"u": lambda p, s: size * np.exp(p * s)}, members=members)


def absorber(rng):
    """The coefficient spans decades, and the members change in shape as well as size."""
    (x,), size = axes(rng, "x", 2), decades(rng, -3, 3)
    body = f"""
        field u
        p*({x.length}^2*u'' - u) = u - {size}
        u = 0 on boundary
    """

    def u(p, s):
        m = np.sqrt(1 + 1 / p)
        return size / (1 + p) * (1 - np.cosh(m * (s - 0.5)) / np.cosh(m / 2))

    members = {"p": _members(decades(rng, -2, 0), decades(rng, 2, 6))}
    return Case([x], body, pick(rng, MODEST), {"u": u}, members=members)


def second_order(rng):
    """A nonlinear decay, whose small members hardly change."""
    (t,), high = axes(rng, "t", 2), between(rng, 1, 10)
    body = f"""
        field u
        {t.length}*u' = -u^2
        u = p at t = {t.low}
    """
    members = {"p": _members(rounded(high * decades(rng, -4, -1)), high)}
    return Case([t], body, pick(rng, MODEST), {"u": lambda p, s: p / (1 + p * s)}, members=members)


def heat_amplitude(rng):
    (x, t), k = axes(rng, "xt", 2), between(rng, 0.05, 0.3)
    body = f"""
        field u
        {t.length}*u_t = {k}*{x.length}^2*u_xx
        u = 0 on boundary
        u = 10^p*sin(pi*X) at t = {t.low}
    """
    fields = {"u": lambda p, s, when: 10**p * np.sin(np.pi * s) * np.exp(-k * np.pi**2 * when)}
    members = {"p": _members(between(rng, -5, -1), between(rng, 1, 4), count=9)}
    return Case([x, t], body, pick(rng, MODEST), fields, members=members)


RECIPES = (power_load, arrhenius, cantilever, vanishing, growth, absorber, second_order, heat_amplitude)
