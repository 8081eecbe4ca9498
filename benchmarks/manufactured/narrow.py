"""Narrow data in every kind of term. The feature always carries a large share of the answer."""

import numpy as np
from scipy.special import erf, exp1

from .bumps import bump, spot
from .case import MODEST, TOLERANCES, Case, axes, between, decades, pick, rounded
from .quadrature import Rule, coarse, graded


def _relaxed(rule: Rule, rate: float, source):
    """The solution of u' = source - rate*u from zero."""
    integral = rule.antiderivative(lambda s: np.exp(rate * s) * source(s))
    return lambda s: np.exp(-rate * s) * integral(s)


def _diffusivity(rng, x, t) -> tuple[float, float]:
    """In the problem's units, and in shares."""
    value = rounded(between(rng, 0.05, 0.3) * x.length**2 / t.length)
    return value, value * t.length / x.length**2


def ode_source(rng):
    (t,), size, rate = axes(rng, "t"), decades(rng, -3, 3), between(rng, 0.2, 4)
    pulse = bump(rng, t)
    text, source = pulse.load(rng, size / t.length)
    u = _relaxed(pulse.rule, rate, source)
    body = f"""
        field u
        u' = {text} - {rate}*u/{t.length}
        u = 0 at t = {t.low}
    """
    fields = {"u": lambda s: size * u(s)}
    return Case([t], body, pick(rng, TOLERANCES), fields, rules={"t": pulse.rule}, files=pulse.files)


def rod_source(rng):
    (x,), size, k = axes(rng, "x"), decades(rng, -3, 3), decades(rng, -2, 2)
    heater, level = bump(rng, x), rounded(pick(rng, (0, 0, 30)) * size)
    text, source = heater.load(rng, k * size / x.length**2)
    twice = heater.rule.antiderivative(heater.rule.antiderivative(source))
    body = f"""
        field u
        -{k}*u'' = {text}
        u = {level} on boundary
    """
    fields = {"u": lambda s: level + size * (s * twice(1.0) - twice(s))}
    return Case([x], body, pick(rng, TOLERANCES), fields, rules={"x": heater.rule}, files=heater.files)


def ode_coefficient(rng):
    (t,), size = axes(rng, "t"), decades(rng, -3, 3)
    pulse = bump(rng, t)
    text, rate = pulse.load(rng, 1 / t.length)
    lost = pulse.rule.antiderivative(rate)
    body = f"""
        field u
        u' = -{text}*u
        u = {size} at t = {t.low}
    """
    fields = {"u": lambda s: size * np.exp(-lost(s))}
    return Case([t], body, pick(rng, TOLERANCES), fields, rules={"t": pulse.rule}, files=pulse.files)


def wall_coefficient(rng):
    """A thin film resists as much as the rest of a wall."""
    (x,), size = axes(rng, "x"), decades(rng, -3, 3)
    film = bump(rng, x, ("switch", "switch", "gaussian", "sech", "lorentzian", "tanh pair"))
    text, extra = film.load(rng, 1, base=False)
    resistance = film.rule.antiderivative(lambda s: 1 + extra(s))
    body = f"""
        field u
        let k = 1/(1 + {text})
        diff(k*u', x) = 0
        u = 0 at x = {x.low}
        u = {size} at x = {x.high}
    """
    fields = {"u": lambda s: size * resistance(s) / resistance(1.0)}
    return Case([x], body, pick(rng, TOLERANCES), fields, rules={"x": film.rule})


def integrand(rng):
    (x,), size, wave = axes(rng, "x"), decades(rng, -3, 3), between(rng, 0.5, 1.4)
    sensor = bump(rng, x)
    text, weight = sensor.load(rng, 1 / x.length)
    body = f"""
        field u
        u'' = -({wave}/{x.length})^2*u
        (u, u') = ({size}, 0) at x = {x.low}
        report reading = int({text}*u)
    """
    numbers = {"reading": size * sensor.rule.integral(lambda s: weight(s) * np.cos(wave * s))}
    return Case([x], body, pick(rng, TOLERANCES), {"u": lambda s: size * np.cos(wave * s)}, numbers, files=sensor.files)


