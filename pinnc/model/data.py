"""Tables and measurements: matches the columns of a data file with coordinates and names."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import sympy

from pinnc.components import stem
from pinnc.datafile import DataFile, Part, read_columns
from pinnc.diagnostics import PinncError, error, suggest
from pinnc.formula import evaluate
from pinnc.geometry import Whole
from pinnc.model import bodies, clocks
from pinnc.model.formulas import to_formula
from pinnc.model.opaque import Grid
from pinnc.model.problem import Measured
from pinnc.model.scope import Scope
from pinnc.model.tables import require_needed, tabulated
from pinnc.syntax import tree

ROUNDING = 1e-6  # of an axis's extent: how far outside a point in a file may lie
SERIAL_DATES = 32874, 54789  # the years 1990 to 2050, as spreadsheets count days

Found = TypeVar("Found")


def read_file(
    scope: Scope, path: tree.String, wanted: Iterable[str], unnamed: bool = False, literal: bool = False
) -> DataFile:
    """The file that a statement names, with its `columns (...)`. `wanted` has the names that may be asked for."""
    scope.files[path.text] = None
    wanted, titles = list(wanted), dict[str, str]()
    for column in path.columns:
        if column.name in titles:
            raise error(f"`{column.name}` is given two columns", column.span, "keep one of them")
        if column.name not in wanted and stem(column.name) not in scope.names.declared:
            hint = suggest(column.name, wanted) or f"the names that are read here are {', '.join(wanted)}"
            raise error(f"`{column.name}` is not a name in the problem", column.span, hint)
        titles[column.name] = column.title
    source = scope.inputs.named(path.text, path.span)
    return read_columns(source, wanted, path.span, scope.names.declared, unnamed, titles, literal)


def _read(
    scope: Scope, path: tree.String, wanted: Iterable[str], reader: Callable[[DataFile], Found], measured: bool = False
) -> Found:
    """What `reader` finds in a file. A saved run may have been solved with a reading of it that is now refused."""
    wanted = [*map(str, scope.frame.coordinates), *wanted]
    if scope.experiment:
        sheet, index = scope.experiment
        return reader(sheet.rows(index, path, wanted, functools.partial(read_file, scope), measured))
    try:
        return reader(read_file(scope, path, wanted))
    except PinncError:
        if path.span.source not in scope.solved:
            raise
        return reader(replace(read_file(scope, path, wanted, literal=True), declared=frozenset()))


def read_grid(scope: Scope, path: tree.String, column: tree.String | None = None, read_at: Sequence[str] = ()) -> Grid:
    """The data of `table(path, column)`. The columns in `read_at` hold points, as those of the coordinates do."""
    wanted = [*read_at, *([column.text] if column else [])]
    return _read(scope, path, wanted, lambda file: _grid(scope, path, column, file, read_at))


def _grid(scope: Scope, path: tree.String, column: tree.String | None, file: DataFile, read_at: Sequence[str]) -> Grid:
    taken = set(map(file.position, read_at))
    own = [name for name in map(str, scope.frame.coordinates) if file.has(name) and file.position(name) not in taken]
    plain = list(filter(replace(file, literal=True).has, own))  # those with no unit in their title
    if column is None and len(plain) + 1 == len(own) == len(file.header) - len(taken):
        own = plain or own  # the other one has the values
    coordinates = [*own, *read_at]
    if not coordinates:
        hint = f"name the column of points after one of {', '.join(map(str, scope.frame.coordinates))}"
        hint += ", or give it a value, as in `Temp = T`"
        raise file.origin.fault("no column is named after a coordinate", hint, file.header_line)
    taken = set(map(file.position, [*coordinates, *([file.by] if isinstance(file, Part) else [])]))
    others = [name for j, name in enumerate(file.header) if j not in taken]
    if column is None and len(others) != 1:
        hint = f'name one, as in `table("{path.text}", "{others[0]}")`' if others else "add a column of values"
        raise file.origin.fault(f"there are {len(others)} columns of values", hint, file.header_line)
    name = column.text if column else others[0]
    values = file.column(name, allow_empty=True)
    rows = np.flatnonzero(~np.isnan(values))
    columns = [_column(scope, file, x, rows) for x in coordinates]
    if plain and plain != own and not read_at:
        require_needed(file, dict(zip(own, columns, strict=True)), plain, values[rows])
    names = {"path": path.text, "column": name, "coordinates": tuple(coordinates), "titles": path.columns}
    spatial = np.array([x not in read_at and x in map(str, scope.frame.space) for x in coordinates])
    return tabulated(file, rows, columns, values[rows], spatial, names)


def read_measured(
    scope: Scope, path: tree.String, expressions: Mapping[str, sympy.Expr], noises: Sequence[float | str | None]
) -> list[Measured]:
    """The values of each named expression, with its noise: a number, the name of a column, or none."""
    wanted = [*expressions, *(noise for noise in noises if isinstance(noise, str))]
    return _read(scope, path, wanted, lambda file: _measured(scope, path, expressions, noises, file), measured=True)


def _measured(
    scope: Scope,
    path: tree.String,
    expressions: Mapping[str, sympy.Expr],
    noises: Sequence[float | str | None],
    file: DataFile,
) -> list[Measured]:
    measured = []
    for (name, expression), noise in zip(expressions.items(), noises, strict=True):
        if not file.has(name) and stem(name) != name and any(map(file.has, expressions)):
            continue  # a vector may be measured in some components only, and a complex value in one part
        values = file.column(name, allow_empty=True)
        rows = np.flatnonzero(~np.isnan(values))
        if not len(rows) and isinstance(file, Part) and not np.isnan(file.whole.column(name, allow_empty=True)).all():
            continue  # it was measured only in other experiments
        if not len(rows):
            raise file.origin.fault("the column is empty", "fill it in, or do not name it here", column=name)
        points = _points(scope, file, rows, scope.frame.free(expression, *_sizes(scope, expression)))
        _require_bodies(scope, file, rows, points, expression)
        _note_unit(scope, file, name)
        spread = None if noise is None else _noise(file, rows, noise)
        measured.append(Measured(name, expression, points, values[rows], path.span, spread))
    if not (measured or isinstance(file, Part)):
        raise error("there is nothing to read", path.span, "name a field before `from`")
    return measured


def _require_bodies(scope: Scope, file: DataFile, rows: np.ndarray, points: np.ndarray, expression: sympy.Expr) -> None:
    """Along an axis of unknown size, the points' place on the fixed domain is not known yet."""
    frame = scope.frame
    if set(frame.space) <= expression.free_symbols and not (
        frame.chart and any(map(frame.chart.is_sought, frame.space))
    ):
        points = np.clip(points, frame.domain.lower, frame.domain.upper)
        for home, name in bodies.unguarded(scope, expression, Whole()).items():
            if len(bad := rows[~frame.domain.contains(home, points, ROUNDING)]):
                message = f"this point lies outside {bodies.described(home)}, on which `{name}` lives"
                raise file.origin.fault(message, "leave this value empty, or remove the row", file.lines[bad[0]])


