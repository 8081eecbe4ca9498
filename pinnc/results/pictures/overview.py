"""The shape of a problem before any solve, with a row for each key: on a line, in the plane or in space."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from pinnc.diagnostics import error
from pinnc.geometry import Domain, Either, Intersection, Region, Shape, Union
from pinnc.geometry.facets.cutting import Facets
from pinnc.geometry.facets.solids import shell, solid
from pinnc.geometry.facets.strata import members, strata
from pinnc.model.parts import Parts
from pinnc.model.problem import ScalarProblem
from pinnc.results.outputs import plain_names
from pinnc.results.pictures import cuts, rendering
from pinnc.results.pictures.album import Pictures
from pinnc.results.pictures.canvas import Picture, label, name_upright, styled
from pinnc.results.pictures.keys import Key, keys_of, thinness
from pinnc.results.pictures.rendering import GREY, Camera, Raster
from pinnc.results.shells import Shell, fineness_within

BARE, RED = "no condition", to_rgb("#e41a1c")
COLOURS = [
    *map(to_rgb, ("#3b82c4", "#f59e2b", "#43a85b", "#9467bd", "#22c3d0", "#8c564b", "#f08fd0", "#d4d030", "#1b3a78")),
    *matplotlib.colormaps["tab20b"](np.arange(20) * 7 % 20)[:, :3].tolist(),
]
MOST_LINES = 16  # of a legend
FACETS = 20_000
LONGEST_SHAPE = 20  # a longer one is not drawn to scale


class Piece(NamedTuple):
    """A shape; or else points, segments or triangles, some of which may be `inner` ones that the outside hides."""

    text: str
    part: Shape | np.ndarray
    inner: bool = False


def overview(problem: ScalarProblem, parts: Parts, name: str) -> Pictures:
    domain, names = problem.domain, [label(one) for one in problem.labels[: problem.domain.space]]
    if not 1 <= domain.space <= 3:
        message = (
            f"a shape of {domain.space} dimensions cannot be drawn" if domain.space else "there is no shape to draw"
        )
        raise error(message, problem.source.name, "`--plot` needs a `domain` of one, two or three dimensions")
    keys, size = keys_of(problem, parts), (domain.upper - domain.lower)[: domain.space]
    pieces = [list((_on_line if domain.space == 1 else _pieces)(domain, key)) for key in keys]
    texts = [list(dict.fromkeys(one.text for one in sorted(own, key=lambda one: one.text == BARE))) for own in pieces]
    views = 1 if domain.space < 3 else 2 + any(one.inner for own in pieces for one in own)
    ratio = float(np.clip(size[0] / size[1], 0.5, 6)) if domain.space == 2 else (6.0, 0.0, 1.15)[domain.space - 1]
    width = min(3.2 * ratio, 6.0) + 0.7
    lines = [[line for text in own[:MOST_LINES] for line in _shown(text).splitlines()] for own in texts]
    heights = [max((width - 0.7) / ratio + 0.9, 0.21 * len(own) + 0.5) for own in lines]
    legend = 0.075 * max((len(line) for own in lines for line in own), default=0) + 0.9
    with styled():
        picture = Picture(figsize=(views * width + legend, sum(heights)), layout="constrained")
        grid = picture.add_gridspec(
            len(keys), views + 1, height_ratios=heights, width_ratios=[width] * views + [legend]
        )
        for index, (key, own, listed) in enumerate(zip(keys, pieces, texts, strict=True)):
            *row, side = (picture.add_subplot(grid[index, column]) for column in range(views + 1))
            colours = {text: RED if text == BARE else COLOURS[i % len(COLOURS)] for i, text in enumerate(listed)}
            (_line, _plane, _space)[domain.space - 1](row, domain, key, own, colours, names)
            row[0].set_title(label(key.title))
            _legend(side, colours)
    return Pictures({plain_names([name])[0]: picture})


def _shown(text: str) -> str:
    return "\n".join(map(label, text.split("\n")[:4]))


def _legend(panel: Axes, colours: dict[str, Any]) -> None:
    kept = [text for index, text in enumerate(colours) if index < MOST_LINES - 1 or text == BARE]
    striped: Any = {"hatch": "/////", "facecolor": "white", "edgecolor": RED}
    handles = [Patch(**striped) if text == BARE else Patch(color=colours[text]) for text in kept]
    more = [f"and {len(colours) - len(kept)} more"] * (len(colours) > len(kept))
    if handles:
        found = panel.legend(
            handles + [Patch(color="none")] * len(more), [*map(_shown, kept), *more], loc="center left"
        )
        found.set_in_layout(False)
    panel.set_axis_off()


def _pieces(domain: Domain, key: Key) -> Iterator[Piece]:
    """Where several regions of the boundary overlap, their common part is a piece of its own."""
    sheets: dict[str, Region] = {}
    for text, region in key.regions.items():
        found = [one.part for one in strata(domain, region).parts]
        if shapes := tuple(dict.fromkeys(one for one in found if isinstance(one, Shape))):
            yield Piece(text, Union(shapes) if shapes[1:] else shapes[0])
        elif found and (first := strata(domain, region).parts[0].facets).corners.shape[1] < domain.space:
            yield Piece(text, first.corners)
        else:
            sheets[text] = region
    if not (every := tuple(filter(None, (key.border, *sheets.values())))):
        return
    for stratum in reversed(strata(domain, Either(every), every).parts):  # the first times are drawn last
        facets = stratum.facets
        table = np.column_stack([members(domain, region, stratum) for region in every])[:, bool(key.border) :]
        kinds, which = np.unique(np.column_stack([table, _enclosed(domain, key, facets)]), axis=0, return_inverse=True)
        for index in reversed(range(len(kinds))):
            text = "\n".join(np.array(list(sheets), object)[kinds[index, :-1]]) or BARE
            yield Piece(text, facets.corners[which.ravel() == index], kinds[index, -1])


def _solid(domain: Domain, key: Key) -> Shape:
    assert domain.shape
    return domain.shape if key.shape == domain.shape else Intersection((domain.shape, key.shape))


def _enclosed(domain: Domain, key: Key, facets: Facets) -> np.ndarray:
    """Which facets run through the key's solid, or line a cavity of it."""
    if domain.space == 2:
        return np.zeros(len(facets.corners), bool)
    filled = Shell.of(solid(_solid(domain, key), facets.fineness)).filled()
    step = 1e-4 * np.linalg.norm((domain.upper - domain.lower)[:3]) * facets.normals
    sides = [filled.winding_number(facets.corners.mean(axis=1) + way * step) for way in (1, -1)]
    return np.asarray(np.greater(sides, 0).all(axis=0))


