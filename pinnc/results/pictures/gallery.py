"""The kinds of picture, and which of them a solution has."""

from __future__ import annotations

import base64
import html
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import sympy

from pinnc.diagnostics import error, suggest
from pinnc.model.problem import Measured
from pinnc.results import summaries
from pinnc.results.outputs import plain_names, writing
from pinnc.results.patchworks import tiling_of
from pinnc.results.pictures import boxes, comparisons, contacts, fields, training, zooms
from pinnc.results.pictures.canvas import Picture, styled
from pinnc.results.pictures.solved import Solved
from pinnc.results.pictures.views import View
from pinnc.results.sections import axis_named, fixed_axes

Drawn: TypeAlias = Iterator[tuple[str, Picture | None]]

FORMATS = ("png", "pdf", "svg")
# Each kind, with what it needs.
KINDS = {
    "convergence": "a history",
    "field": "an expression that varies along a coordinate",
    "snapshots": "an expression that varies in space and in time",
    "animation": "an expression that varies in space and in time",
    "layers": "an expression with a thin layer",
    "bounds": "a bound that holds at every point, on a field or a control",
    "data": "an `observe` statement",
    "error": "an `exact` statement for a function that is drawn",
    "points": "a solve that has ended, with cSA weights on its interior points",
    "patches": "a solution on patches, and a coordinate that is not fixed",
}
USUAL = tuple(kind for kind in KINDS if kind != "animation")  # which takes seconds


class Pictures(dict[str, Picture]):
    """Matplotlib figures by name. A notebook shows them all."""

    def save(self, folder: str | os.PathLike[str], format: str = "png", *, force: bool = False) -> list[Path]:
        """Writes a file for each, and returns the paths. Only `force` replaces one that pinnc did not write."""
        if format not in FORMATS:
            raise error(f"there is no format `{format}`", "--format", f"choose from {', '.join(FORMATS)}")
        paths = [Path(folder, f"{name}.{picture.suffix(format)}") for name, picture in self.items()]
        with writing(paths, force) as partials:
            for partial, picture in zip(partials, self.values(), strict=True):
                partial.write_bytes(picture.rendered(format))
        return paths

    def __repr__(self) -> str:
        return f"<Pictures: {', '.join(self)}>"

    def _repr_html_(self) -> str:
        return "\n".join(
            f'<img alt="{html.escape(name)}" style="max-height: 26em; max-width: 100%" '
            f'src="data:image/{picture.suffix("png")};base64,{base64.b64encode(picture.rendered()).decode()}">'
            for name, picture in self.items()
        )


