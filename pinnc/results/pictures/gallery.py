"""The kinds of picture, and which of them a solution has."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import sympy

from pinnc.diagnostics import error, suggest
from pinnc.model.problem import Measured, ScalarProblem
from pinnc.results import summaries
from pinnc.results.outputs import plain_names
from pinnc.results.patchworks import tiling_of
from pinnc.results.pictures import (
    boxes,
    comparisons,
    contacts,
    deformations,
    fields,
    flows,
    laws,
    meanings,
    training,
    zooms,
)
from pinnc.results.pictures.album import Pictures
from pinnc.results.pictures.canvas import Picture, styled
from pinnc.results.pictures.solved import Solved
from pinnc.results.pictures.views import View
from pinnc.results.sections import axis_named, fixed_axes

Drawn: TypeAlias = Iterator[tuple[str, Picture | None]]

# Each kind, with what it needs.
KINDS = {
    "convergence": "a history",
    "field": "an expression that varies along a coordinate",
    "uncertainty": "a fit with standard errors, and an expression that varies along two or more coordinates",
    "law": "an unknown law, or an expression in its argument",
    "together": "fields of neighbouring bodies that a condition on their interface compares",
    "streamlines": "a flow, or an expression that is a vector of two or three dimensions of space",
    "deformed": "a displacement, or an expression that is a vector of two or three dimensions of space",
    "sections": "an expression that varies along three coordinates of space, and no `--along`",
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
OF_EXPRESSIONS = (
    "field",
    "law",
    "uncertainty",
    "together",
    "streamlines",
    "deformed",
    "sections",
    "snapshots",
    "layers",
    "error",
)


@dataclass(frozen=True, eq=False)
class Gallery:
    """Each kind is a method, which yields names and pictures; a picture is None where the kind does not apply.

    If the views and the kinds are both `chosen` by the user, any vector may be drawn as a flow or as a displacement.
    """

    solution: Solved
    views: Sequence[View]
    chosen: bool = False
    of_laws: Sequence[str] | None = None  # the expressions in the arguments of laws; by default the laws themselves

    def drawn(self, kinds: Sequence[str]) -> Iterator[tuple[str, str, Picture]]:
        """The kind, the name and the picture, each drawn when it is asked for. Names differ in any letter case."""
        titles: list[str] = []
        for kind in kinds:
            for title, picture in getattr(self, kind)():
                if picture:
                    titles.append(title)
                    if not (verdict := self.solution.verdict).converged:
                        picture.warn(f"NOT CONVERGED: {self.solution.reach or summaries.estimate(verdict)}")
                    if verdict.model_fits is False and kind != "convergence":
                        picture.warn("THE MODEL DOES NOT FIT THE DATA")
                    yield kind, plain_names(titles, str.casefold)[-1], picture

    def convergence(self) -> Drawn:
        solution = self.solution
        yield "convergence", training.convergence(solution.history, solution.verdict, solution.plan.settings.tol)

    def field(self) -> Drawn:
        return self._each("", fields.field)

    def uncertainty(self) -> Drawn:
        return self._each("uncertainty", fields.uncertainty)

    def law(self) -> Drawn:
        texts = [one.name for one in self.solution.problem.laws] if self.of_laws is None else self.of_laws
        return ((text, laws.law(self.solution, text)) for text in texts)

    def together(self) -> Drawn:
        return ((view.text, fields.field(view)) for view in self._joined if view.beside)

    def streamlines(self) -> Drawn:
        return ((f"{view.text} streamlines", flows.streamlines(view)) for view in self._moving("flow"))

    def deformed(self) -> Drawn:
        return ((f"{view.text} deformed", deformations.deformed(view)) for view in self._moving("displacement"))

    def sections(self) -> Drawn:
        return self._each("sections", fields.sections)

    def snapshots(self) -> Drawn:
        return self._each("snapshots", fields.snapshots)

    def animation(self) -> Drawn:
        return self._each("animation", fields.animation)

    def layers(self) -> Drawn:
        return self._each("layers", lambda view: zooms.layers(view.unplaced, self.solution.plan.stages[-1].layers))

    def bounds(self) -> Drawn:
        return ((one.name, contacts.active(self.views[0], one)) for one in contacts.bounded(self.solution.problem))

    def data(self) -> Drawn:
        return ((f"{measured.label} data", comparisons.data(view, measured)) for view, measured in self.observed())

    def observed(self) -> Iterator[tuple[View, Measured]]:
        problem = self.solution.problem
        for own, stated in zip(problem.observations, (problem.unmapped or problem).observations, strict=True):
            own = comparisons.thinned(own)
            measured = self._as_given(replace(own, expression=(problem.change() or sympy.S)(stated.expression)))
            yield self._of(measured.label, measured.expression), measured

    def error(self) -> Drawn:
        problem, chosen = (
            self.solution.problem,
            {one.quantity.components.flat[index] for one in self.views for index in one.shown},
        )
        chosen |= {part for view in self.views if view.is_phase for part in view.quantity.components.item().args}
        for function in (*problem.functions, *(control for control, _ in problem.eliminated)):
            if function.name in problem.exact and (shown := problem.shown(function)) in chosen:
                view = replace(self.views[0], quantity=self._of(function.name, shown).quantity)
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

    @functools.cached_property
    def _stated(self) -> ScalarProblem:
        """A problem that was just solved is derived, and its equations are no longer the user's."""
        return self.solution.statement.lowered()

    @functools.cached_property
    def _joined(self) -> list[View]:
        """The views, with one for each set of tied fields."""
        views = {view.quantity.text: view for view in self.views}
        for names in meanings.tied(self._stated) if len(self.solution.bodies) > 1 and len(views) > 1 else ():
            if len(own := [name for name in names if name in views]) > 1:
                views[own[0]] = replace(views[own[0]], beside=tuple(views.pop(name).quantity for name in own[1:]))
        return list(views.values())

    @functools.cached_property
    def _motions(self) -> dict[tuple[str, ...], str]:
        return meanings.motions(self._stated)

    def _moving(self, motion: str) -> Iterator[View]:
        if (space := self.views[0].space) not in (2, 3):
            return
        for view in self._joined:
            if view.quantity.components.shape == (space,):
                yield from [view] if self.chosen or self._motions.get((view.quantity.text,)) == motion else ()
        scalars = {view.quantity.text for view in self.views if not view.quantity.components.shape}
        for names, own in self._motions.items() if len(scalars) >= space else ():
            if own == motion and scalars.issuperset(names):
                yield replace(self.views[0], quantity=self.solution.quantity(f"({', '.join(names)})"))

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
        return View(
            replace(self.views[0].quantity, text=text, components=np.array(expression, object)),
            {},
            bodies=self.solution.bodies,
            deviations=self.views[0].deviations,
        )