def cost_target(rng):
    """The optimum solves y - y''/m^2 = target with y(0) = y'(1) = 0, by its Green's function."""
    (t,), size, m = axes(rng, "t", 1), decades(rng, -2, 2), between(rng, 1, 5)
    wish = bump(rng, t)
    text, target = wish.load(rng, size)
    left = wish.rule.antiderivative(lambda s: np.sinh(m * s) * target(s))
    right = wish.rule.antiderivative(lambda s: np.cosh(m * (1 - s)) * target(s))
    scale = size * m / np.cosh(m)

    def y(s):
        return scale * (np.cosh(m * (1 - s)) * left(s) + np.sinh(m * s) * (right(1.0) - right(s)))

    def u(s):
        return scale * m / t.length * (np.cosh(m * s) * (right(1.0) - right(s)) - np.sinh(m * (1 - s)) * left(s))

    body = f"""
        field y
        control u
        minimize 1/2*int((y - {text})^2) + ({t.length}/{m})^2/2*int(u^2)
        y' = u
        y = 0 at t = {t.low}
    """
    cost = t.length / 2 * wish.rule.integral(lambda s: size * target(s) * (size * target(s) - y(s)))
    return Case([t], body, pick(rng, TOLERANCES), {"y": y, "u": u}, {"cost": cost}, {"t": wish.rule}, files=wish.files)


def heat_source(rng):
    """A flash that excites one mode."""
    (x, t), size = axes(rng, "xt"), decades(rng, -3, 3)
    (k, spread), flash = _diffusivity(rng, x, t), bump(rng, t)
    text, source = flash.load(rng, size / t.length)
    mode = _relaxed(flash.rule, spread * np.pi**2, source)
    body = f"""
        field u
        u_t = {k}*u_xx + {text}*sin(pi*X)
        u = 0 on boundary
        u = 0 at t = {t.low}
    """
    fields = {"u": lambda s, when: size * mode(when) * np.sin(np.pi * s)}
    return Case([x, t], body, pick(rng, MODEST), fields, rules={"t": flash.coarse}, files=flash.files)


def heat_start(rng):
    """A cosine series. Its 400 modes suffice from the first time at which the error is taken."""
    (x, t), size = axes(rng, "xt"), decades(rng, -3, 3)
    (k, spread), spill = _diffusivity(rng, x, t), bump(rng, x)
    text, start = spill.load(rng, size)
    waves, rule = np.pi * np.arange(400), graded(spill.centres, spill.width, panels=200)
    modes = size * np.where(waves, 2, 1) * rule.integral(lambda s: start(s) * np.cos(np.outer(waves, s)))

    def u(s, when):
        decayed = modes * np.exp(-spread * np.multiply.outer(when, waves**2))
        return np.einsum("...n,...n", np.cos(np.multiply.outer(s, waves)), decayed)

    body = f"""
        field u
        u_t = {k}*u_xx
        u_x = 0 on boundary
        u = {text} at t = {t.low}
        report mass = int(u at t = {t.high})
    """
    rules = {"x": coarse(spill.centres, max(spill.width, 0.005)), "t": coarse([0], 1e-4 / spread)}
    numbers = {"mass": modes[0] * x.length}
    return Case([x, t], body, pick(rng, MODEST), {"u": u}, numbers, rules, files=spill.files)


def heat_flux(rng):
    """What comes in through the wall stays."""
    (x, t), size = axes(rng, "xt"), decades(rng, -3, 3)
    (k, _), release = _diffusivity(rng, x, t), bump(rng, t)
    text, flux = release.load(rng, size / t.length)
    body = f"""
        field u
        u_t = {k}*u_xx
        -{k}*u_x = {text} on x = {x.low}
        u_x = 0 on x = {x.high}
        u = 0 at t = {t.low}
        report mass = int(u at t = {t.high})
    """
    numbers = {"mass": size * release.rule.integral(flux)}
    return Case([x, t], body, pick(rng, MODEST), numbers=numbers, files=release.files)


def heat_value(rng):
    """The first sine moment obeys m' = k*pi*(wall - pi*m)."""
    (x, t), size = axes(rng, "xt"), decades(rng, -3, 3)
    (k, spread), flash = _diffusivity(rng, x, t), bump(rng, t)
    text, wall = flash.load(rng, size)
    body = f"""
        field u
        u_t = {k}*u_xx
        u = {text} on x = {x.low}
        u = 0 on x = {x.high}
        u = 0 at t = {t.low}
        report moment = int(u*sin(pi*X) at t = {t.high})
    """
    moment = size * x.length * spread * np.pi * _relaxed(flash.rule, spread * np.pi**2, wall)(1.0)
    return Case([x, t], body, pick(rng, MODEST), numbers={"moment": moment}, files=flash.files)


