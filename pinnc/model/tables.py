"""Makes a table of the rows of a data file: a grid if they fill one, and otherwise a triangulation."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pinnc.datafile import DataFile
from pinnc.model.opaque import Grid
from pinnc.model.scattered import MOST_POINTS, scatter


def tabulated(
    file: DataFile,
    rows: np.ndarray,
    columns: Sequence[np.ndarray],
    values: np.ndarray,
    spatial: np.ndarray,
    names: Mapping[str, Any],
) -> Grid:
    """`columns` has the points of those `rows`, and `spatial` tells the axes of space. `names` go to the `Grid`."""
    coordinates = names["coordinates"]
    knots, cells = zip(*(np.unique(column, return_inverse=True) for column in columns), strict=True)
    shape = tuple(map(len, knots))
    if min(shape) < 2:
        hint = "give at least two points along each coordinate, or remove that column"
        raise file.origin.fault(f"`{coordinates[shape.index(min(shape))]}` has fewer than two values", hint)
    order = np.lexsort(cells[::-1])
    again = np.all([np.diff(cell[order]) == 0 for cell in cells], axis=0)
    if len(clashes := order[:-1][again & (np.diff(values[order]) != 0)]):
        message = "this point comes again further down, with another value"
        raise file.origin.fault(message, "keep one row for each point", file.lines[rows[clashes.min()]])
    order = order[np.append(True, ~again)]
    if len(order) == math.prod(shape):
        return Grid(knots=knots, values=values[order].reshape(shape), **names)
    every = f"give a value for every combination of {', '.join(coordinates)}"
    if len(order) > (most := MOST_POINTS.get(len(shape), 0)):
        limit = f"the limit for scattered ones in {len(shape)} coordinates is {most:,}"
        raise file.origin.fault(f"the {len(order):,} points do not fill a grid, and {limit}", every)
    table = scatter(np.column_stack(columns)[order], values[order], spatial, **names)
    if table is None:
        hint = "remove a column that follows from the others, or add points to the sides"
        raise file.origin.fault(f"the points lie on a line or a plane, and do not span {', '.join(coordinates)}", hint)
    return table


def require_needed(file: DataFile, columns: Mapping[str, np.ndarray], plain: Sequence[str], values: np.ndarray) -> None:
    """If the `plain` titles make a grid by themselves, one with a unit may be of values: a position in a log, say."""
    points = np.column_stack([columns[name] for name in plain])
    distinct = len(np.unique(points, axis=0))
    if (
        math.prod(len(np.unique(axis)) for axis in points.T)
        == distinct
        == len(np.unique(np.c_[points, values], axis=0))
    ):
        name = next(name for name in columns if name not in plain)
        title = file.header[file.position(name)]
        hint = f'write `columns ({name} = "{title}")` after the path if it is, and rename it if not'
        raise file.origin.fault(f"this may or may not be the coordinate `{name}`", hint, file.header_line, title)
