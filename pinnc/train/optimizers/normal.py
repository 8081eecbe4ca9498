"""The normal equations of a Gauss-Newton step: by BLAS on one CPU, and otherwise on the devices, sharded by rows."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from scipy.linalg import blas

from pinnc.collocation.rows import Residual, Rows
from pinnc.collocation.space import Space
from pinnc.linear import tiled
from pinnc.linear.cholesky import Indefinite
from pinnc.networks.hardware import hardware
from pinnc.networks.team import agreed
from pinnc.runtime.processes import exchanging

Solve: TypeAlias = Callable[[np.ndarray], np.ndarray]

PADDING = 128  # of each device's rows, so that their number seldom changes


class Normal(Protocol):
    """Holds the Jacobian J of some rows, at one approximation at a time."""

    def linearize(self, residual: Residual, space: Space, gradients: Mapping[str, np.ndarray]) -> None: ...

    def forward(self, step: np.ndarray) -> np.ndarray:
        """`J step`"""

    def backward(self, residual: np.ndarray) -> np.ndarray:
        """`J' residual`"""

    def square(self, active: list[int]) -> None:
        """Forms `J'J`, with zeros for the unknowns whose bounds are active."""

    def solver(self, damping: np.ndarray) -> Solve | None:
        """Applies the inverse of `J'J + diag(damping)`. None if rounding has made that indefinite."""


def normal_equations(rows: Rows) -> Normal:
    return OnDevices(rows) if hardware().accelerated or jax.device_count() > 1 else OnHost(rows)


class OnHost:
    """BLAS has the symmetric product, which takes half the work of XLA's. Its arrays are reused from step to step."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.jacobian = rows, np.empty((0, 0))

    def linearize(self, residual: Residual, space: Space, gradients: Mapping[str, np.ndarray]) -> None:
        if not self.jacobian.size:
            self.jacobian = np.empty((space.size, self.rows.batch.size)).T  # in the order that BLAS reads
            self.gram, self.factor = np.zeros((space.size, space.size), order="F"), np.empty((space.size,) * 2).T
        self.rows.jacobian(residual, space, gradients, self.jacobian.T)

    def forward(self, step: np.ndarray) -> np.ndarray:
        return blas.dgemv(1.0, self.jacobian, step)

    def backward(self, residual: np.ndarray) -> np.ndarray:
        return blas.dgemv(1.0, self.jacobian, residual, trans=1)

    def square(self, active: list[int]) -> None:
        self.jacobian[:, active] = 0.0
        tiled.square(self.jacobian, self.gram)

    def solver(self, damping: np.ndarray) -> Solve | None:
        self.factor[:] = self.gram
        self.factor[np.diag_indices_from(self.gram)] += damping
        try:
            tiled.take_root(self.factor)
        except Indefinite:
            return None
        return lambda right: blas.dtrsv(self.factor, blas.dtrsv(self.factor, right, trans=1))


class OnDevices:
    """Each device makes and keeps its own rows. Only `J'J` passes between devices, and only vectors reach the host."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.count = rows, rows.batch.size
        self.mesh = Mesh(np.array(jax.devices()), ("rows",))
        self.by_rows = NamedSharding(self.mesh, PartitionSpec("rows"))
        self.padded = math.ceil(self.count / self.mesh.size / PADDING) * PADDING * self.mesh.size

    @jax.enable_x64()
    def linearize(self, residual: Residual, space: Space, gradients: Mapping[str, np.ndarray]) -> None:
        shape, shards = (self.padded, space.size), []
        for device, index in self.by_rows.addressable_devices_indices_map(shape).items():
            assert index is not None
            with jax.default_device(device):
                shard = self.rows.shard(residual, space, gradients, range(self.padded)[index[0]])
            shards.append(jax.device_put(shard, device))
        self.jacobian = jax.make_array_from_single_device_arrays(shape, self.by_rows, shards)

    def forward(self, step: np.ndarray) -> np.ndarray:
        return np.array(self._whole(_forward, step, PartitionSpec()))[: self.count]

    def backward(self, residual: np.ndarray) -> np.ndarray:
        return np.array(self._whole(_backward, np.pad(residual, (0, self.padded - self.count)), self.by_rows.spec))

    def square(self, active: list[int]) -> None:
        self.free = np.isin(np.arange(self.jacobian.shape[1]), active, invert=True).astype(float)
        self.gram = self._whole(_square, self.free, PartitionSpec())

    @jax.enable_x64()
    def solver(self, damping: np.ndarray) -> Solve | None:
        factor, finite = _factor(self.gram, damping)
        solve = jax.enable_x64()(lambda right: agreed(np.array(_solve(factor, right * self.free))))
        return solve if agreed(np.array(finite)) else None

    @jax.enable_x64()
    def _whole(self, product: Callable[..., jax.Array], vector: np.ndarray, spec: Any) -> jax.Array:
        """A product of the Jacobian and a vector that every process has. Every device gets the result."""
        placed = jax.make_array_from_callback(vector.shape, NamedSharding(self.mesh, spec), vector.__getitem__)
        with exchanging():
            return _replicated(product, self.mesh)(self.jacobian, placed).block_until_ready().addressable_data(0)


@functools.cache
def _replicated(product: Callable[..., jax.Array], mesh: Mesh) -> Callable[..., jax.Array]:
    return jax.jit(product, out_shardings=NamedSharding(mesh, PartitionSpec()))


def _forward(jacobian: jax.Array, step: jax.Array) -> jax.Array:
    return jacobian @ step


def _backward(jacobian: jax.Array, residual: jax.Array) -> jax.Array:
    return residual @ jacobian


def _square(jacobian: jax.Array, free: jax.Array) -> jax.Array:
    return jacobian.T @ jacobian * free * free[:, None]


@jax.jit
def _factor(gram: jax.Array, damping: np.ndarray) -> tuple[jax.Array, jax.Array]:
    factor = jnp.linalg.cholesky(gram + damping * jnp.eye(len(gram)))
    return factor, jnp.isfinite(factor[-1, -1])


@jax.jit
def _solve(factor: jax.Array, right: jax.Array) -> jax.Array:
    return jax.scipy.linalg.cho_solve((factor, True), right)
