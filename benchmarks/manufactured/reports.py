"""Reports that are small beside their fields: tails, near cancellations, and zeros by symmetry."""

import numpy as np

from .case import MODEST, TOLERANCES, Case, axes, between, decades, pick


def decay_tail(rng):
    (t,), size, rate = axes(rng, "t"), decades(rng, -3, 24), between(rng, 4, 50)
    body = f"""
        field u
        {t.length}*u' = -{rate}*u
        u = {size} at t = {t.low}
        report left = u(t = {t.high})
    """
    return Case([t], body, pick(rng, MODEST), {"u": lambda s: size * np.exp(-rate * s)}, {"left": size * np.exp(-rate)})


def shield(rng):
    (x,), size, m = axes(rng, "x"), decades(rng, -3, 12), between(rng, 4, 35)
    body = f"""
        field u
        {x.length}^2*u'' = {m}^2*u
        u = {size} at x = {x.low}
        u = 0 at x = {x.high}
        report leak = -u'(x = {x.high})
        report behind = int(u where x > {x.at(0.75)})
    """
    scale = size / np.sinh(m)
    numbers = {"leak": scale * m / x.length, "behind": scale * x.length * (np.cosh(m / 4) - 1) / m}
    return Case([x], body, pick(rng, MODEST), {"u": lambda s: scale * np.sinh(m * (1 - s))}, numbers)


def heat_tail(rng):
    (x, t), size, k = axes(rng, "xt"), decades(rng, -3, 6), between(rng, 0.4, 3)
    body = f"""
        field u
        {t.length}*u_t = {k}*{x.length}^2*u_xx
        u = 0 on boundary
        u = {size}*sin(pi*X) at t = {t.low}
        report left = int(u at t = {t.high})
    """
    fields = {"u": lambda s, when: size * np.sin(np.pi * s) * np.exp(-k * np.pi**2 * when)}
    return Case([x, t], body, pick(rng, MODEST), fields, {"left": 2 / np.pi * x.length * fields["u"](0.5, 1)})


def _odd_load(rng, imbalance: float) -> Case:
    (x,), size = axes(rng, "x"), decades(rng, -3, 6)
    body = f"""
        field u
        -{x.length}^2*u'' = {size}*(4*pi^2*sin(2*pi*X) + 2*{imbalance})
        u = 0 on boundary
        report net = int(u)
        report middle = u(x = {x.at(0.5)})
    """
    fields = {"u": lambda s: size * (np.sin(2 * np.pi * s) + imbalance * s * (1 - s))}
    numbers = {"net": size * imbalance * x.length / 6, "middle": size * imbalance / 4}
    return Case([x], body, pick(rng, TOLERANCES), fields, numbers, cancels=True)


def near_balance(rng):
    return _odd_load(rng, decades(rng, -10, -2))


def balance(rng):
    return _odd_load(rng, 0)


def near_period(rng):
    """An oscillator is read just after it passes through zero."""
    (t,), size, detuning, turns = axes(rng, "t"), decades(rng, -3, 6), decades(rng, -9, -2), int(rng.integers(1, 4))
    body = f"""
        field u
        let w = ({turns}*pi + {detuning})/{t.length}
        u'' = -w^2*u
        (u, u') = (0, {size}*w) at t = {t.low}
        report miss = u(t = {t.high})
    """
    fields = {"u": lambda s: size * np.sin((turns * np.pi + detuning) * s)}
    numbers = {"miss": size * (-1) ** turns * np.sin(detuning)}
    return Case([t], body, pick(rng, TOLERANCES), fields, numbers, cancels=True)


def even_fin(rng):
    (x,), size, m = axes(rng, "x"), decades(rng, -3, 6), between(rng, 1, 8)
    body = f"""
        field u
        {x.length}^2*u'' = {m}^2*u
        u = {size} on boundary
        report tilt = int(u*(X - 0.5))
        report slope = u'(x = {x.at(0.5)})
        report least = u(x = {x.at(0.5)})
    """
    fields = {"u": lambda s: size * np.cosh(m * (s - 0.5)) / np.cosh(m / 2)}
    return Case([x], body, pick(rng, TOLERANCES), fields, {"tilt": 0, "slope": 0, "least": fields["u"](0.5)})


def lift(rng):
    """A harmonic function that is even in y, or nearly."""
    (x, y), size, m = axes(rng, "xy"), decades(rng, -3, 6), between(rng, 1, 3)
    tilt = pick(rng, (0, decades(rng, -8, -2)))
    body = f"""
        field u
        lap(u) = 0
        u = {size}*(exp({m}*X)*cos({m}*(Y - 0.5)) + {tilt}*Y) on boundary
        report lift = int(u_y)
    """
    fields = {"u": lambda a, b: size * (np.exp(m * a) * np.cos(m * (b - 0.5)) + tilt * b)}
    return Case([x, y], body, pick(rng, MODEST), fields, {"lift": size * tilt * x.length}, cancels=True)


RECIPES = (decay_tail, near_balance, even_fin, shield, near_period, balance, heat_tail, lift)
