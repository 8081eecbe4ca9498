"""The places of reads: where they are, which numbers move them, and how fast."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from pinnc.geometry import Points
from pinnc.networks import kernels
from pinnc.networks.chunking import chunks, joined

Locator: TypeAlias = Callable[..., Any]


def site_at(site: Locator, axes: int, places: jax.Array, numbers: jax.Array) -> jax.Array:
    """For a chunk of coordinates and normals: (axes, points), or (nodes, axes, points) under an inner quadrature."""
    return jax.vmap(lambda place: site(place[:axes], place[axes:], numbers), 1, -1)(places)


_site = kernels.prompt(site_at, static=2)


@functools.partial(kernels.prompt, static=2)
def _velocity(site: Locator, axes: int, places: jax.Array, numbers: jax.Array, direction: jax.Array) -> jax.Array:
    return jax.jvp(functools.partial(site_at, site, axes, places), (numbers,), (direction,))[1]


def _by_point(kernel: Callable[..., Any], site: Locator, points: Points, *arguments: np.ndarray) -> np.ndarray:
    with jax.enable_x64():
        places = chunks(np.hstack([points.at, points.normal]).T)
        found = joined([kernel(site, points.at.shape[1], chunk, *arguments) for chunk in places], len(points.at))
    return np.swapaxes(found, -1, -2)


def sites(site: Locator | None, points: Points, numbers: np.ndarray) -> np.ndarray:
    """Where a read is taken, with shape (points, axes), or (nodes, points, axes) under an inner quadrature."""
    return points.at if site is None else _by_point(_site, site, points, numbers)


def velocities(site: Locator, points: Points, numbers: np.ndarray, index: int) -> np.ndarray:
    """The derivative of `sites` in one of the numbers."""
    return _by_point(_velocity, site, points, numbers, np.eye(1, len(numbers), index)[0])


def movers(site: Locator | None, points: Points, count: int) -> frozenset[int]:
    """Which of the `count` numbers the site uses. A slope would not tell, since it may vanish at one value."""
    return frozenset() if site is None or not count else _used(site, points.at.shape[1], points.normal.shape[1], count)


@functools.lru_cache(maxsize=1024)
def _used(site: Locator, axes: int, space: int, count: int) -> frozenset[int]:
    with jax.enable_x64():
        point, normal, number = (jax.ShapeDtypeStruct(shape, jnp.float64) for shape in ((axes,), (space,), ()))
        traced = jax.make_jaxpr(site)(point, normal, (number,) * count).jaxpr
    operands = {id(operand) for equation in traced.eqns for operand in equation.invars}
    return frozenset(index for index, variable in enumerate(traced.invars[2:]) if id(variable) in operands)
