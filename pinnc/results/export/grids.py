"""Values on an even grid over the bounding box: CSV, NumPy's archive and netCDF."""

import numbers
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from pinnc.diagnostics import error, printable
from pinnc.results.outputs import plain_names
from pinnc.results.quantity import Quantity
from pinnc.results.sections import Section
from pinnc.results.tables import csv_blocks, inert

COUNTS = {1: 1001, 2: 201, 3: 41}  # points along each axis, by the number of axes
USUAL_POINTS, MOST_POINTS = 200_000, 5_000_000


def points_along(asked: int | None, axes: int, grids: int = 1) -> int:
    """Each axis of so many grids."""
    usual = max(2, int((USUAL_POINTS / grids) ** (1 / axes)))
    count = min(COUNTS.get(axes, usual), usual) if asked is None else asked
    if not isinstance(count, numbers.Integral) or count < 2:
        raise error(f"a grid cannot have {count} points along an axis", "--grid", "give a whole number, at least 2")
    if grids * int(count) ** axes > MOST_POINTS:
        hint = "ask for fewer with `--grid`, fix coordinates with `--at`, or export a `.py` function"
        size = f"{count}^{axes} points" + f" for each of {grids} experiments" * (grids > 1)
        raise error(f"a grid of {size} is past the limit of {MOST_POINTS:,}", "--grid", hint)
    return int(count)


def require_points(at: np.ndarray) -> None:
    if not len(at):
        hint = "use more points with `--grid`, or other values for `--at`"
        raise error("no point of the grid is in the domain", "export", hint)


def table(quantities: Sequence[Quantity], section: Section, count: int) -> tuple[list[str], list[np.ndarray]]:
    """The header and the columns, with a row for each point that is in the domain."""
    at = section.grid([section.even_ticks(axis, count) for axis in section.axes])
    require_points(at := at[section.contains(at)])
    header = [*_coordinates(quantities), *(title for quantity in quantities for title in quantity.titles)]
    columns = [*at.T, *(column for quantity in quantities for column in quantity.where_defined(at).T)]
    return list(map(inert, header)), columns


def write_csv(path: Path, quantities: Sequence[Quantity], section: Section, count: int) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(csv_blocks(*table(quantities, section, count)))


def write_npz(path: Path, quantities: Sequence[Quantity], section: Section, count: int) -> None:
    ticks, arrays = gridded(quantities, section, count)
    values = {printable(quantity.text): array for quantity, array in zip(quantities, arrays, strict=True)}
    write_archive(path, values | ticks)


def write_archive(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    with zipfile.ZipFile(path, "w") as archive:  # `np.savez` would take a field named `file` for its own argument
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as stream:
                np.save(stream, array, allow_pickle=False)


def write_netcdf(path: Path, quantities: Sequence[Quantity], section: Section, count: int) -> None:
    """The classic format, which has ASCII names; `long_name` keeps the user's spelling."""
    import xarray

    ticks, arrays = gridded(quantities, section, count)
    titles = [title for quantity in quantities for title in quantity.titles]
    names = plain_names([*ticks, *titles])
    dimensions, shape = [names[axis] for axis in section.axes], (count,) * len(section.axes)
    components = (part for array in arrays for part in np.moveaxis(array.reshape(*shape, -1), -1, 0))
    coordinates = {
        name: ([name] * values.ndim, values, {"long_name": spelling})
        for name, (spelling, values) in zip(names, ticks.items(), strict=False)
    }
    variables = {
        name: (dimensions, values, {"long_name": printable(title)})
        for name, title, values in zip(names[len(ticks) :], titles, components, strict=True)
    }
    xarray.Dataset(variables, coordinates).to_netcdf(path, engine="scipy")


def _coordinates(quantities: Sequence[Quantity]) -> list[str]:
    return [coordinate.name for coordinate in quantities[0].problem.coordinates]


def gridded(
    quantities: Sequence[Quantity], section: Section, count: int
) -> tuple[dict[str, np.ndarray], list[np.ndarray]]:
    """Each coordinate's ticks, or its one value; and each quantity on the grid, with NaN outside the domain."""
    ticks = {axis: section.even_ticks(axis, count) for axis in section.axes}
    at = section.grid(list(ticks.values()))
    inside, arrays = section.contains(at), []
    require_points(at[inside])
    for quantity in quantities:
        values = np.full((len(at), quantity.components.size), np.nan)
        values[inside] = quantity.where_defined(at[inside])
        arrays.append(values.reshape((count,) * len(ticks) + quantity.components.shape))
    names = enumerate(_coordinates(quantities))
    return {name: ticks.get(axis, np.array(section.through[axis])) for axis, name in names}, arrays
