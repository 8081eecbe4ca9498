"""What a problem's source says beyond the `ScalarProblem`: its statements as the user wrote them, and its names."""

from pinnc.model.faults import Faults
from pinnc.model.misreadings import RADIAL_OPERATORS, RADIUS
from pinnc.model.names import Names
from pinnc.model.problem import ScalarProblem
from pinnc.syntax import parse, tree

_CONSTANTS = ("pi", "normal", "inf")


class Declared:
    def __init__(self, problem: ScalarProblem) -> None:
        program = parse(problem.source)
        self.statements = program.statements
        self.names = Names(program, Faults())
        # The names of the language that the file has taken for something else.
        self.shadowed = frozenset(
            name
            for name, declaration in self.names.declared.items()
            if declaration.takes_arguments or name in _CONSTANTS
        )
        if RADIUS in map(str, problem.space) and not any(isinstance(s, tree.Coordinates) for s in self.statements):
            self.shadowed |= set(RADIAL_OPERATORS)  # or has left without a meaning
        # The size of each abbreviation that is written as a tuple.
        self.sizes = {
            statement.name.text: len(statement.value.items)
            for statement in self.statements
            if isinstance(statement, tree.Let | tree.Param) and isinstance(statement.value, tree.Vector)
        }
