"""Evaluates expressions at the points in a data file, as the table that `pinnc eval` prints."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from pinnc.datafile import DataFile, Part, read_columns
from pinnc.model.clocks import since_start
from pinnc.model.sheet import Labels
from pinnc.networks.patches import grouped
from pinnc.results.quantity import Outside, Quantity
from pinnc.results.tables import Column, csv_blocks, echoed, inert, quoted

ByExperiment: TypeAlias = tuple[Labels, Callable[[int], Sequence[Quantity]]]  # and the quantities of each


def tabulated(
    path: str,
    quantities: Sequence[Quantity],
    strict: bool,
    series: ByExperiment | None = None,
    alone: tuple[Labels, int] | None = None,
) -> Iterator[str]:
    """The file's columns, then one for each component. Every fault is raised before the first block of text.

    If an experiment was solved `alone`, no row may name another.
    """
    problem = quantities[0].problem
    coordinates = dict.fromkeys(x.name for quantity in quantities for x in quantity.problem.coordinates)
    names = [*coordinates, *(one[0].name for one in (series, alone) if one)]
    file = read_columns(path, names, declared=problem.names | {function.group for function in problem.functions})
    if alone and file.has(alone[0].name):
        for row in file.lines[alone[0].of_rows(file) != alone[1]][:1]:
            hint = "remove the rows of the other experiments, or solve without `--set`"
            raise file.origin.fault(f"this solution is only that of {alone[0].spelled(alone[1])}", hint, row)
    titles = [title for quantity in quantities for title in quantity.titles]
    if series:
        (labels, own), values = series, np.empty((len(titles), file.rows))
        for index, rows in grouped(labels.of_rows(file)):
            values[:, rows] = _evaluated(Part.of(file, rows, labels.name), own(index), strict)
    columns: list[Column] = [echoed(file.sheet.texts(j)) for j in range(len(file.header))]
    columns += list(values) if series else _evaluated(file, quantities, strict)
    return csv_blocks([*map(inert, file.header), *map(quoted, titles)], columns)


def _evaluated(file: DataFile, quantities: Sequence[Quantity], strict: bool) -> list[np.ndarray]:
    problem, columns = quantities[0].problem, []
    needed = {name for quantity in quantities for name in quantity.coordinates}
    names = dict.fromkeys(x.name for one in quantities for x in one.problem.coordinates if x.name in needed)
    given = {name: since_start(file, name, problem.periods.get(name, ()), allow_empty=False) for name in names}
    for quantity in quantities:
        try:
            own = {x.name: given[x.name] for x in quantity.problem.coordinates if x.name in given}  # a law has its own
            values = quantity.values(quantity.by_axis(own), file.rows, strict)
        except Outside as fault:
            [cause] = fault.diagnostics
            raise file.origin.fault(cause.message, cause.hint, file.lines[fault.index]) from None
        columns += list(values.reshape(file.rows, -1).T)
    return columns
