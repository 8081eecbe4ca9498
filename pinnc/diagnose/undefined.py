"""Finds the equation, the point and the operation behind a value that is not a number."""

import re

import jax
import jax.numpy as jnp
import numpy as np

from pinnc.estimate.findings import Finding, named, near, quoted
from pinnc.functions import FUNCTIONS
from pinnc.networks.approximation import Approximation
from pinnc.networks.batch import Batch, Placed
from pinnc.spec import System


def _outside(lower: float, upper: float) -> str:
    return (
        f"a value outside [{lower:g}, {upper:g}]"
        if upper < np.inf
        else f"a value below {lower:g}"
        if lower
        else "a negative value"
    )


OPERATIONS = {
    **{
        (name, "nan"): f"it takes the `{name}` of {_outside(*entry.domain)}"
        for name, entry in FUNCTIONS.items()
        if entry.domain[0] > -np.inf
    },
    ("log", "inf"): "it takes the `log` of zero",
    ("pow", "nan"): "it takes a fractional power of a negative value",
    ("div", "nan"): "it divides zero by zero",
    ("div", "inf"): "it divides by zero",
    ("exp", "inf"): "an `exp` overflows",
}


def undefined(system: System, batch: Batch, approximation: Approximation) -> Finding | None:
    """For the first term of the batch that has no finite value, or no finite slope, at one of its points."""
    for placed, reads in zip(batch.placed, batch.reads(approximation), strict=True):
        slopes = placed.reads if placed.term in system.residuals else 0
        computed = placed.compute(reads, approximation.vector)[: 1 + slopes]
        faults = ~np.isfinite(computed) & np.isfinite(reads).all(axis=0)
        if not faults.any():
            continue
        term, index = placed.term, int(np.argmax(faults[0] if faults[0].any() else faults.any(axis=0)))
        where = near(system, term, placed.points.at[index], "at")
        if faults[0].any():
            message = f"{named(term)} has no finite value{where}{_operation(placed, index, reads, approximation)}"
        else:
            message = f"{named(term)} is infinitely sensitive to the solution{where}, as a root is at zero"
        hint = "keep the argument in range, as with `max(..., 1e-12)`, or leave out that part of the domain"
        if term in system.residuals and (functions := sorted({read.function for read in term.reads})):
            hint += f"; if the solution stays in range, give a `guess` for {quoted(functions, 'or')} that does too"
        return Finding("undefined", message, hint, patience=2)
    return None


def _operation(placed: Placed, index: int, reads: np.ndarray, approximation: Approximation) -> str:
    """Runs the term at one point, an operation at a time, until JAX objects."""
    pairs = zip(placed.readings, placed.shapes, strict=True)
    taken = [reads[reading.rows, index].reshape(shape) for reading, shape in pairs]
    with jax.enable_x64(), jax.disable_jit():
        place = map(jnp.asarray, (placed.points.at[index], placed.points.normal[index], approximation.vector))
        arguments = *place, tuple(map(jnp.asarray, taken))
        try:
            with jax.debug_nans(), jax.debug_infs():
                placed.term.compute(*arguments)
        except FloatingPointError as fault:
            found = re.search(r"\((nan|inf)\) encountered in (\w+)", str(fault))
            return f": {words}" if found and (words := OPERATIONS.get((found[2], found[1]))) else ""
    return ""
