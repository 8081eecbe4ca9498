"""Evaluates expressions at the points in a data file, as the table that `pinnc eval` prints."""

from collections.abc import Iterator, Sequence

from pinnc.datafile import read_columns
from pinnc.model.clocks import since_start
from pinnc.results.quantity import Outside, Quantity
from pinnc.results.tables import Column, csv_blocks, echoed, inert, quoted


def tabulated(path: str, quantities: Sequence[Quantity], strict: bool) -> Iterator[str]:
    """The file's columns, then one for each component. Every fault is raised before the first block of text."""
    problem = quantities[0].problem
    names = [coordinate.name for coordinate in problem.coordinates]
    file = read_columns(path, names, declared=problem.names | {function.group for function in problem.functions})
    needed = {name for quantity in quantities for name in quantity.coordinates}
    given = {
        name: since_start(file, name, problem.periods.get(name, ()), allow_empty=False)
        for name in names
        if name in needed
    }
    header = list(map(inert, file.header))
    columns: list[Column] = [echoed(file.sheet.texts(j)) for j in range(len(header))]
    for quantity in quantities:
        try:
            values = quantity.values(quantity.by_axis(given), file.rows, strict)
        except Outside as fault:
            [cause] = fault.diagnostics
            raise file.origin.fault(cause.message, cause.hint, file.lines[fault.index]) from None
        columns += list(values.reshape(file.rows, -1).T)
        header += map(quoted, quantity.titles)
    return csv_blocks(header, columns)
