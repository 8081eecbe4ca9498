"""The local factors: each block's columns are made orthonormal, by a damped QR of all the rows that touch it."""

import itertools
from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from pinnc.linear.inplace import absorb, divide
from pinnc.linear.threads import in_parallel
from pinnc.networks.hardware import hardware

REFLECTORS = 16  # that are applied at once
BATCH_BYTES = 2**26  # of the rows in one call on an accelerator
COPIES = 16  # of a batch, that a card's memory must hold


def orthonormalize(matrices: Sequence[np.ndarray], share: float) -> tuple[list[np.ndarray], list[float]]:
    """Divides each by its triangle, in place. Returns those, and the dampings: that `share` of each one's norm."""
    dampings = [share * float(np.linalg.norm(matrix)) or 1.0 for matrix in matrices]
    return (_on_devices if hardware().accelerated else _on_host)(matrices, dampings), dampings


def _on_host(matrices: Sequence[np.ndarray], dampings: Sequence[float]) -> list[np.ndarray]:
    def factored(index: int) -> np.ndarray:
        matrix = matrices[index]
        triangle = np.diag(np.full(matrix.shape[1], dampings[index])).T
        columns = matrix.copy("F")  # which BLAS divides much sooner than rows
        absorb(triangle, columns.copy("F"), REFLECTORS)
        divide(triangle, columns.T, transposed=True)
        matrix[:] = columns
        return triangle

    return in_parallel(factored, range(len(matrices)), sum(3.0 * one.size * one.shape[1] for one in matrices))


@jax.enable_x64()
def _on_devices(matrices: Sequence[np.ndarray], dampings: Sequence[float]) -> list[np.ndarray]:
    """Each of this process's devices gets a batch, and all of those are begun before the first is awaited."""
    batches, devices, triangles = _batches(matrices), jax.local_devices(), dict[int, np.ndarray]()
    while dealt := list(zip(devices, batches, strict=False)):
        running = []
        for device, (indices, shape) in dealt:
            rows, damping = np.zeros(shape), np.ones(shape[0])
            for place, index in enumerate(indices):
                rows[place, : len(matrices[index])], damping[place] = matrices[index], dampings[index]
            running.append((indices, _factors(*jax.device_put((rows, damping), device))))
        for indices, found in running:
            for index, rows, triangle in zip(indices, *jax.device_get(found), strict=False):
                matrices[index][:], triangles[index] = rows[: len(matrices[index])], np.array(triangle, order="F")
    return [triangles[index] for index in range(len(matrices))]


def _batches(matrices: Sequence[np.ndarray]) -> Iterator[tuple[list[int], tuple[int, int, int]]]:
    """With their shapes, whose counts and heights are powers of two, since each shape is compiled."""

    def padded(count: int) -> int:
        return 1 << max(count - 1, 0).bit_length()

    def shape(index: int) -> tuple[int, int]:
        return padded(len(matrices[index])), matrices[index].shape[1]

    allowed = min(BATCH_BYTES, hardware().memory / COPIES)
    for (height, width), alike in itertools.groupby(sorted(range(len(matrices)), key=shape), shape):
        indices = list(alike)
        count = min(padded(int(allowed / (16 * height * max(width, 1))) + 1), padded(len(indices)))
        yield from ((indices[first : first + count], (count, height, width)) for first in range(0, len(indices), count))


@jax.jit
@jax.vmap
def _factors(rows: jax.Array, damping: jax.Array) -> tuple[jax.Array, jax.Array]:
    triangle = jnp.linalg.qr(jnp.vstack([damping * jnp.eye(rows.shape[1]), rows]), mode="r")
    return jax.lax.linalg.triangular_solve(triangle, rows), triangle
