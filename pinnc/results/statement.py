"""A problem as the user stated it, which is all that a run folder needs to lower it again."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinnc.datafile import pack
from pinnc.diagnostics import Source, error, suggest
from pinnc.inputfile import InputFiles
from pinnc.model import lower, lower_expression
from pinnc.model.eigenvalues import eigenvalue_in
from pinnc.model.experiments import labels_of, statement_in
from pinnc.model.parts import Parts, lower_parts
from pinnc.model.problem import ScalarProblem
from pinnc.model.sheet import Labels
from pinnc.syntax import parse, tree


@dataclass(frozen=True, eq=False)
class Statement:
    """The source, the overrides as text, and the content of each data file by the name that the source gives it."""

    source: Source
    overrides: Mapping[str, str]
    data: Mapping[str, bytes]

    @staticmethod
    def read(source: Source, overrides: Mapping[str, str], inputs: InputFiles) -> tuple["Statement", ScalarProblem]:
        """A statement with the files that lowering it has read, and the problem."""
        program = parse(source)
        problem = lower(program, inputs, overrides)
        statement = Statement(source, overrides, inputs.contents())
        vars(statement).update(program=program, inputs=inputs.closed())  # neither is made a second time
        return statement, problem

    def __reduce__(self) -> tuple[type["Statement"], tuple[object, ...]]:
        return Statement, (self.source, self.overrides, self.data)

    @functools.cached_property
    def inputs(self) -> InputFiles:
        return InputFiles(None, self.data)

    @functools.cached_property
    def program(self) -> tree.Program:
        return parse(self.source)

    @property
    def mathematics(self) -> frozenset[tree.Statement]:
        """What the source says, whatever its layout, its order and its solver settings."""
        return frozenset(line for line in self.program.statements if not isinstance(line, tree.Solver))

    @property
    def has_experiments(self) -> bool:
        """Whether it states them, and the overrides choose none."""
        return bool((stated := statement_in(self.program)) and stated.name.text not in self.overrides)

    @property
    def has_modes(self) -> bool:
        """Whether it asks for a vector of eigenvalues."""
        return bool((stated := eigenvalue_in(self.program)) and stated.size)

    @property
    def is_series(self) -> bool:
        return self.has_experiments or self.has_modes

    @functools.cached_property
    def labels(self) -> Labels:
        """Of its experiments."""
        return labels_of(self.program, self.inputs)

    @property
    def chosen(self) -> tuple[Labels, int] | None:
        """The one experiment that the overrides choose, if they do."""
        if self.has_experiments or not statement_in(self.program):
            return None
        return self.labels, self.labels.index(self.overrides[self.labels.name], "--set")

    def of_experiment(self, index: int) -> "Statement":
        """It shares the tree and the files that have been read."""
        chosen = Statement(self.source, {**self.overrides, self.labels.name: self.labels.texts[index]}, self.data)
        vars(chosen).update(program=self.program, inputs=self.inputs)
        return chosen

    def lowered(self) -> ScalarProblem:
        """For a statement that was solved."""
        return lower(self.program, self.inputs, self.overrides, solved=True)

    @functools.cached_property
    def parts(self) -> Parts:
        return lower_parts(self.program, self.inputs, self.overrides)

    def expression(self, problem: ScalarProblem, text: str, solved: bool = False) -> np.ndarray:
        """An expression in the names of the source and of a derived problem, as an array of SymPy scalars."""
        source = Source("expression", text)
        parts = lower_expression(source, self.program, self.inputs, self.overrides, problem, solved)
        shape = tuple(map(int, re.findall("[0-9]+", parts[-1][0])))  # the last index, such as `[2][3]`
        return np.array([component for _, component in parts], object).reshape(shape)


def packed_tables(data: Mapping[str, Any], program: tree.Program) -> dict[str, bytes]:
    """Tables from Python as the content of files. A name that the program lacks would leave its file to be read."""
    texts = {node.text: node for node in tree.walk(program) if isinstance(node, tree.String)}
    usage = 'write `data={"lab.csv": table}`, with each name as the problem writes it'
    if not isinstance(data, Mapping):
        raise error("this must give each table the name of the file that it stands for", "data", usage)
    packed = {}
    for name, table in ((str(name), table) for name, table in data.items()):
        if name not in texts:
            raise error(f"the problem reads no file `{name}`", "data", suggest(name, texts) or usage)
        packed[name] = pack(table, name, texts[name].span)
    return packed
