"""Pictures of all modes: their curves together, or in the plane a panel for each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pinnc.results.pictures import fields, maps, series
from pinnc.results.pictures.canvas import Picture, label, panels
from pinnc.results.pictures.deformations import magnification, moved
from pinnc.results.pictures.meanings import motions
from pinnc.results.pictures.views import View
from pinnc.results.summaries import stated

MOST_PANELS = 12
MOST_SOLIDS = 6  # modes, each of which is a picture of its own
TICKS = 81


@dataclass(frozen=True, eq=False)
class ModeGallery(series.SeriesGallery):
    def field(self) -> Iterator[tuple[str, Picture]]:
        for text in (one.text for whole in self.texts for one in self.series.member(0).quantity(whole).polar):
            first = self._view(0, text)
            if len(first.free) < 2 or len(self.along) == 1:
                yield text, self._curves(text, first) if first.free else self._numbers(text, first)
            elif not first.is_solid:
                yield text, self._sheet(text)
            for index in self.series.solved[:MOST_SOLIDS] if first.is_solid else ():
                if picture := fields.field(self._view(index, text)):
                    picture.suptitle(self._title(index))
                    yield f"{text} mode {index + 1}", picture

    def _title(self, index: int) -> str:
        verdict, title = self.series.verdict, self.series.labels.spelled(index)
        return label(stated(verdict, *list(verdict.unknowns.items())[index]) if verdict.unknowns else title)

    def _sheet(self, text: str) -> Picture:
        """A scalar has its values, and a vector its size: on the shape that it deforms, if it is a displacement."""
        views: list[View] = [self._view(index, text) for index in self.series.solved[:MOST_PANELS]]
        planes = [maps.Plane(view, view.section(list(view.free[:2])), TICKS) for view in views]
        component = -1 if views[0].quantity.components.shape else 0
        moves = planes[0].has_arrows and motions(self.series.statement.lowered()).get((text,)) == "displacement"
        picture, grid = panels(len(planes), 3 if len(planes) < 10 else 4, size=planes[0].size)
        scale = maps.colours([plane.values[:, component] for plane in planes])
        for index, (panel, plane) in enumerate(zip(grid, planes, strict=True)):
            if moves:
                moved(panel, plane, magnification(plane.values[:, plane.axes], plane.extent, shrinks=True), scale)
            else:
                maps.draw(panel, plane, component, scale)
            panel.set_title(self._title(index))
        maps.colour_bar(picture, scale, grid, f"|{text}|" if component else text)
        if len(planes) < len(self.series.solved):
            picture.suptitle(f"the first {len(planes)} of {len(self.series.solved)} modes")
        return picture
