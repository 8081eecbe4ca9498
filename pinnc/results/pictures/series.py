"""Pictures of all experiments: their curves together, and each with its data. Of many, a few stand out."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from pinnc.diagnostics import error
from pinnc.model.problem import Measured
from pinnc.model.sheet import Labels
from pinnc.results import summaries
from pinnc.results.folder import Folder
from pinnc.results.outputs import plain_names
from pinnc.results.pictures import bands, comparisons, laws, training
from pinnc.results.pictures.album import Pictures
from pinnc.results.pictures.canvas import Picture, graph, label, panels, styled
from pinnc.results.pictures.gallery import Gallery
from pinnc.results.pictures.solved import Solved
from pinnc.results.pictures.views import View
from pinnc.results.sections import axis_named, fixed_axes

KINDS = ("convergence", "law", "field", "data")
MOST_COLOURED = 12  # experiments that get a colour or a panel
MOST_GREY = 100  # others, whose curves show the spread
MOST_FIRST = 6  # functions that are drawn in a run folder
GREY_POINTS, POINTS = 101, 501
COLOURS = [*matplotlib.colormaps["tab10"](np.r_[:7, 8, 9]), "navy", "black", "goldenrod"]


class SolvedSeries(Solved, Protocol):
    @property
    def labels(self) -> Labels: ...

    @property
    def solved(self) -> list[int]: ...

    @property
    def gallery(self) -> type[SeriesGallery]: ...

    def member(self, index: int) -> Solved: ...


def _evenly(items: Sequence[int], count: int) -> list[int]:
    return [items[index] for index in np.unique(np.linspace(0, len(items) - 1, count).round().astype(int))]


@dataclass(frozen=True, eq=False)
class SeriesGallery:
    series: SolvedSeries
    texts: Sequence[str]
    at: Mapping[str, float]
    along: tuple[int, ...] = ()

    def drawn(self, kinds: Sequence[str]) -> Iterator[tuple[str, str, Picture]]:
        titles: list[str] = []
        for kind in kinds:
            for title, picture in getattr(self, kind)():
                titles.append(title)
                if not (verdict := self.series.verdict).converged:
                    picture.warn(f"NOT CONVERGED: {summaries.estimate(verdict)}")
                yield kind, plain_names(titles, str.casefold)[-1], picture

    def convergence(self) -> Iterator[tuple[str, Picture]]:
        series = self.series
        if picture := training.convergence(series.history, series.verdict, series.plan.settings.tol):
            yield "convergence", picture

    def _view(self, index: int, text: str) -> View:
        quantity = (member := self.series.member(index)).quantity(text)
        return View(
            quantity, fixed_axes(quantity, self.at), self.along, member.bodies, deviations=member.verdict.deviations
        )

    def _is_law(self, text: str) -> bool:
        first = self.series.member(self.series.solved[0])
        return first.quantity(text).problem is not first.problem

    def law(self) -> Iterator[tuple[str, Picture]]:
        for text in filter(self._is_law, self.texts):
            self.series.quantity(text)  # which refuses one that differs between the experiments
            if picture := laws.law(self.series.member(self.series.solved[0]), text):
                yield text, picture

    def field(self) -> Iterator[tuple[str, Picture]]:
        own = self.series.member(self.series.solved[0]).quantity
        for text in (one.text for whole in itertools.filterfalse(self._is_law, self.texts) for one in own(whole).polar):
            first = self._view(self.series.solved[0], text)
            yield text, self._curves(text, first) if first.free else self._numbers(text, first)

    def _curves(self, text: str, first: View) -> Picture:
        """Along one coordinate, with the data that lie on those curves."""
        series, axis = self.series, first.free[0]
        coloured = _evenly(series.solved, MOST_COLOURED if len(series.solved) <= MOST_COLOURED else MOST_COLOURED // 2)
        grey = [index for index in _evenly(series.solved, MOST_GREY) if index not in coloured]
        picture, grid = panels(len(first.shown), size=(6.4, 4.0))
        captions = set()
        for index, colour in (*((index, None) for index in grey), *zip(coloured, COLOURS, strict=False)):
            view = self._view(index, text)
            section = view.section([axis])
            ticks = section.ticks(axis, GREY_POINTS if colour is None else POINTS)
            values = view.values(section, section.grid([ticks]))
            style: Any = {"color": "0.8", "linewidth": 0.6} if colour is None else {"color": colour, "linewidth": 1.6}
            captions.add(view.caption(section))
            errors = None if colour is None else bands.error_view(view)
            for panel, component in zip(grid, first.shown, strict=True):
                name = None if colour is None else label(series.labels.spelled(index))
                [curve] = panel.plot(ticks, values[:, component], label=name, **style)
                bands.shade(panel, errors, section, {component: curve})
                for data in self._data_of(index, view.titles[component]) if colour is not None else ():
                    others = [other for other in view.quantity.axes if other != axis]
                    near = np.isclose(data.points[:, others], np.take(section.through, others), atol=0).all(axis=1)
                    panel.scatter(data.points[near, axis], data.values[near], 16, color=colour, zorder=3, clip_on=False)
        drawn, count = len(grey) + len(coloured), len(series.labels.texts)
        shown = (f"{drawn} of " * (drawn < count) + f"{count} {series.labels.kind}s") * bool(grey)
        caption = ", ".join(filter(None, [captions.pop() if len(captions) == 1 else "", shown]))
        for panel, title in zip(grid, first.shown.values(), strict=True):
            graph(panel, first.across(axis), first.with_unit(title), caption)
        entries = sorted(zip(*grid[-1].get_legend_handles_labels(), strict=True), key=lambda one: one[1] == bands.NAME)
        grid[-1].legend(*zip(*entries, strict=True), loc="center left", bbox_to_anchor=(1, 0.5))
        return picture

    def _numbers(self, text: str, first: View) -> Picture:
        """One marker for each experiment. In a fit, its bar is as wide as a band would be."""
        series, values, errors = self.series, [], []
        for index in series.solved:
            view = self._view(index, text)
            values.append(view.values(section := view.section([]), point := np.array([section.through]))[0])
            own = bands.error_view(view)
            errors.append(own.values(section, point)[0] if own else 0 * values[-1])
        picture, grid = panels(len(first.shown), size=(6.4, 4.0))
        for panel, (component, title) in zip(grid, first.shown.items(), strict=True):
            halves = bands.WIDTH * np.nan_to_num(errors, posinf=0)[:, component]
            panel.errorbar(series.solved, np.array(values)[:, component], halves, fmt="o", ms=4)
            self._by_experiment(panel, title, "with 95% intervals" * bool(halves.any()))
        return picture

    def _by_experiment(self, panel: Axes, up: str, title: str = "") -> None:
        labels, ticks = self.series.labels, _evenly(self.series.solved, MOST_COLOURED)
        texts = [label(labels.texts[index][:20]) for index in ticks]
        panel.set_xticks(ticks, texts, rotation=90 * (sum(map(len, texts)) > 16))
        panel.margins(x=0.04)
        graph(panel, labels.name, up, title)

    def _data_of(self, index: int, name: str) -> Iterator[Measured]:
        member = self.series.member(index)
        return (measured for _, measured in self._observed(member) if measured.label == name)

    def _observed(self, member: Solved) -> Iterator[tuple[View, Measured]]:
        return Gallery(
            member, [View(member.quantity(member.functions[0]).parts[0], {}, deviations=member.verdict.deviations)]
        ).observed()

    def data(self) -> Iterator[tuple[str, Picture]]:
        """A panel for each experiment, or of many for the worst and some others; then the misfit of every one."""
        found: dict[tuple[str, int], dict[int, tuple[View, Measured]]] = {}
        for index in self.series.solved:
            for view, measured in self._observed(self.series.member(index)):
                found.setdefault((measured.label, measured.span.line), {})[index] = view, measured
        for (name, _), own in found.items():
            misfits = {index: _misfit(*pair) for index, pair in own.items()}
            worst = sorted(own, key=misfits.__getitem__)[-3:] if len(own) > MOST_COLOURED else []
            chosen = sorted({*worst, *_evenly(list(own), MOST_COLOURED - len(worst) - bool(worst))})
            picture, (*grid, last) = panels(len(chosen) + 1, 4 if len(chosen) < MOST_COLOURED else 5, (3.6, 2.8))
            for panel, index in zip(grid, chosen, strict=True):
                comparisons.on_fit(panel, *own[index])
                panel.set_title(label(self.series.labels.spelled(index)) + ", among the worst" * (index in worst))
                if panel is not grid[0] and (key := panel.get_legend()) and len(own[index][0].free) < 2:
                    key.remove()
            last.plot(list(misfits), list(misfits.values()), "o", markersize=4 if len(own) < 50 else 2, clip_on=False)
            last.set_ylim(bottom=0)
            stated = next(iter(own.values()))[1].noise is not None
            self._by_experiment(last, "(data − fit)/noise" if stated else "data − fit", "root mean square")
            yield f"{name} data", picture


def _everything(series: SolvedSeries) -> list[str]:
    return [*(law.name for law in series.problem.laws), *series.functions]


def _misfit(view: View, measured: Measured) -> float:
    left = measured.values - view.quantity.where_defined(measured.points)[:, 0]
    return float(np.sqrt(np.mean((left if measured.noise is None else left / measured.noise) ** 2)))


def plot(
    series: SolvedSeries,
    expressions: Sequence[str],
    at: Mapping[str, float],
    kind: str | Sequence[str] = (),
    along: str | Sequence[str] = (),
    cut: Mapping[str, float] | None = None,
    view: Sequence[float] | None = None,
) -> Pictures:
    kinds, names = ([words] if isinstance(words, str) else list(dict.fromkeys(words)) for words in (kind, along))
    if cut or view or len(names) > 1 or not set(kinds) <= set(KINDS):
        hint = f"choose one with `--at {series.labels.name}={series.labels.texts[0]}`"
        message = f"all {series.labels.kind}s together are drawn along one coordinate, in the kinds {', '.join(KINDS)}"
        raise error(message, "plot", hint)
    axes = tuple(axis_named(series.problem, name, "--along") for name in names)
    gallery = series.gallery(series, list(dict.fromkeys(expressions or _everything(series))), at, axes)
    with styled():
        drawn = list(gallery.drawn(kinds or (["law", "field"] if expressions else KINDS)))
    if missing := [one for one in kinds if one not in {kind for kind, *_ in drawn}]:
        raise error(
            f"there is no picture of kind `{missing[0]}`", "--kind", "it needs an `observe` statement, or a history"
        )
    return Pictures({name: picture for _, name, picture in drawn})


def illustrate(folder: Folder, series: SolvedSeries) -> None:
    """Leaves the convergence and the first functions in the run folder. No failure may cost the solution."""
    log, texts = logging.getLogger("pinnc"), _everything(series)[:MOST_FIRST]
    try:
        with styled():
            for _, name, picture in series.gallery(series, texts, {}).drawn(KINDS[:-1]):
                folder.write(f"{name}.png", picture.rendered())
        if len(texts) < (count := len(_everything(series))):
            log.warning("%d of %d functions are drawn; `pinnc plot` draws them all", len(texts), count)
    except Exception as fault:
        log.warning("warning: the solution is saved, but not all of its pictures: %s", str(fault) or repr(fault))
