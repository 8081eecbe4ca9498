"""Fields and coefficients far from 1, small rises on large levels, and systems whose parts differ by many decades."""

import numpy as np

from .case import MODEST, TOLERANCES, Case, axes, between, decades, pick, rounded


def extreme_rod(rng):
    (x,), size, k, m = axes(rng, "x", 6), decades(rng, -12, 20), decades(rng, -12, 20), between(rng, 1, 8)
    body = f"""
        field u
        {k}*u'' = {k}*({m}/{x.length})^2*u
        u = {size} at x = {x.low}
        u' = 0 at x = {x.high}
        report flux = -{k}*u'(x = {x.low})
    """
    fields = {"u": lambda s: size * np.cosh(m * (1 - s)) / np.cosh(m)}
    return Case([x], body, pick(rng, TOLERANCES), fields, {"flux": k * size * m / x.length * np.tanh(m)})


def small_rise(rng):
    (x,), level = axes(rng, "x"), decades(rng, 0, 9)
    rise = rounded(level * decades(rng, -7, -2))
    body = f"""
        field u
        -{x.length}^2*u'' = {rise}*pi^2*sin(pi*X)
        u = {level} on boundary
        report rise = u(x = {x.at(0.5)}) - {level}
    """
    return Case([x], body, pick(rng, TOLERANCES), {"u": lambda s: level + rise * np.sin(np.pi * s)}, {"rise": rise})


def trace_product(rng):
    """A decay with a tiny branch, whose product decays in turn."""
    (t,), size, branch = axes(rng, "t", 6), decades(rng, 0, 20), decades(rng, -12, -3)
    first, second = between(rng, 0.5, 3), between(rng, 4, 9)
    body = f"""
        field a, b
        {t.length}*a' = -{first}*a
        {t.length}*b' = {branch}*a - {second}*b
        (a, b) = ({size}, 0) at t = {t.low}
    """
    fields = {
        "a": lambda s: size * np.exp(-first * s),
        "b": lambda s: size * branch * (np.exp(-first * s) - np.exp(-second * s)) / (second - first),
    }
    return Case([t], body, pick(rng, TOLERANCES), fields)


def tiny_seed(rng):
    """Logistic growth from a start many decades below the capacity."""
    (t,), capacity, share = axes(rng, "t"), decades(rng, -6, 12), decades(rng, -9, -2)
    rate = rounded(-np.log(share) * between(rng, 0.7, 1.8))
    body = f"""
        field u
        {t.length}*u' = {rate}*u*(1 - u/{capacity})
        u = {share}*{capacity} at t = {t.low}
    """
    return Case([t], body, pick(rng, TOLERANCES), {"u": lambda s: capacity / (1 + (1 / share - 1) * np.exp(-rate * s))})


def weak_cooling(rng):
    """Only a tiny Biot number holds the level."""
    (x,), size, biot = axes(rng, "x"), decades(rng, -6, 6), decades(rng, -7, -2)
    body = f"""
        field u
        -{x.length}^2*u'' = {size}
        u' = 0 at x = {x.low}
        -{x.length}*u' = {biot}*u at x = {x.high}
    """
    return Case([x], body, pick(rng, MODEST), {"u": lambda s: size * (1 / biot + (1 - s**2) / 2)})


def contrast(rng):
    (x,), size, ratio, joint = axes(rng, "x"), decades(rng, -12, 20), decades(rng, -9, 9), between(rng, 0.2, 0.8)
    k, total = decades(rng, -6, 6), joint + (1 - joint) / ratio
    body = f"""
        field u
        let k = {k}*if(x < {x.at(joint)}, 1, {ratio})
        diff(k*u', x) = 0
        u = 0 at x = {x.low}
        u = {size} at x = {x.high}
        report flux = {k}*u'(x = {x.low})
    """
    fields = {"u": lambda s: size * (np.minimum(s, joint) + np.maximum(s - joint, 0) / ratio) / total}
    return Case([x], body, pick(rng, TOLERANCES), fields, {"flux": k * size / total / x.length})


def unequal_pair(rng):
    """An oscillator whose two variables have unrelated units."""
    (t,), first, second, wave = axes(rng, "t", 6), decades(rng, -12, 0), decades(rng, 3, 20), between(rng, 2, 12)
    body = f"""
        field a, b
        {t.length}*a' = {wave}*{first}/{second}*b
        {t.length}*b' = -{wave}*{second}/{first}*a
        (a, b) = (0, {second}) at t = {t.low}
    """
    fields = {"a": lambda s: first * np.sin(wave * s), "b": lambda s: second * np.cos(wave * s)}
    return Case([t], body, pick(rng, TOLERANCES), fields)


def faint_warmth(rng):
    (x, t), level, k = axes(rng, "xt", 6), decades(rng, -12, 20), between(rng, 0.05, 0.4)
    rise = rounded(level * decades(rng, -7, -1))
    body = f"""
        field u
        {t.length}*u_t = {k}*{x.length}^2*u_xx
        u = {level} on boundary
        u = {level} + {rise}*sin(pi*X) at t = {t.low}
    """
    fields = {"u": lambda s, when: level + rise * np.sin(np.pi * s) * np.exp(-k * np.pi**2 * when)}
    return Case([x, t], body, pick(rng, MODEST), fields)


RECIPES = (extreme_rod, small_rise, trace_product, tiny_seed, weak_cooling, contrast, unequal_pair, faint_warmth)