def plate_value(rng):
    """Laplace's equation, by a sine series."""
    (x, y), size = axes(rng, "xy"), decades(rng, -3, 3)
    contact, waves = bump(rng, x), np.pi * np.arange(1, 30)
    text, wall = contact.load(rng, size)
    modes = 2 * size * contact.rule.integral(lambda s: wall(s) * np.sin(np.outer(waves, s)))
    body = f"""
        field u
        lap(u) = 0
        u = {text} on y = {y.low}
        u = 0 on boundary except y = {y.low}
        report middle = u(x = {x.at(0.5)}, y = {y.at(0.5)})
    """
    middle = modes @ (np.sin(waves / 2) / (2 * np.cosh(waves / 2)))
    return Case([x, y], body, pick(rng, MODEST), numbers={"middle": middle}, files=contact.files)


def spot_source(rng):
    """The potential of a small ball or Gaussian, which outside it is that of a point."""
    space, size = axes(rng, pick(rng, ("xy", "xy", "xyz"))), decades(rng, -3, 3)
    plane = len(space) == 2
    charge, area = spot(rng, space, ("ball", "gaussian"), -6 if plane else -3), space[0].length ** 2
    height, w = rounded(size / charge.mass / area), charge.width
    total = height * area * charge.mass / (2 * np.pi if plane else 4 * np.pi)

    def u(*shares):
        r = np.sqrt(sum((share - middle) ** 2 for share, middle in zip(shares, charge.centre, strict=True)))
        if charge.form == "gaussian":
            return total * (-np.log(r) - exp1((r / w) ** 2) / 2 if plane else erf(r / w) / r)
        core, far = np.maximum(1 - (r / w) ** 2, 0) / 2, np.maximum(r, w)
        return total * (core - np.log(far) if plane else (1 + core) / far)

    placed = list(zip(space, charge.centre, strict=True))
    distance = f"sqrt({' + '.join(f'({axis.name.upper()} - {middle})^2' for axis, middle in placed)})"
    body = f"""
        field u
        -lap(u) = {height}*{charge.text}
        u = {f"-{total}*log({distance})" if plane else f"{total}/{distance}"} on boundary
    """
    rules = {axis.name: coarse([middle], w) for axis, middle in placed}
    return Case(space, body, pick(rng, MODEST), {"u": u}, rules=rules)


def spot_balance(rng):
    """What a spot inside or on a wall gives off is absorbed in the volume."""
    space, size, rate = axes(rng, pick(rng, ("xy", "xyz"))), decades(rng, -3, 3), between(rng, 1, 10)
    x, on_wall = space[0], rng.random() < 0.6
    leak = spot(rng, space[1:] if on_wall else space)
    height, base = rounded(size / leak.mass), pick(rng, (0, size))
    data = f"({base} + {height}*{leak.text})"
    body = f"""
        field u
        {rate}*u - {x.length}^2*lap(u) = {0 if on_wall else data}
        {x.length}*dn(u) = {data if on_wall else 0} on x = {x.low}
        dn(u) = 0 on boundary except x = {x.low}
        report mass = int(u)
    """
    mass = (base + height * leak.mass) * x.length ** len(space) / rate
    return Case(space, body, pick(rng, MODEST), numbers={"mass": mass})


def spot_start(rng):
    (x, y, t), size = axes(rng, "xyt"), decades(rng, -3, 3)
    (k, _), spill = _diffusivity(rng, x, t), spot(rng, [x, y])
    height, base = rounded(size / spill.mass), pick(rng, (0, size))
    body = f"""
        field u
        u_t = {k}*lap(u)
        dn(u) = 0 on boundary
        u = {base}*(1 + cos(pi*X)) + {height}*{spill.text} at t = {t.low}
        report mass = int(u at t = {t.high})
    """
    return Case([x, y, t], body, pick(rng, MODEST), numbers={"mass": (base + height * spill.mass) * x.length**2})


def spot_integrand(rng):
    """The mean of a bilinear function over a spot, or over the box, is its value in the middle."""
    space, size = axes(rng, pick(rng, ("xy", "xyz"))), decades(rng, -3, 3)
    sensor = spot(rng, space)
    height, base = rounded(1 / sensor.mass), pick(rng, (0, 1))
    body = f"""
        field u
        lap(u) = 0
        u = {size}*X*Y on boundary
        report reading = int(({base} + {height}*{sensor.text})*u)
    """
    mean = base / 4 + height * sensor.mass * sensor.centre[0] * sensor.centre[1]
    numbers = {"reading": size * mean * space[0].length ** len(space)}
    return Case(space, body, pick(rng, MODEST), {"u": lambda a, b, *_: size * a * b}, numbers)


# Those in one coordinate are cheap, and come twice.
LINES = (ode_source, rod_source, ode_coefficient, wall_coefficient, integrand, cost_target)
RECIPES = (
    *(*LINES, heat_source, heat_start, heat_flux, heat_value, plate_value),
    *(*LINES, spot_source, spot_balance, spot_start, spot_integrand, spot_balance),
)
