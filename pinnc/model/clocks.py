"""Where time starts for a column of dates or times. Files that were logged at the same time share one start."""

import contextlib
from collections.abc import Iterable, Iterator

import numpy as np

from pinnc.datafile import DataFile, read_columns
from pinnc.diagnostics import PinncError
from pinnc.model.problem import Period
from pinnc.model.scope import Scope
from pinnc.syntax import tree

ROUNDING = 1e-6  # of the seconds since 1970


def coordinate(scope: Scope, file: DataFile, name: str) -> np.ndarray:
    """The values of a coordinate's column, with NaN for each gap."""
    names = list(map(str, scope.frame.coordinates))
    if name in names and name not in scope.periods and (own := _period(file, name)):
        scope.periods[name] = _joined([own, *_periods(scope, name)], scope.frame.bounds[names.index(name)][1])
    return since_start(file, name, scope.periods.get(name, ()))


def since_start(file: DataFile, name: str, periods: Iterable[Period], allow_empty: bool = True) -> np.ndarray:
    """Dates count from the start of a period that they meet, or else from their own earliest."""
    values = file.coordinate(name, allow_empty)
    if own := _period(file, name):
        start = next((period[0] for period in periods if _meets(own, period)), own[0])
        return values + (own[0] - start)
    return values


def _meets(own: Period, period: Period) -> bool:
    """A log that starts as the period ends is the next one, but a lone instant at that end is in it."""
    return own[1] >= period[0] and (own[0] < period[1] or own[1] <= period[1] + ROUNDING)


def _period(file: DataFile, name: str) -> Period | None:
    found = file.times(name)
    return (
        None if not found or np.isnan(found.earliest) else (found.earliest, found.earliest + np.nanmax(found.seconds))
    )


def _periods(scope: Scope, name: str) -> Iterator[Period]:
    """Of each file of the program that has dates for the coordinate. Its own statement reports a file's faults."""

    def read(path: tree.String, wanted: Iterable[str]) -> DataFile:
        titles = {column.name: column.title for column in path.columns}
        return read_columns(
            scope.inputs.named(path.text, path.span), wanted, path.span, scope.names.declared, titles=titles
        )

    for node in tree.walk(scope.program):
        match node:
            case tree.Observe(path=path) | tree.ExactFrom(path=path) | tree.Call(tree.Name("table"), (path, *_)):
                if not isinstance(path, tree.String):
                    continue
                with contextlib.suppress(PinncError):
                    sheet, index = scope.experiment or (None, 0)
                    file = sheet.rows(index, path, [name], read, measured=False) if sheet else read(path, [name])
                    yield from filter(None, [_period(file, name)])


def _joined(periods: Iterable[Period], length: float) -> tuple[Period, ...]:
    """A period lasts at least for the `length` of the axis, and takes in those that start within it."""
    joined: list[Period] = []
    for start, end in sorted(periods):
        if joined and _meets((start, end), joined[-1]):
            joined[-1] = joined[-1][0], max(joined[-1][1], float(end))
        else:
            joined.append((start, max(float(end), start + length)))
    return tuple(joined)
