"""Solids as an engineer's drawing shows them: in parallel projection, shaded, with their edges and with axes."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from pinnc.geometry.simplices import area_vectors, unit
from pinnc.geometry.transforms import corners_of
from pinnc.results.shells import SHARP, Shell, covered, runs, slopes

ANGLES = (-55.0, 28.0)
PIXELS = 720  # along the longer side
STRIDE = 8  # the image's sides are one more than a multiple of it, so that it can be halved
LIGHT = unit(np.array([-0.35, 0.65, 0.7]))  # to the right, up, and toward the viewer
AMBIENT = 0.66
GREY = (0.86, 0.86, 0.86)


@dataclass(frozen=True, eq=False)
class Camera:
    """It sees all of some points. The azimuth, in degrees, turns from the first axis toward the second."""

    points: np.ndarray
    azimuth: float = ANGLES[0]
    elevation: float = ANGLES[1]

    @functools.cached_property
    def lower(self) -> np.ndarray:
        return self.points.min(axis=0)

    @functools.cached_property
    def upper(self) -> np.ndarray:
        return self.points.max(axis=0)

    @functools.cached_property
    def basis(self) -> np.ndarray:
        """Its rows point to the right, up, and toward the viewer."""
        around, above = np.radians([self.azimuth, self.elevation])
        toward = np.array([np.cos(around) * np.cos(above), np.sin(around) * np.cos(above), np.sin(above)])
        right = np.array([-np.sin(around), np.cos(around), 0.0])
        return np.array([right, np.cross(toward, right), toward])

    @functools.cached_property
    def _frame(self) -> tuple[np.ndarray, float, np.ndarray]:
        seen = (self.points - self.lower) @ self.basis.T
        pixel = np.ptp(seen[:, :2], axis=0).max() / PIXELS
        return seen.min(axis=0) - 2 * pixel, pixel, np.ptp(seen[:, :2], axis=0) / pixel + 4

    @property
    def shape(self) -> tuple[int, ...]:
        """Rows, and columns."""
        return tuple((STRIDE * np.ceil(self._frame[2][::-1] / STRIDE).astype(int) + 1).tolist())

    @property
    def size(self) -> tuple[float, float]:
        """Of its panel, in inches."""
        box = self.seen(corners_of(self.lower, self.upper))  # the axes run below it, and to its left
        spans = np.array([np.ptp(box[:, 0]), self.shape[0] - box[:, 1].min()])
        width, height = 3.9 * spans / spans.max()
        return max(width + 1.0, 3.0), height + 1.0

    def seen(self, at: np.ndarray) -> np.ndarray:
        """The column, the row and the nearness of points, all in pixels."""
        return ((at - self.lower) @ self.basis.T - self._frame[0]) / self._frame[1]

    def placed(self, seen: np.ndarray) -> np.ndarray:
        return (seen * self._frame[1] + self._frame[0]) @ self.basis + self.lower


@dataclass(frozen=True, eq=False)
class Raster:
    """For each pixel, which of the triangles is nearest there, or -1; and how near it is."""

    camera: Camera
    corners: np.ndarray
    facet: np.ndarray
    nearness: np.ndarray

    @staticmethod
    def of(camera: Camera, corners: np.ndarray, closed: bool = True, lift: np.ndarray | None = None) -> "Raster":
        """The back of a `closed` surface is never seen. `lift` brings each triangle so many pixels nearer."""
        seen, (rows, columns) = camera.seen(corners), camera.shape
        rates = slopes(seen)
        front = np.flatnonzero(np.isfinite(rates[:, 0]) & ((area_vectors(seen)[:, 2] > 0) | (not closed)))
        levels = seen[:, 0, 2] - np.vecdot(rates, seen[:, 0, :2]) + (0.0 if lift is None else lift)
        # A key holds the nearness above the triangle's number, so that one maximum finds both.
        keys, numbers, steps = np.full(rows * columns, -1), 2**28, 2**20
        for own, i, j in covered(seen[front, :, :2]):
            own, kept = front[own], (i >= 0) & (i < columns) & (j >= 0) & (j < rows)
            near = (levels[own] + rates[own, 0] * i + rates[own, 1] * j).clip(0, 2**14)
            np.maximum.at(keys, (j * columns + i)[kept], ((near * steps).astype(int) * numbers + own)[kept])
        image = keys.reshape(rows, columns)
        return Raster(
            camera, corners, np.where(image < 0, -1, image % numbers), image // numbers / steps - 99 * (image < 0)
        )

    def places(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.camera.placed(np.column_stack([columns, rows, self.nearness[rows, columns]]))

    def interpolated(self, values: np.ndarray) -> np.ndarray:
        """From values at the corners, (triangles, 3). It is NaN where there is no triangle."""
        lifted = np.concatenate([self.camera.seen(self.corners)[..., :2], values[..., None]], axis=2)
        rates, (rows, columns) = slopes(lifted), np.indices(self.facet.shape)
        levels = values[:, 0] - np.vecdot(rates, lifted[:, 0, :2])
        found = levels[self.facet] + rates[self.facet, 0] * columns + rates[self.facet, 1] * rows
        return np.where(self.facet < 0, np.nan, found)

    @functools.cached_property
    def _farthest(self) -> np.ndarray:
        """Of each pixel and those around it."""
        padded = np.pad(self.nearness, 1, mode="edge")
        across = np.minimum(np.minimum(padded[:-2], padded[1:-1]), padded[2:])
        return np.minimum(np.minimum(across[:, :-2], across[:, 1:-1]), across[:, 2:])

    def shows(self, seen: np.ndarray) -> np.ndarray:
        """Which points nothing hides."""
        columns, rows = np.rint(seen[:, :2]).astype(int).clip(0, np.array(self.facet.shape[::-1]) - 1).T
        return np.asarray(seen[:, 2] > self._farthest[rows, columns] - 2)

    def paint(self, panel: Axes, colours: np.ndarray) -> None:
        """Shades the colour of each pixel by the slant of its triangle."""
        normals = unit(area_vectors(self.corners)) @ self.camera.basis.T
        lit = AMBIENT + (1 - AMBIENT) * (np.sign(normals[:, 2]) * (normals @ LIGHT) / 0.9).clip(0, 1)
        shaded = colours[..., :3] * np.append(255 * lit, 0).astype(np.float32)[self.facet, None]
        image = np.dstack([shaded.astype(np.uint8), np.where(self.facet < 0, np.uint8(0), np.uint8(255))])
        panel.imshow(image, origin="lower", interpolation="bilinear", interpolation_stage="rgba")

    def trace(self, panel: Axes, segments: np.ndarray, **style: Any) -> None:
        """Draws the parts of segments that nothing hides."""
        seen = self.camera.seen(segments)
        along = seen[:, 1] - seen[:, 0]
        counts = np.ceil(np.linalg.norm(along[:, :2], axis=1) / 2).astype(int)
        own, step = runs(counts)
        shown = self.shows(seen[own, 0] + ((step + 0.5) / counts[own])[:, None] * along[own])
        first = shown & ((step == 0) | ~np.roll(shown, 1))
        last = shown & ((step == counts[own] - 1) | ~np.roll(shown, -1))
        shares = np.column_stack([step[first], step[last] + 1]) / counts[own[first], None]
        lines(panel, seen[own[first], :1, :2] + shares[..., None] * along[own[first], None, :2], **style)


def lines(panel: Axes, segments: np.ndarray, **style: Any) -> None:
    """As one path with gaps, which draws far sooner than thousands of paths."""
    path = np.pad(segments, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan).reshape(-1, 2)
    usual: dict[str, Any] = {"colors": "0.1", "linewidths": 0.7, "capstyle": "round"}
    panel.add_collection(LineCollection([path], **usual | style), autolim=False)


def edges(camera: Camera, shells: Sequence[Shell], hidden: bool = False) -> np.ndarray:
    """The sharp edges that face the viewer, or even the `hidden` ones; and those at which a curved wall turns away."""
    found = [np.empty((0, 2, 3))]
    for shell in shells:
        ends, sides = shell.edges
        facing = (shell.normals @ camera.basis[2] > 1e-9)[sides].sum(axis=1)
        found.append(shell.vertices[ends[((shell.bends < SHARP) & ((facing > 0) | hidden)) | (facing == 1)]])
    return np.concatenate(found)


def measure(panel: Axes, camera: Camera, names: Sequence[str]) -> None:
    """Draws each axis, with its ticks, beside an edge of the box that lies on the outside of the picture."""
    lower, upper = camera.lower, camera.upper
    corners, middle, reached = corners_of(lower, upper), camera.seen((lower + upper) / 2)[:2], []
    for axis, name in enumerate(names):
        starts = corners[corners[:, axis] == lower[axis]]
        ends = camera.seen(np.stack([starts, starts + np.eye(3)[axis] * (upper - lower)], axis=1))[..., :2]
        along = ends[0, 1] - ends[0, 0]
        if (length := np.linalg.norm(along)) < 1:
            continue
        away = unit(along[::-1] * (1, -1))
        away *= -np.sign(away @ ((1, 0) if axis == 2 else (0.01, 1)))
        start = ends[np.argmax((ends[:, 0] - middle) @ away), 0] + 16 * away
        ticks = np.asarray(MaxNLocator(max(int(length / 75), 1), steps=[1, 2, 5]).tick_values(lower[axis], upper[axis]))
        shares = (ticks - lower[axis]) / (upper - lower)[axis]
        ticks, shares = ticks[abs(shares - 0.5) < 0.51], shares[abs(shares - 0.5) < 0.51]
        feet = start + shares[:, None] * along
        marks = np.concatenate([[[start, start + along]], np.stack([feet, feet + 8 * away], axis=1)])
        lines(panel, marks, colors="0.35", clip_on=False)
        texts = [f"{0.0 if abs(tick) < 1e-9 * (upper - lower)[axis] else tick:.12g}" for tick in ticks]
        width = 6.5 * max(map(len, texts), default=0)
        room = np.array([width, 13]) @ abs(away) / 2  # from the middle of a tick's text to its edge
        aside = np.array([width * away[0] * abs(away[1]) / 2, 0])  # or the texts of two axes would meet at their corner
        for foot, text in list(zip(feet, texts, strict=True))[-1 if length < 45 else 0 :]:
            _write(panel, text, foot + 8 * away, (2 + room) * away + aside, fontsize=9, color="0.25")
        _write(panel, name, start + along / 2 + 8 * away, (9 + 2 * room) * away, fontsize=12)
        reached += [start + 8 * away, start + along + 8 * away]
    low, high = np.min([(0, 0), *reached], axis=0), np.max([camera.shape[::-1], *reached], axis=0)
    panel.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    panel.set_axis_off()


def _write(panel: Axes, text: str, at: np.ndarray, points: np.ndarray, **style: Any) -> None:
    placing: Any = {"textcoords": "offset points", "ha": "center", "va": "center", "annotation_clip": False}
    panel.annotate(text, tuple(at), tuple(points), **placing, **style)
