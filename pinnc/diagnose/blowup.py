"""Follows ordinary differential equations from their start with shrinking steps, to see whether they blow up.

No network can follow a solution into a pole, and extrapolation cannot tell one from fast growth that levels off.
"""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from scipy.integrate import RK45
from scipy.optimize import least_squares

from pinnc.estimate.findings import Finding
from pinnc.networks.approximation import Approximation
from pinnc.spec import System, Term

MOST_STEPS = 3000
COLLAPSED = 1e-12  # a step, as a share of the interval
UNBOUNDED = 1e4  # times the usual size


def blow_up(system: System, approximation: Approximation) -> Finding | None:
    if system.domain.time is None or not _is_initial_value_problem(system):
        return None
    (start, end), orders = system.domain.time, dict.fromkeys(system.functions, 0)
    for read in (read for term in system.residuals for read in term.reads):
        orders[read.function] = max(orders[read.function], *(len(axes) for axes, _ in read.derivative))
    # All derivatives, the state first. The highest ones follow from the state, by Newton's method.
    state = [(name, order) for name, highest in orders.items() for order in range(highest)]
    entries = [*state, *orders.items()]
    slopes = np.array([entries.index((name, order + 1)) for name, order in state], int)
    interior, everything = (
        _residuals(terms, entries, approximation.vector)
        for terms in ([term for term in system.residuals if term.kind == "interior"], system.residuals)
    )

    @jax.jit
    def completed(time: float, known: jax.Array) -> jax.Array:
        def residuals(highest: jax.Array) -> jax.Array:
            return interior(time, jnp.concatenate([known, highest]))

        def newton(_: int, highest: jax.Array) -> jax.Array:
            return highest - jnp.linalg.solve(jax.jacfwd(residuals)(highest), residuals(highest))

        return jnp.concatenate([known, jax.lax.fori_loop(0, 4, newton, jnp.zeros(len(orders)))])

    def derivatives(time: float, known: np.ndarray) -> np.ndarray:
        return np.asarray(completed(float(time), known))

    with jax.enable_x64():
        at_start = jax.jit(lambda values: jnp.nan_to_num(everything(start, values), nan=1e30, posinf=1e30, neginf=1e30))
        first = least_squares(at_start, np.ones(len(entries)), x_scale="jac", gtol=None)
        solved = derivatives(start, first.x[: len(state)])
        if not (state and np.abs(at_start(solved)).max() < 1e-6 * (1 + np.abs(solved).max()) < np.inf):
            return None
        stepper = RK45(lambda time, y: derivatives(time, y)[slopes], start, solved[: len(state)], end, rtol=1e-6)
        times, sizes = [start], [np.abs(solved)]
        while stepper.status == "running" and len(times) < MOST_STEPS:
            stepper.step()
            times.append(stepper.t)
            sizes.append(np.abs(derivatives(stepper.t, stepper.y)))
            if stepper.status != "finished" and times[-1] - times[-2] < COLLAPSED * (end - start):
                break
        else:
            return None
    earlier = np.array(sizes)[np.array(times) <= start + 0.9 * (times[-1] - start)].max(axis=0)
    grown = [entry for entry, size, usual in zip(entries, sizes[-1], earlier, strict=True) if size > UNBOUNDED * usual]
    if not grown:
        return None
    (name, order), clock = min(grown, key=lambda entry: entry[1]), system.coordinates[0]
    what = name + "'" * order
    message = f"`{what}` blows up: it becomes infinite near {clock} = {times[-1]:.4g}, before the final time {end:g}"
    return Finding("blow-up", message, f"end the time before {times[-1]:.4g}, or add a term that limits the growth")


def _is_initial_value_problem(system: System) -> bool:
    domain, terms = system.domain, system.residuals
    conditions = [term for term in terms if term.kind != "interior"]
    return (
        domain.axes == 1
        and all(number.role == "param" for number in system.numbers if number.role != "total")
        and not any(integral.trained for integral in system.integrals)
        and not any(read.site for term in terms for read in term.reads)
        and len(terms) - len(conditions) == len(system.functions)
        and all(term.region and domain.contains(term.region, domain.lower[None])[0] for term in terms)
    )


def _residuals(
    terms: Sequence[Term], entries: list[tuple[str, int]], numbers: np.ndarray
) -> Callable[[float, jax.Array], jax.Array]:
    def residual(term: Term, time: float, values: jax.Array) -> jax.Array:
        reads = tuple(
            sum(factor * values[entries.index((read.function, len(axes)))] for axes, factor in read.derivative)
            for read in term.reads
        )
        return term.compute(jnp.array([time]), jnp.zeros(0), jnp.asarray(numbers), reads)

    return lambda time, values: jnp.stack([residual(term, time, values) for term in terms])