def plot(
    solution: Solved,
    expressions: Sequence[str],
    kind: str | Sequence[str],
    at: Mapping[str, float] | None,
    along: str | Sequence[str],
    cut: Mapping[str, float] | None,
    angles: Sequence[float] | None,
) -> Pictures:
    kinds = list(dict.fromkeys(_listed(kind)))
    if unknown := [str(one) for one in kinds if one not in KINDS]:
        hint = suggest(unknown[0], KINDS) or f"the kinds are {', '.join(KINDS)}"
        raise error(f"there is no kind of picture `{unknown[0]}`", "--kind", hint)
    fixed = fixed_axes(solution.quantity(solution.functions[0]), at)
    asked = tuple(dict.fromkeys(axis_named(solution.problem, name, "--along") for name in _listed(along)))
    if len(asked) > 2 or fixed.keys() & asked:
        raise error("a picture runs along one or two coordinates that are not fixed", "--along", "name fewer")
    planes = fixed_axes(solution.quantity(solution.functions[0]), cut, "--cut")
    deviations = solution.verdict.deviations
    of_laws = [text for text in expressions if solution.quantity(text).problem is not solution.problem]
    views = [
        View(quantity, fixed, asked, solution.bodies, (), planes, _angles(angles), deviations)
        for text in dict.fromkeys(expressions or solution.functions)
        if text not in of_laws
        for quantity in solution.quantity(text).polar
    ]
    if (planes or angles) and (max(planes, default=0) > 2 or not any(view.is_solid for view in views)):
        hint = "it needs three coordinates of space, none of them in `--at` or `--along`; `--cut` takes only those"
        raise error("this is for the view of a solid", "--cut" if planes else "--view", hint)
    if expressions and (constant := [view.quantity.text for view in views if not view.free]):
        raise error(f"`{constant[0]}` varies along no coordinate", "plot", "`eval` gives its value")
    usual = OF_EXPRESSIONS if expressions else USUAL
    gallery = Gallery(solution, views, bool(expressions and kinds), of_laws if expressions else None)
    with styled():
        drawn = list(gallery.drawn([one for one in kinds or usual if views or one == "law"]))
    if missing := [one for one in kinds if one not in {kind for kind, *_ in drawn}]:
        raise error(f"there is no picture of kind `{missing[0]}`", "--kind", f"it needs {KINDS[missing[0]]}")
    return Pictures({name: picture for _, name, picture in drawn})


def _angles(given: Sequence[float] | None) -> tuple[float, float] | None:
    if given is None:
        return None
    with contextlib.suppress(TypeError, ValueError):
        around, above = map(float, given)
        if math.isfinite(around) and abs(above) <= 90:
            return around, above
    hint = "give an azimuth, and an elevation from -90 to 90, in degrees"
    raise error("these are not the two angles of a view", "--view", hint)


def _listed(words: str | Sequence[str]) -> Sequence[str]:
    return [words] if isinstance(words, str) else words
