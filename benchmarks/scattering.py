"""The shipped `scattering` at default settings, against the Bessel series for the same absorbing condition."""

import json
import tempfile
from pathlib import Path

import numpy as np
from common import PROBLEMS, header, row, run
from scipy.special import h1vp, h2vp, hankel1, hankel2, jvp

import pinnc

RADIUS = 2.0  # of the outer circle; that of the rod is 1


def series(k, r):
    """The orders n, and at each radius the coefficient of exp(i*n*angle): an outgoing and a reflected wave."""
    n = np.arange(-(last := int(k + 10 * k ** (1 / 3) + 10)), last + 1)
    rate = 1j * k - 1 / (2 * RADIUS)
    out, back = (k * slope(n, k * RADIUS) - rate * h(n, k * RADIUS) for h, slope in ((hankel1, h1vp), (hankel2, h2vp)))
    reflected = -out / back
    outgoing = -(1j**n) * jvp(n, k) / (h1vp(n, k) + reflected * h2vp(n, k))
    return n, outgoing * (hankel1(n, k * r[:, None]) + reflected * hankel2(n, k * r[:, None]))


header("Wavelengths across", "Status", "Estimate", "Error of u", "Error of the cross section", "Seconds", "MB")
rng = np.random.default_rng(0)
r, angle = np.sqrt(rng.uniform(1, RADIUS**2, 4000)), rng.uniform(0, 2 * np.pi, 4000)
for wavelengths in (5, 10):
    k = np.pi * wavelengths
    n, coefficients = series(k, r)
    known = np.vecdot(np.exp(-1j * np.outer(angle, n)), coefficients)
    section = 2 * np.pi * RADIUS * np.sum(np.abs(series(k, np.array([RADIUS]))[1]) ** 2)  # as im(dn(u)/u) = k there
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "scattering.run")
        ran = run("solve", PROBLEMS / "scattering.pinn", "--set", f"k={wavelengths}*pi", "--out", out, "--json")
        summary, found = json.loads(ran.output), pinnc.open_run(out).eval("u", x=r * np.cos(angle), y=r * np.sin(angle))
    errors = np.linalg.norm(found - known) / np.linalg.norm(known), summary["reports"]["cross_section"] / section - 1
    figures = (f"{abs(one):.1e}" for one in (summary["error_estimate"], *errors))
    row(wavelengths, summary["status"], *figures, f"{ran.seconds:.1f}", f"{ran.megabytes:.0f}")
