"""The rate of the block factor on the last patches of two solves, beside this machine's float64 matrix product.

The block Cholesky counts the operations on its fronts, and the products that form the normal equations.
The whole factor adds the QR of each patch.
"""

import time
from unittest import mock

from common import HERE, header, product_rate, row

import pinnc
from pinnc.linear import sparse

SOLVES = (("lid_cavity", 1e-3), ("lid_cavity", 1e-5), ("heat_sink", 3e-3), ("heat_sink", 1e-3))


def timed(kind, seconds):
    """Keeps the time of making the last one."""
    make = kind.__init__

    def made(self, *arguments):
        start = time.perf_counter()
        make(self, *arguments)
        seconds[kind] = time.perf_counter() - start, self

    return mock.patch.object(kind, "__init__", made)


header("Problem", "`tol`", "Weights", "Matrix product", "Block Cholesky", "Share", "Whole factor", "Share")
for name, tol in SOLVES:
    seconds = {}
    with timed(sparse.Cholesky, seconds), timed(sparse.SparseFactor, seconds):
        pinnc.load(HERE / "cases" / f"{name}.pinn").solve(tol=tol)
    (inner, _), (whole, factor), peak = seconds[sparse.Cholesky], seconds[sparse.SparseFactor], product_rate()
    pattern = factor.pattern
    squares = sum(rows * size**2 for rows, size in zip(pattern.heights, pattern.sizes, strict=True))
    beside = sum(
        2 * s.count * pattern.sizes[s.blocks[0]] * pattern.sizes[s.blocks[-1]]
        for i, s in enumerate(pattern.strips)
        if len(s.blocks) == 2 and i not in pattern.seams
    )
    work = pattern.ordering.work + squares + beside
    rates = work / inner / 1e9, (work + 3 * squares) / whole / 1e9
    row(
        name,
        tol,
        f"{sum(pattern.sizes):,}",
        f"{peak:.0f}",
        *(cell for rate in rates for cell in (f"{rate:.0f}", f"{rate / peak:.2f}")),
    )
