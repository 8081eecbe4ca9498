"""Why a problem has no lowest modes that can be confirmed."""

import numpy as np

from pinnc import policy
from pinnc.estimate.findings import Finding
from pinnc.train.modes.rungs import Spectrum

UNBOUNDED = Finding(
    "unbounded",
    "there is no lowest eigenvalue: ever shorter waves have ever lower ones",
    "check the signs, as in `-lap(u) = lambda*u`; the factor of the eigenvalue must not change its sign",
)
NO_SPECTRUM = Finding(
    "no spectrum",
    "no lowest eigenvalue was found",
    "check the signs and the conditions; an initial value problem has no modes",
)
UNRESOLVED = Finding(
    "unresolved",
    "a mode may have been skipped: ever shorter waves still have eigenvalues among those found",
    "ask for fewer, in case the spectrum is continuous there; or check the signs, and any singular coefficient",
)
OVERFLOW = Finding(
    "overflow",
    "a coefficient has no finite value somewhere",
    "guard its argument; if it grows exponentially along a line, end the line where the modes have died out",
)
UNDETERMINED = Finding(
    "null mode",
    "no modes can be confirmed: the functions can change, whatever the eigenvalue, and all still holds",
    "look for a missing condition, such as `int(p) = 0` for a pressure",
)


def too_few(count: int) -> Finding:
    return Finding("too few", f"the problem has only {count} eigenvalue{'s' * (count != 1)}", "ask for no more")


def continuous(limit: float, below: int) -> Finding:
    message = f"ever shorter waves have eigenvalues near {limit:.5g}, so the modes from there on cannot be counted"
    fewer = f"ask only for the {below} found below it; or " * bool(below)
    return Finding("continuous", message, f"{fewer}add the constraint that rules such waves out")


def swinging(values: np.ndarray) -> Finding:
    one = values[np.argmax(abs(values.imag))]
    message = f"a mode may have been skipped: waves have complex eigenvalues such as {one.real:.3g}{one.imag:+.3g}i"
    return Finding("complex", message, "seek such a one as an `unknown` that is `in complex`, with a `guess`")


def complex_eigenvalue(spectrum: Spectrum) -> Finding | None:
    """The first whose imaginary part two rungs agree on."""
    count, values = len(spectrum.modes.entries), spectrum.found.eigenvalues
    doubts = (spectrum.moves + spectrum.doubts) / policy.LINEAR + policy.MULTIPLE * spectrum.tol * abs(values)
    for index in np.flatnonzero((abs(values.imag) > doubts)[:count]):
        message = f"eigenvalue {index + 1} is complex, about {values[index].real:.4g}{values[index].imag:+.4g}i"
        fewer = f"ask for only {index}; or " * bool(index)
        return Finding("complex", message, f"{fewer}seek it as an `unknown` that is `in complex`, with a `guess`")
    return None
