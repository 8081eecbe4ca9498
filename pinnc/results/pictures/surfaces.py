"""A quantity on the surface of a solid, whole and cut open."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from pinnc.geometry.facets.solids import solid
from pinnc.geometry.simplices import area_vectors, from_cube, measures, unit
from pinnc.results import shells
from pinnc.results.pictures import cuts, maps, marks, rendering
from pinnc.results.pictures.canvas import Picture, label, panels
from pinnc.results.pictures.rendering import Camera, Raster
from pinnc.results.pictures.views import View
from pinnc.results.sections import Section
from pinnc.results.shells import Shell

FACETS = 40_000  # that stand in for curved walls
SAMPLES = 2500  # each of the vertices, the faces and the inside, among which the extremes are first looked for
STEEP = 0.04  # of the range: between pixels that differ by more, the value is computed and not interpolated


@dataclass(frozen=True, eq=False)
class Scene:
    """The bodies in which a quantity lives, as solids. Values have the components, and then a vector's size."""

    view: View

    @functools.cached_property
    def section(self) -> Section:
        return self.view.section((0, 1, 2))

    @functools.cached_property
    def fineness(self) -> int:
        return shells.fineness_within(self.section.solid, FACETS, 3)

    @functools.cached_property
    def solids(self) -> list[Any]:
        return [solid(body.shape, self.fineness) for body in self.section.bodies]

    @functools.cached_property
    def shells(self) -> list[Shell]:
        return list(map(Shell.of, self.solids))

    @functools.cached_property
    def camera(self) -> Camera:
        return Camera(np.vstack([one.vertices for one in self.shells]), *(self.view.angles or rendering.ANGLES))

    @functools.cached_property
    def inside(self) -> list[np.ndarray]:
        return [cuts.scattered(one, SAMPLES) for one in self.solids]

    def whole(self, at: np.ndarray) -> np.ndarray:
        return np.hstack([at, np.tile(self.section.through[3:], (len(at), 1))])

    def values(self, index: int, at: np.ndarray, inward: np.ndarray) -> np.ndarray:
        """At points of a body's facets, with the directions into it; or at points inside it, with zeros."""
        body = self.section.bodies[index]
        quantity = self.view.on(body)
        if len(self.view.bodies) > 1 or not quantity.fills(body):
            at = shells.just_inside(body.shape, self.fineness, at, inward)
        return maps.with_size(quantity.in_body(body, self.whole(at)))

    @functools.cached_property
    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        rng, places, values = np.random.default_rng(0), [], []
        for index, (shell, inside) in enumerate(zip(self.shells, self.inside, strict=True)):
            areas, vertices = measures(shell.corners), rng.permutation(len(shell.vertices))[:SAMPLES]
            facets = rng.choice(len(areas), SAMPLES, p=areas / areas.sum())
            faces = np.einsum("pc,pca->pa", from_cube(rng.random((SAMPLES, 2))), shell.corners[facets])
            inward = shells.inward(shell.vertices, shell.facets)[vertices], -shell.normals[facets], 0 * inside
            places.append(np.vstack([shell.vertices[vertices], faces, inside]))
            values.append(self.values(index, places[-1], np.vstack(inward)))
        return self.whole(np.vstack(places)), np.vstack(values)

    def extremes(self, component: int, title: str) -> list[marks.Extreme]:
        at, values = self.samples
        return marks.extremes(self.view, self.section, component, title, at, values[:, component], 0.05)

    def places(self, component: int, extremes: Sequence[marks.Extreme]) -> list[np.ndarray]:
        """To cut through. If a whole face has the first value, its place there is only noise, so the face's middle."""
        at, values = self.samples[0][:, :3], self.samples[1][:, component]
        if not extremes:
            return []
        level = abs(values - extremes[0].value) < 2e-3 * (np.nanmax(values) - np.nanmin(values))
        if level.mean() <= 0.01:
            return [one.point[:3] for one in extremes]
        centre, camera = (at[level].min(axis=0) + at[level].max(axis=0)) / 2, self.camera
        return [np.where(cuts.is_inner(camera, centre), centre, (camera.lower + camera.upper) / 2)]

    def seen(self, raster: Raster, parts: Sequence[Shell]) -> np.ndarray:
        """The values at every pixel. Most are interpolated, from a coarser image that shows the same face there."""
        owners = np.repeat([*range(len(parts)), -1], [*(len(one.facets) for one in parts), 1])[raster.facet]
        normals, samples = unit(area_vectors(raster.corners)), self.samples[1]
        steep = STEEP * np.nan_to_num(np.fmax.reduce(samples) - np.fmin.reduce(samples))
        values = np.empty((0, 0, len(steep)))
        for stride in (4, 2, 1):
            own, near = owners[::stride, ::stride], raster.nearness[::stride, ::stride]
            if len(values):
                marked = np.dstack([near[::2, ::2], np.pi * own[::2, ::2] ** 2])
                off = abs(_doubled(marked) - np.dstack([near, np.pi * own**2])).max(axis=2) > 0.1 * stride
                unknown = off | (_doubled(_rough(values, steep * 2 / stride)) > 0.99)[..., 0]
                values = _doubled(values)
                unknown[::2, ::2] = False
            else:
                values, unknown = np.full((*own.shape, len(steep)), np.nan), np.ones(own.shape, bool)
            for index in range(len(parts)):
                rows, columns = np.nonzero(unknown & (own == index))
                inward = -normals[raster.facet[stride * rows, stride * columns]]
                values[rows, columns] = self.values(index, raster.places(stride * rows, stride * columns), inward)
            values[own < 0] = np.nan
        return values