def _on_line(domain: Domain, key: Key) -> Iterator[Piece]:
    def points(region: Region) -> np.ndarray:
        if domain.is_empty(region):
            return np.empty(0)
        at = domain.sample(region, 256, np.random.default_rng(0)).at[:, 0]
        return np.unique(np.round((at - domain.lower[0]) / (domain.upper - domain.lower)[0], 9))

    def placed(shares: np.ndarray) -> np.ndarray:
        return (domain.lower[0] + shares * (domain.upper - domain.lower)[0])[..., None]

    ends, sites = np.linspace(0, 1, 1001), dict[float, list[str]]()
    for text, region in key.regions.items():
        if not thinness(domain, region):
            at = np.tile(domain.sample(region, 1, np.random.default_rng(0)).at[0], (len(ends) - 1, 1))
            at[:, :1] = placed((ends[1:] + ends[:-1]) / 2)
            yield Piece(text, placed(np.column_stack([ends[:-1], ends[1:]])[domain.contains(region, at)]))
        else:
            for share in points(region).tolist():
                sites.setdefault(share, []).append(text)
    for share in sorted({*sites, *(points(key.border).tolist() if key.border else ())}):
        yield Piece("\n".join(sites.get(share, [BARE])), placed(np.array([[share]])))


def _dots(panel: Axes, at: np.ndarray, text: str, colour: Any) -> None:
    style: Any = {"edgecolors": "black", "linewidths": 0.7, "zorder": 5, "clip_on": False}
    panel.scatter(at[:, 0], at[:, 1], 110, color=colour, marker="X" if text == BARE else "o", **style)


