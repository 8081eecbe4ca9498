"""The corner that is taken out of a solid, so that its inside shows."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from manifold3d import Manifold

from pinnc.geometry.transforms import corners_of
from pinnc.results.pictures.rendering import Camera

SHARE = 0.25  # of the volume, which a cut should take
LEAST, MOST = 0.04, 0.62


def without(solid: Any, camera: Camera, cut: Mapping[int, float]) -> Any:
    """The solid less all that is on the viewer's side of every plane of the cut, which has a level for some axes."""
    size = camera.upper - camera.lower
    lower, upper = camera.lower - size, camera.upper + size
    for axis, level in cut.items():
        (lower if camera.basis[2, axis] > 0 else upper)[axis] = level
    return solid - Manifold.hull_points(corners_of(lower, upper))


def takes(camera: Camera, cut: Mapping[int, float], point: np.ndarray) -> bool:
    """Whether a point is in what the cut takes out."""
    return all((point[axis] - level) * (1 if camera.basis[2, axis] > 0 else -1) > 0 for axis, level in cut.items())


def scattered(solid: Any, count: int) -> np.ndarray:
    """Those of so many points of its box that are inside."""
    lower, upper = np.reshape(solid.bounding_box(), (2, 3))
    at = np.random.default_rng(0).uniform(lower, upper, (count, 3))
    return at[np.array(solid.winding_number(at)) > 0]


def is_inner(camera: Camera, place: np.ndarray) -> np.ndarray:
    """For each axis, whether a plane across it through this place would cut off more than a sliver."""
    return np.asarray(abs(place - (camera.lower + camera.upper) / 2) < 0.48 * (camera.upper - camera.lower))


def chosen(
    camera: Camera, inside: np.ndarray, places: Sequence[np.ndarray], turning: bool = True
) -> tuple[Camera, dict[int, float]]:
    """A cut through the first of the places that allows one, or else the middle; and the side to see it from.

    `inside` has points that are spread over the solid.
    """
    size, middle = camera.upper - camera.lower, (camera.lower + camera.upper) / 2
    azimuths = [camera.azimuth, -180 - camera.azimuth, -camera.azimuth, 180 + camera.azimuth][: 4 if turning else 1]
    for place in (*places, middle, *np.sort(inside, axis=0)[len(inside) // 2 :][:1]):
        options, inner = [], np.flatnonzero(is_inner(camera, place)).tolist()
        for turn, azimuth in enumerate(azimuths):
            turned = replace(camera, azimuth=azimuth)
            nearer = (inside > place) == (turned.basis[2] > 0)
            for axes in (list(some) for count in (3, 2, 1) for some in itertools.combinations(inner, count)):
                if LEAST < (share := nearer[:, axes].all(axis=1).sum() / max(len(inside), 1)) < MOST:
                    # A plane across the thinnest direction shows least, and the usual side is the easiest to read.
                    fault = abs(share - SHARE) + 0.1 * turn + 0.15 * (size[axes].min() < 0.25 * size.max())
                    options.append((fault, turned, {axis: float(place[axis]) for axis in axes}))
        if options:
            return min(options, key=lambda option: option[0])[1:]
    return camera, {int(size.argmax()): float(middle[size.argmax()])}