@dataclass(frozen=True, eq=False)
class Gallery:
    """Each kind is a method, which yields names and pictures; a picture is None where the kind does not apply."""

    solution: Solved
    views: Sequence[View]

    def drawn(self, kinds: Sequence[str]) -> Iterator[tuple[str, str, Picture]]:
        """The kind, the name and the picture, each drawn when it is asked for. Names differ in any letter case."""
        titles: list[str] = []
        for kind in kinds:
            for title, picture in getattr(self, kind)():
                if picture:
                    titles.append(title)
                    if not (verdict := self.solution.verdict).converged:
                        picture.warn(f"NOT CONVERGED: {self.solution.reach or summaries.estimate(verdict)}")
                    yield kind, plain_names(titles, str.casefold)[-1], picture

    def convergence(self) -> Drawn:
        solution = self.solution
        yield "convergence", training.convergence(solution.history, solution.verdict, solution.plan.settings.tol)

    def field(self) -> Drawn:
        return self._each("", fields.field)

    def snapshots(self) -> Drawn:
        return self._each("snapshots", fields.snapshots)

    def animation(self) -> Drawn:
        return self._each("animation", fields.animation)

    def layers(self) -> Drawn:
        return self._each("layers", lambda view: zooms.layers(view.unplaced, self.solution.plan.stages[-1].layers))

    def bounds(self) -> Drawn:
        return ((one.name, contacts.active(self.views[0], one)) for one in contacts.bounded(self.solution.problem))

    def data(self) -> Drawn:
        problem = self.solution.problem
        for own, stated in zip(problem.observations, (problem.unmapped or problem).observations, strict=True):
            measured = self._as_given(replace(own, expression=(problem.change() or sympy.S)(stated.expression)))
            yield f"{measured.label} data", comparisons.data(self._of(measured.label, measured.expression), measured)

    def error(self) -> Drawn:
        problem, chosen = (
            self.solution.problem,
            {one.quantity.components.flat[index] for one in self.views for index in one.shown},
        )
        for function in (*problem.functions, *(control for control, _ in problem.eliminated)):
            if function.name in problem.exact and function.applied in chosen:
                view = replace(self.views[0], quantity=self._of(function.name, function.applied).quantity)
                size, known = self.solution.verdict.errors.get(function.name), problem.exact[function.name]
                known = self._as_given(known) if isinstance(known, Measured) else known
                yield f"{function.name} error", comparisons.error(view, known, size)

    def points(self) -> Drawn:
        if (collocation := self.solution.verdict.collocation) and len(collocation[1]):
            asked, placement = self.views[0].asked, self.views[0].quantity.placement
            view, at = replace(self._everywhere, asked=asked * (len(asked) == 2)), collocation[0]
            yield "points", training.points(view, placement.user(at) if placement else at, collocation[1])

    def patches(self) -> Drawn:
        if tiling := tiling_of(self.solution.approximation):
            yield "patches", boxes.patches(replace(self.views[0], quantity=self._everywhere.quantity).unplaced, tiling)

    @property
    def _everywhere(self) -> View:
        """Of a quantity that varies along every axis."""
        return self._of("everywhere", sympy.Add(*self.solution.problem.coordinates))

    def _as_given(self, measured: Measured) -> Measured:
        """With its points in the user's coordinates, as they are already along an axis whose size was sought."""
        if not (placement := self.views[0].quantity.placement):
            return measured
        sought = list(map(placement.chart.is_sought, placement.problem.coordinates))
        return replace(measured, points=np.where(sought, measured.points, placement.user(measured.points)))

    def _each(self, kind: str, draw: Callable[[View], Picture | None]) -> Drawn:
        return ((f"{view.quantity.text} {kind}", draw(view)) for view in self.views)

    def _of(self, text: str, expression: sympy.Expr) -> View:
        return View(replace(self.views[0].quantity, text=text, components=np.array(expression, object)), {})


def plot(
    solution: Solved,
    expressions: Sequence[str],
    kind: str | Sequence[str],
    at: Mapping[str, float] | None,
    along: str | Sequence[str],
) -> Pictures:
    kinds = list(dict.fromkeys(_listed(kind)))
    if unknown := [str(one) for one in kinds if one not in KINDS]:
        hint = suggest(unknown[0], KINDS) or f"the kinds are {', '.join(KINDS)}"
        raise error(f"there is no kind of picture `{unknown[0]}`", "--kind", hint)
    fixed = fixed_axes(solution.quantity(solution.functions[0]), at)
    asked = tuple(dict.fromkeys(axis_named(solution.problem, name, "--along") for name in _listed(along)))
    if len(asked) > 2 or fixed.keys() & asked:
        raise error("a picture runs along one or two coordinates that are not fixed", "--along", "name fewer")
    views = [View(solution.quantity(text), fixed, asked) for text in dict.fromkeys(expressions or solution.functions)]
    if expressions and (constant := [view.quantity.text for view in views if not view.free]):
        raise error(f"`{constant[0]}` varies along no coordinate", "plot", "`eval` gives its value")
    usual = ("field", "snapshots", "layers", "error") if expressions else USUAL
    with styled():
        drawn = list(Gallery(solution, views).drawn(kinds or usual))
    if missing := [one for one in kinds if one not in {kind for kind, *_ in drawn}]:
        raise error(f"there is no picture of kind `{missing[0]}`", "--kind", f"it needs {KINDS[missing[0]]}")
    return Pictures({name: picture for _, name, picture in drawn})


def _listed(words: str | Sequence[str]) -> Sequence[str]:
    return [words] if isinstance(words, str) else words