def _line(
    row: Sequence[Axes], domain: Domain, key: Key, pieces: Sequence[Piece], colours: dict[str, Any], names: list[str]
) -> None:
    [panel], ends = row, np.linspace(domain.lower[0], domain.upper[0], 1001)

    def bar(filled: np.ndarray, height: float, colour: Any) -> None:
        panel.fill_between(ends, -height, height, filled, color=colour, linewidth=0)

    bar(key.shape.contains(np.clip(ends, *ends[[0, -1]] + 1e-6 * np.ptp(ends) * np.array([1, -1]))), 0.4, "0.85")
    taken = np.zeros(len(ends), int)
    for text, part, _ in pieces:
        if (part := np.asarray(part)).shape[1] == 1:
            _dots(panel, np.pad(part[:, 0], [(0, 0), (0, 1)]), text, colours[text])
        else:  # one that overlaps others is narrower, so that they show
            filled = np.isin(range(len(ends)), np.rint((part - ends[0]) / (ends[1] - ends[0])))
            bar(filled, 0.4 * 0.7 ** np.sort(np.r_[0, 0, 0, taken[filled]])[-3], colours[text])
            taken += filled
    margin = 0.03 * (ends[-1] - ends[0])
    panel.set(xlim=(ends[0] - margin, ends[-1] + margin), ylim=(-1, 1), yticks=[], xlabel=names[0])
    panel.spines[["top", "left", "right"]].set_visible(False)


def _plane(
    row: Sequence[Axes], domain: Domain, key: Key, pieces: Sequence[Piece], colours: dict[str, Any], names: list[str]
) -> None:
    assert domain.shape
    [panel], lower, upper = row, domain.lower[:2], domain.upper[:2]

    def area(shape: Shape, **style: Any) -> None:
        sides = shell(shape, fineness_within(shape, FACETS, 3))
        starts = np.r_[True, (sides[1:, 0] != sides[:-1, 1]).any(axis=1)]
        if len(sides):
            rings = [Path(np.vstack([one[:1, 0], one[:, 1]])) for one in np.split(sides, np.flatnonzero(starts)[1:])]
            panel.add_artist(PathPatch(Path.make_compound_path(*rings), linewidth=0.7, **style))

    area(Union((domain.shape,)), facecolor="none", edgecolor="0.6")
    area(Intersection((domain.shape, key.shape)), facecolor="0.93", edgecolor="0.15")
    for text, part, _ in pieces:
        if not isinstance(part, np.ndarray):
            area(Union((part,)), facecolor=(*colours[text], 0.75), edgecolor="0.15")
        elif part.shape[1] == 1:
            _dots(panel, part[:, 0], text, colours[text])
        else:
            _strokes(panel, part, colours[text], dashed=text == BARE)
    margin, to_scale = 0.025 * (upper - lower), np.ptp(np.log(upper - lower)) < np.log(LONGEST_SHAPE)
    margin[:] = margin.max() if to_scale else margin
    panel.set(xlim=(lower[0] - margin[0], upper[0] + margin[0]), ylim=(lower[1] - margin[1], upper[1] + margin[1]))
    panel.set(xlabel=names[0], aspect="equal" if to_scale else "auto")
    name_upright(panel, names[1])
    panel.spines[:].set_visible(False)
    panel.locator_params(nbins=5)


def _strokes(panel: Axes, segments: np.ndarray, colour: Any, dashed: bool) -> None:
    """Joined end to end, or else dashes would start again at each. The longer they are, the thinner."""
    import shapely  # slow to import

    joined = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(segments)))
    path = np.vstack([np.vstack([shapely.get_coordinates(one), (np.nan, np.nan)]) for one in joined])
    turns = shapely.length(joined).sum() / np.linalg.norm(np.ptp(segments.reshape(-1, 2), axis=0))
    style: Any = {"linewidth": float(np.clip(16 / turns, 1.2, 4)), "solid_capstyle": "butt", "zorder": 3}
    panel.plot(*path.T, color=colour, linestyle=(0, (1.2, 0.8)) if dashed else "-", **style)