def _doubled(image: np.ndarray) -> np.ndarray:
    """With the means of its pixels between them."""
    for _ in range(2):
        finer = np.empty((2 * len(image) - 1, *image.shape[1:]))
        finer[::2], finer[1::2] = image, (image[1:] + image[:-1]) / 2
        image = finer.swapaxes(0, 1)
    return image


def _rough(values: np.ndarray, steep: np.ndarray) -> np.ndarray:
    """Which pixels differ much from a neighbour, or have a value where that has none."""
    padded, rough = np.pad(values, [(1, 1), (1, 1), (0, 0)], mode="edge"), np.zeros(values.shape, bool)
    for other in (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]):
        rough |= (abs(other - values) > steep) | (np.isnan(other) != np.isnan(values))
    return np.asarray(rough.any(axis=2, keepdims=True), float)


def coloured(values: np.ndarray, scale: ScalarMappable) -> np.ndarray:
    """Grey where there is no value."""
    table = np.vstack([scale.cmap(np.linspace(0, 1, 256))[:, :3], rendering.GREY]).astype(np.float32)
    low, high = scale.get_clim()
    return table[np.nan_to_num(((values - low) / (high - low) * 256).clip(0, 255), nan=256).astype(int)]


def pin(panel: Axes, raster: Raster, extreme: marks.Extreme, place: np.ndarray) -> None:
    seen = raster.camera.seen(place[None, :3])
    marks.mark(panel, extreme, seen[0, :2], hidden=not raster.shows(seen + np.array([0, 0, 3]))[0])


def surface(view: View) -> Picture:
    """One value is drawn whole and cut open. Several components are each drawn cut open."""
    scene, quantity = Scene(view), view.quantity
    titles = {-1: f"|{view.text}|"} if quantity.components.shape == (3,) else view.shown
    found = {component: scene.extremes(component, title) for component, title in titles.items()}
    camera, cut = scene.camera, view.cut
    if not cut:
        places = scene.places(*next(iter(found.items())))
        camera, cut = cuts.chosen(camera, np.vstack(scene.inside), places, turning=not view.angles)
    size, names = camera.upper - camera.lower, [view.name(axis) for axis in range(3)]
    caption = view.caption(scene.section)
    planes = ", ".join(f"{names[axis]} = {marks.rounded(cut[axis], size[axis], 3)}" for axis in sorted(cut))
    states = {f"cut at {planes}": [Shell.of(cuts.without(one, camera, cut)) for one in scene.solids]}
    if len(titles) == 1:
        states = {"": scene.shells} | states
    rasters = [Raster.of(camera, np.concatenate([one.corners for one in parts])) for parts in states.values()]
    images = [scene.seen(*pair) for pair in zip(rasters, states.values(), strict=True)]
    picture, grid = panels(len(titles) * len(states), size=(camera.size[0] + 0.7 * (len(titles) > 1), camera.size[1]))
    for index, (component, title) in enumerate(titles.items()):
        row = grid[index * len(states) : (index + 1) * len(states)]
        extreme = np.array([one.value for one in found[component]])
        scale = maps.colours(
            [extreme, scene.samples[1][:, component], *(image[..., component] for image in images)], view.is_phase
        )
        for panel, (state, parts), raster, image in zip(row, states.items(), rasters, images, strict=True):
            raster.paint(panel, coloured(image[..., component], scale))
            raster.trace(panel, rendering.edges(camera, parts))
            for one in found[component]:
                if not (state and cuts.takes(camera, cut, one.point)):
                    pin(panel, raster, one, one.point)
            rendering.measure(panel, camera, names)
            own = " at ".join(filter(None, [title, caption]))
            panel.set_title(label(state if len(titles) == 1 and state else own))
        maps.colour_bar(picture, scale, row, title if len(row) > 1 else "")
    if len(titles) > 1:
        picture.suptitle(label(next(iter(states))), fontsize=12)
    marks.explain(picture, [one for own in found.values() for one in own[: 2 if len(titles) == 1 else 1]])
    return picture
