"""The shape that a displacement gives a body, magnified, over the outline that it had."""

import math
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from pinnc.results.pictures import maps, marks, rendering
from pinnc.results.pictures.canvas import Picture, label, panels
from pinnc.results.pictures.rendering import Raster
from pinnc.results.pictures.views import View

SHOWN = 0.1  # of the size: the most that a point is seen to move, unless it truly moves further
PARTS = 30  # into which a solid's diagonal is divided, so that its faces can bend
BEFORE = {"colors": "#d7301f", "linewidths": 0.9, "zorder": 4}


def deformed(view: View) -> Picture | None:
    space = view.space
    if space not in (2, 3) or view.quantity.components.shape != (space,):
        return None
    if view.is_solid:
        return _solid(view)
    axes = [axis for axis in view.free if axis < space][:2]
    return _plane(maps.Plane(view, view.section(axes))) if len(axes) == 2 else None


def magnification(moves: np.ndarray, size: np.ndarray, shrinks: bool = False) -> float:
    """1, 2 or 5 times a power of ten. It `shrinks` only moves whose size means nothing, as those of a mode."""
    largest = np.nan_to_num(np.linalg.norm(moves, axis=1)).max(initial=0.0)
    shown = SHOWN * float(np.linalg.norm(size))
    if not 0 < largest < (math.inf if shrinks else shown):
        return 1.0
    power = 10.0 ** math.floor(math.log10(shown / largest))
    return power * max(step for step in (1, 2, 5) if step == 1 or step * power <= shown / largest)


def _is_mode(view: View) -> bool:
    return bool(view.quantity.problem.spectrum)


def _title(view: View, factor: float, caption: str) -> str:
    magnified = f"magnified {factor:,.0f} times" if 1 < factor < 1e9 else f"magnified {factor:g} times"
    moved = " at ".join(filter(None, [f"deformed by {view.text}", caption]))
    return f"{label(moved)}, {magnified if factor != 1 else 'to scale'}\nundeformed outline in red"


def moved(panel: Axes, plane: maps.Plane, factor: float, scale: ScalarMappable) -> np.ndarray:
    """Draws the deformed shape, and returns its points."""
    mesh, before = plane.mesh, plane.mesh.at[:, plane.axes]
    after = before + factor * np.nan_to_num(plane.values[:, plane.axes])
    maps.fill(panel, after, mesh.cells, plane.values[:, -1], scale)
    rendering.lines(panel, after[mesh.outline], linewidths=0.9)
    rendering.lines(panel, before[mesh.outline], **BEFORE)
    both, margin = np.vstack([before, after]), 0.02 * plane.extent.max()
    maps.frame(panel, plane, both.min(axis=0) - margin, both.max(axis=0) + margin)
    return after


def _plane(plane: maps.Plane) -> Picture | None:
    view, mesh, axes = plane.view, plane.mesh, plane.axes
    if not len(mesh.cells):
        return None
    factor, title = magnification(plane.values[:, axes], plane.extent, _is_mode(view)), f"|{view.text}|"
    scale = maps.colours([plane.values[:, -1]])
    picture, (panel,) = panels(1, size=(max(1.2 * plane.size[0] + 0.6, 4.6), 1.2 * plane.size[1]))
    after = moved(panel, plane, factor, scale)
    panel.set_title(_title(view, factor, view.caption(plane.section)))
    maps.colour_bar(picture, scale, [panel], title)
    found = plane.extremes(-1, title)
    for one in found:
        marks.mark(panel, one, after[np.linalg.norm(mesh.at - one.point, axis=1).argmin()])
    marks.explain(picture, found)
    return picture


def _solid(view: View) -> Picture:
    from pinnc.results import shells  # slow to import
    from pinnc.results.pictures import surfaces

    scene, title = surfaces.Scene(view), f"|{view.text}|"
    size = scene.camera.upper - scene.camera.lower
    meshes = (one.refine_to_length(np.linalg.norm(size) / PARTS).to_mesh64() for one in scene.solids)
    before = [shells.Shell(np.array(one.vert_properties)[:, :3], np.array(one.tri_verts, int)) for one in meshes]
    values = [scene.values(i, one.vertices, shells.inward(one.vertices, one.facets)) for i, one in enumerate(before)]
    factor = magnification(np.vstack(values)[:, :3], size, _is_mode(view))
    places = (one.vertices + factor * np.nan_to_num(own[:, :3]) for one, own in zip(before, values, strict=True))
    after = [shells.Shell(vertices, one.facets) for vertices, one in zip(places, before, strict=True)]
    for old, new in zip(before, after, strict=True):
        vars(new)["normals"] = old.normals  # a narrow facet may tip over as it moves, and makes no edge by that
    camera = replace(scene.camera, points=np.vstack([one.vertices for one in (*before, *after)]))
    raster = Raster.of(camera, np.concatenate([one.corners for one in after]), closed=False)
    sizes = np.concatenate([own[one.facets, -1] for one, own in zip(after, values, strict=True)])
    picture, (panel,) = panels(1, size=(1.2 * camera.size[0] + 0.6, 1.2 * camera.size[1]))
    scale = maps.colours([sizes])
    raster.paint(panel, surfaces.coloured(raster.interpolated(sizes), scale))
    raster.trace(panel, rendering.edges(camera, after))
    outline = Raster.of(camera, np.concatenate([one.corners for one in scene.shells]))
    outline.trace(panel, rendering.edges(camera, scene.shells), **BEFORE)
    found = scene.extremes(-1, title)
    for one in found:
        nearest = np.linalg.norm(np.vstack([own.vertices for own in before]) - one.point[:3], axis=1).argmin()
        surfaces.pin(panel, raster, one, one.point[:3] + factor * np.vstack(values)[nearest, :3])
    rendering.measure(panel, camera, [view.name(axis) for axis in range(3)])
    panel.set_title(_title(view, factor, view.caption(scene.section)))
    maps.colour_bar(picture, scale, [panel], title)
    marks.explain(picture, found)
    return picture