def _space(
    row: Sequence[Axes], domain: Domain, key: Key, pieces: Sequence[Piece], colours: dict[str, Any], names: list[str]
) -> None:
    """Volumes are seen whole and cut open; surfaces from above, from below, and without what hides the inner ones."""
    shapes = {text: part for text, part, _ in pieces if not isinstance(part, np.ndarray)}
    shape = _solid(domain, key)
    fineness = fineness_within(Union((shape, *shapes.values())), FACETS, 2)
    whole = solid(shape, fineness)
    camera = Camera((outside := Shell.of(whole)).vertices)
    for panel in row:
        panel.set_axis_off()
    if shapes:
        solids = {text: solid(part, fineness) for text, part in shapes.items()}
        solids = {"": whole, **dict(sorted(solids.items(), key=lambda pair: -pair[1].volume()))}
        inner = cuts.scattered(list(solids.values())[-1], 500)
        places = inner[np.argsort(np.linalg.norm(inner - inner.sum(axis=0) / max(len(inner), 1), axis=1))[:1]]
        cut = cuts.chosen(camera, cuts.scattered(whole, 2000), list(places), turning=False)[1]
        for panel, opened in zip(row, (False, True), strict=False):
            shells = [Shell.of(cuts.without(one, camera, cut) if opened else one) for one in solids.values()]
            layers = [Piece(text, one.corners) for text, one in zip(solids, shells, strict=True)]
            _render(panel, camera, layers, colours, names).trace(panel, rendering.edges(camera, shells))
        row[1].set_title("cut open")
        return
    below = Camera(camera.points, camera.azimuth + 180, -camera.elevation)
    for panel, side in zip(row, (camera, below), strict=False):
        layers = [Piece("", outside.corners), *(one for one in pieces if not one.inner)]
        _render(panel, side, layers, colours, names).trace(panel, rendering.edges(side, [outside]))
    row[1].set_title("from below and behind")
    if inner_pieces := [one for one in pieces if one.inner]:
        _render(row[2], camera, inner_pieces, colours, names)
        rendering.lines(row[2], camera.seen(rendering.edges(camera, [outside], hidden=True))[..., :2], colors="0.6")
        row[2].set_title("inside")


def _render(panel: Axes, camera: Camera, pieces: Sequence[Piece], colours: dict[str, Any], names: list[str]) -> Raster:
    """Each piece lies a little in front of those before it. What has no text is grey."""
    parts = [(one.text, np.asarray(one.part)) for one in pieces]
    sheets = [(text, corners) for text, corners in parts if corners.shape[1] == 3]
    owners = np.repeat(range(len(sheets)), [len(corners) for _, corners in sheets])
    lift = np.array([0.7 * bool(text) + 0.01 * index for index, (text, _) in enumerate(sheets)])[owners]
    raster = Raster.of(camera, np.concatenate([corners for _, corners in sheets]), closed=False, lift=lift)
    seen = np.append(owners, 0)[raster.facet]
    image = np.array([colours.get(text, GREY) for text, _ in sheets], np.float32)[seen]
    image[np.array([text == BARE for text, _ in sheets])[seen] & (np.indices(seen.shape).sum(axis=0) // 9 % 2 > 0)] = 1
    raster.paint(panel, image)
    for text, corners in parts:
        if corners.shape[1] == 1:
            _dots(panel, camera.seen(corners[:, 0])[:, :2], text, colours[text])
        elif corners.shape[1] == 2:
            rendering.lines(panel, camera.seen(corners)[..., :2], colors=[colours[text]], linewidths=3, zorder=4)
    rendering.measure(panel, camera, names)
    return raster
