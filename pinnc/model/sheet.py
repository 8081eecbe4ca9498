"""The experiments in a data file: their labels, the rows of each in any file, and their constants."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal, InvalidOperation
from typing import TypeAlias

import numpy as np

from pinnc.datafile import DataFile, Part
from pinnc.datafile.numbers import NUMBER, PLAIN_NUMBER
from pinnc.diagnostics import PinncError, error, suggest
from pinnc.model.limits import MAX_EXPERIMENTS
from pinnc.syntax import tree

SHOWN_LABELS = 8
WHOLE = re.compile(r"([-+]?[0-9]+)[.,]0*")  # a spreadsheet may write `3` as `3.0`
PRINTED = re.compile(r"[-+]?[0-9]+[.,]([0-9]+[eE][-+][0-9]{1,2}|[0-9]{15,})")  # as a program writes a float

Reader: TypeAlias = Callable[[tree.String, Iterable[str]], DataFile]


def number_in(label: str) -> Decimal | None:
    with contextlib.suppress(InvalidOperation):
        return Decimal(label.translate(PLAIN_NUMBER)) if NUMBER.fullmatch(label) else None
    return None


def _tidy(cell: str) -> str:
    if PRINTED.fullmatch(cell):
        return f"{float(cell.translate(PLAIN_NUMBER)):.15g}"
    return whole[1] if (whole := WHOLE.fullmatch(cell)) else " ".join(cell.split())


@dataclass(frozen=True)
class Labels:
    """Those of the column `name`, in the order in which they first come."""

    name: str
    texts: tuple[str, ...]
    kind: str = "experiment"  # what each stands for

    @functools.cached_property
    def _indices(self) -> dict[str | Decimal | None, int | None]:
        """By text; and by number, unless two labels such as `1.1` and `1.10` have the same."""
        # An export puts an apostrophe before a label such as `-ATP`.
        found: dict[str | Decimal | None, int | None] = {f"'{text}": index for index, text in enumerate(self.texts)}
        for index, text in enumerate(self.texts):
            found |= {text: index, (number := number_in(text)): None if number in found else index}
        return found | {None: None}

    def find(self, label: object) -> int | None:
        text = _tidy(str(label))
        return self._indices.get(text if text in self._indices else number_in(text))

    def index(self, label: object, place: str) -> int:
        if (found := self.find(label)) is None:
            raise error(f"there is no {self.kind} with {self.name} = {label}", place, self.hint(str(label)))
        return found

    def of_rows(self, file: DataFile, strict: bool = True) -> np.ndarray:
        """The experiment of each row of a file. Unless `strict`, one with another label gets -1."""
        cells = labels_of_rows(file, self.name)
        found = {cell: self.find(cell) for cell in dict.fromkeys(cells)}
        if strict and (strays := [cell for cell, index in found.items() if index is None]):
            row, hint = file.lines[cells.index(strays[0])], file.misread(strays[0]) or self.hint(strays[0])
            raise file.origin.fault(f"there is no {self.kind} `{strays[0]}`", hint, row, file.title(self.name))
        return np.array([-1 if found[cell] is None else found[cell] for cell in cells])

    def spelled(self, index: int) -> str:
        return f"{self.name} = {self.texts[index]}"

    def hint(self, label: str = "") -> str:
        listed = ", ".join(self.texts[:SHOWN_LABELS]) + ", ..." * (len(self.texts) > SHOWN_LABELS)
        return (number_in(label) is None and suggest(label, self.texts)) or f"the {self.kind}s are {listed}"


def labels_of_rows(file: DataFile, name: str) -> list[str]:
    """A label that stands only in the first row of each experiment, as in merged cells, holds for those below it."""
    cells = list(file.labels(name))
    tidied = {cell: _tidy(cell) for cell in set(cells)}
    given = [cell for cell in cells if cell]
    if len(given) < len(cells) and not (cells[0] and len(set(given)) == len(given)):
        hint = "name the experiment in every row, or only in the first row of each"
        raise file.origin.fault("the cell is empty", hint, file.lines[cells.index("")], file.title(name))
    last = ""
    return [last := tidied[cell] or last for cell in cells]


@dataclass(eq=False)
class Sheet:
    """It reads and groups each file once, for all experiments."""

    statement: tree.Experiment
    labels: Labels
    _grouped: dict[tuple, tuple[DataFile, list[np.ndarray] | None]] = field(default_factory=dict)

    @staticmethod
    def of(statement: tree.Experiment, read: Reader) -> "Sheet":
        name = statement.name.text
        file = read(statement.path, [name])
        texts = tuple(dict.fromkeys(labels_of_rows(file, name)))
        if len(texts) > MAX_EXPERIMENTS:
            message = f"there are {len(texts):,} experiments, and the limit is {MAX_EXPERIMENTS:,}"
            raise file.origin.fault(message, "name the column that tells the experiments apart", column=name)
        if all(map(NUMBER.fullmatch, texts)):
            file.column(name, allow_empty=True)  # they serve as constants, so `1,000` must have one meaning
        return Sheet(statement, Labels(name, texts))

    def rows(self, index: int, path: tree.String, wanted: Sequence[str], read: Reader, measured: bool) -> DataFile:
        """An experiment's rows. What is `measured` must have a label, and one that is known.

        Any other file may hold further experiments; and without the column, it is the same for all.
        """
        if (key := (path, path.span, *wanted)) not in self._grouped:
            file = self._read(path, wanted, read)
            self._grouped[key] = file, self._groups(file, measured) if measured or file.has(self.labels.name) else None
        file, groups = self._grouped[key]
        if groups and not (measured or len(groups[index])):
            raise file.origin.fault(
                f"there is no row for {self.labels.spelled(index)}", "add one", column=self.labels.name
            )
        return Part.of(file, groups[index], self.labels.name) if groups else file

    def _read(self, path: tree.String, wanted: Sequence[str], read: Reader) -> DataFile:
        """The `columns (...)` of `experiment` hold for its own file everywhere, and its label's wherever it fits."""
        name, own = self.labels.name, {column.name for column in path.columns}
        same = path.text == self.statement.path.text
        handed = tuple(one for one in self.statement.path.columns if one.name not in own and (same or one.name == name))
        if handed:
            with contextlib.suppress(PinncError):
                (file := read(replace(path, columns=path.columns + handed), [name, *wanted])).position(name)
                return file
        return read(path, [name, *wanted])

    def _groups(self, file: DataFile, measured: bool) -> list[np.ndarray]:
        indices = self.labels.of_rows(file, strict=measured)
        order = np.argsort(indices, kind="stable")
        return np.split(order, np.searchsorted(indices[order], np.arange(len(self.labels.texts))))[1:]

    def constant(self, index: int, statement: tree.ParamFrom, name: str, read: Reader) -> float:
        """It may stand in every row of its experiment, or only in some."""
        file = self.rows(index, statement.path, [one.text for one in statement.names], read, measured=False)
        if not isinstance(file, Part):
            file.position(self.labels.name)  # raises
        values = file.column(name, allow_empty=True)
        if not len(given := np.flatnonzero(~np.isnan(values))):
            hint = "give it in the experiment's first row, at least"
            raise file.origin.fault(f"there is no value for {self.labels.spelled(index)}", hint, file.lines[0], name)
        if len(others := given[values[given] != values[given[0]]]):
            first, message = values[given[0]], f"the value changes within {self.labels.spelled(index)}"
            hint = f"row {file.lines[given[0]]} has {first:.12g}; for a value that varies, use `table(...)`"
            raise file.origin.fault(message, hint, file.lines[others[0]], name)
        return float(values[given[0]])
