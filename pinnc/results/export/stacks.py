"""All experiments in one file, each on an even grid over its own domain."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from pinnc.diagnostics import error, printable
from pinnc.model.sheet import Labels
from pinnc.results.export import grids
from pinnc.results.outputs import writing
from pinnc.results.quantity import Quantity
from pinnc.results.sections import Section, fixed_axes, home
from pinnc.results.tables import csv_blocks, echoed, inert


def export_stacked(
    labels: Labels,
    stack: Mapping[str, Sequence[Quantity]],
    path: str | os.PathLike[str],
    count: int | None,
    at: Mapping[str, float],
    force: bool,
    inputs: Collection[bytes],
) -> None:
    """`stack` has the quantities of each experiment, by its label."""
    name = labels.name
    if (suffix := Path(path).suffix.lower()) not in (".csv", ".npz"):
        hint = f"end the name with .csv or .npz, or choose one with `--at {name}={next(iter(stack))}`"
        raise error(f"this format cannot hold several {labels.kind}s", os.fspath(path), hint)
    sections = {label: _section(quantities[0], at) for label, quantities in stack.items()}
    count = grids.points_along(count, len(next(iter(sections.values())).axes), len(stack))
    with writing([path], force, inputs) as [partial]:
        (_write_csv if suffix == ".csv" else _write_npz)(partial, name, stack, sections, count)


def _section(quantity: Quantity, at: Mapping[str, float]) -> Section:
    fixed, domain = fixed_axes(quantity, at), quantity.covered
    axes = tuple(axis for axis in range(domain.axes) if axis not in fixed)
    if not axes:
        raise error("no coordinate is left to vary", "--at", "fix fewer, or use `eval` for one point")
    return Section(domain, axes, home(domain, fixed), tuple(quantity.foci), placement=quantity.placement)


def _write_csv(
    path: Path, name: str, stack: Mapping[str, Sequence[Quantity]], sections: Mapping[str, Section], count: int
) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        for index, (label, quantities) in enumerate(stack.items()):
            header, columns = grids.table(quantities, sections[label], count)
            labels = [echoed([label])[0]] * len(columns[0])
            stream.writelines(list(csv_blocks([inert(name), *header], [labels, *columns]))[bool(index) :])


def _write_npz(
    path: Path, name: str, stack: Mapping[str, Sequence[Quantity]], sections: Mapping[str, Section], count: int
) -> None:
    """The experiment is the first axis of the values, and of any ticks that are not the same for all."""
    ticks, arrays = zip(*(grids.gridded(own, sections[label], count) for label, own in stack.items()), strict=True)
    texts = (printable(quantity.text) for quantity in next(iter(stack.values())))
    found = dict(zip(texts, map(np.stack, zip(*arrays, strict=True)), strict=True))
    for coordinate in ticks[0]:
        each = np.stack([own[coordinate] for own in ticks])
        found[coordinate] = each[0] if (each == each[0]).all() else each
    grids.write_archive(path, found | {name: np.array(list(stack))})