def _noise(file: DataFile, rows: np.ndarray, noise: float | str) -> np.ndarray:
    if not isinstance(noise, str):
        return np.full(len(rows), noise)
    spread = file.column(noise, allow_empty=True)[rows]
    if len(bad := rows[~(spread > 0)]):
        hint = "give the standard deviation of each measurement"
        raise file.origin.fault("the noise is not a positive number", hint, file.lines[bad[0]], noise)
    return spread


def _note_unit(scope: Scope, file: DataFile, name: str) -> None:
    """Files that disagree give no label."""
    if (unit := file.unit(name)) and scope.units.setdefault(name, unit) != unit:
        scope.units[name] = ""


def _column(scope: Scope, file: DataFile, name: str, rows: np.ndarray) -> np.ndarray:
    """A coordinate in some rows."""
    values = clocks.coordinate(scope, file, name)[rows]
    if len(bad := rows[np.isnan(values)]):
        raise file.origin.fault("a coordinate is missing", "fill it in, or remove the row", file.lines[bad[0]])
    return values


def _points(scope: Scope, file: DataFile, rows: np.ndarray, needed: Sequence[sympy.Symbol]) -> np.ndarray:
    """The points of some rows, with every axis. One that is not needed gets its lowest value."""
    frame = scope.frame
    points = np.tile(frame.domain.lower, (len(rows), 1))
    for coordinate in needed:
        points[:, frame.coordinates.index(coordinate)] = _column(scope, file, coordinate.name, rows)
        _note_unit(scope, file, coordinate.name)
    points, sought = _on_fixed_domain(scope, points, needed)
    points = np.where(sought, points, wrapped(scope, points))
    whole_point = set(frame.space) <= set(needed) and not sought[: len(frame.space)].any()
    if len(bad := rows[outside(scope, np.where(sought, frame.domain.lower, points), whole_point)]):
        hint = "check the units and the names of the columns, or remove the row"
        if any(file.times(x.name) for x in needed):
            hint = "times are seconds since the earliest, in this file or one beside it in time; `12:30` has hours"
        elif any(_has_day_numbers(file.column(x.name, allow_empty=True)[bad]) for x in needed):
            hint = "if these are a spreadsheet's numbers of days, format them as dates; otherwise " + hint
        raise file.origin.fault("this point lies outside the domain", hint, file.lines[bad[0]])
    return points


def _has_day_numbers(values: np.ndarray) -> bool:
    return bool(((values > SERIAL_DATES[0]) & (values < SERIAL_DATES[1])).all())


def _sizes(scope: Scope, expression: sympy.Expr) -> list[sympy.Expr]:
    """What the fixed coordinates of its points depend on."""
    return [scope.frame.fixed(x) for x in scope.frame.free(expression)]


def _on_fixed_domain(scope: Scope, points: np.ndarray, needed: Sequence[sympy.Symbol]) -> tuple[np.ndarray, np.ndarray]:
    """The points, and the axes on which they keep the user's coordinate because the size is still to be found."""
    frame, moved = scope.frame, points.copy()
    sought = np.array([frame.chart is not None and frame.chart.is_sought(x) for x in frame.coordinates])
    for axis, x in enumerate(frame.coordinates):
        if x in needed and frame.stretched(x) and not sought[axis]:
            with np.errstate(all="ignore"):
                found = evaluate(to_formula(frame.fixed(x), frame.coordinates), points.T, {})
            moved[:, axis] = np.nan_to_num(found, nan=np.inf)
    return moved, sought


def wrapped(scope: Scope, points: np.ndarray) -> np.ndarray:
    """The points, with those beyond the ends of a periodic axis moved back by whole periods."""
    domain = scope.frame.domain
    lower, upper = domain.lower, domain.upper
    beyond = np.isin(range(domain.axes), domain.periodic) & ((points < lower) | (points > upper))
    return np.where(beyond, lower + (points - lower) % (upper - lower), points)


def outside(scope: Scope, points: np.ndarray, whole_point: bool) -> np.ndarray:
    """Which points miss the domain; or only its bounding box, unless every space coordinate is meant."""
    domain = scope.frame.domain
    lower, upper = domain.lower, domain.upper
    slack = ROUNDING * (upper - lower)
    missed = ((points < lower - slack) | (points > upper + slack)).any(axis=1)
    return missed | ~domain.contains(Whole(), points, ROUNDING) if whole_point else missed
