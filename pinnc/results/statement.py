"""A problem as the user stated it, which is all that a run folder needs to lower it again."""

import functools
import re
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pinnc.diagnostics import Source, error
from pinnc.model import lower, lower_expression
from pinnc.model.parts import Parts, lower_parts
from pinnc.model.problem import ScalarProblem
from pinnc.syntax import parse, tree


@dataclass(frozen=True, eq=False)
class Statement:
    """The source, the overrides as text, and the content of each data file by the name that the source gives it."""

    source: Source
    overrides: Mapping[str, str]
    data: Mapping[str, bytes]

    @functools.cached_property
    def program(self) -> tree.Program:
        return parse(self.source)

    @property
    def mathematics(self) -> frozenset[tree.Statement]:
        """What the source says, whatever its layout, its order and its solver settings."""
        return frozenset(line for line in self.program.statements if not isinstance(line, tree.Solver))

    def lowered(self) -> ScalarProblem:
        """For a statement that was solved."""
        return lower(self.program, self._locate, self.overrides, solved=True)

    @functools.cached_property
    def parts(self) -> Parts:
        return lower_parts(self.program, self._locate, self.overrides)

    def expression(self, problem: ScalarProblem, text: str, solved: bool = False) -> np.ndarray:
        """An expression in the names of the source and of a derived problem, as an array of SymPy scalars."""
        source = Source("expression", text)
        parts = lower_expression(source, self.program, self._locate, self.overrides, problem, solved)
        shape = tuple(map(int, re.findall("[0-9]+", parts[-1][0])))  # the last index, such as `[2][3]`
        return np.array([component for _, component in parts], object).reshape(shape)

    def _locate(self, name: str) -> Path:
        if name not in self.data:
            hint = "a solution keeps the data files of its problem, and reads no others"
            raise error(f"there is no copy of `{name}`", self.source.name, hint)
        return self._copies[name]

    @functools.cached_property
    def _copies(self) -> dict[str, Path]:
        """Private files with the data, since the originals may change or go while the solution lives."""
        folder = Path(tempfile.mkdtemp(prefix="pinnc-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        copies = {name: folder / str(index) for index, name in enumerate(self.data)}
        for name, path in copies.items():
            path.write_bytes(self.data[name])
        return copies
