"""What the derivation added to a problem, as text: enough to evaluate a solution without deriving again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import sympy

from pinnc.geometry import Region
from pinnc.model.fluxes import flux_function, fluxes_of
from pinnc.model.pieces import Piece, in_pieces, pieces_of
from pinnc.model.potentials import Potential, in_potentials, potentials_of
from pinnc.model.problem import Function, ScalarProblem, Unknown
from pinnc.results.statement import Statement
from pinnc.syntax.tree import NOWHERE


@dataclass(frozen=True)
class Adjoint:
    name: str
    group: str
    axes: tuple[int, ...]
    region: Region


@dataclass(frozen=True)
class Definitions:
    """`controls` has the definition of each eliminated control and multiplier, in the language of the source."""

    adjoints: tuple[Adjoint, ...]
    multipliers: tuple[str, ...]
    controls: Mapping[str, str]
    pieces: Mapping[str, tuple[Piece, ...]] = field(default_factory=dict)  # of each function that was split
    potentials: Mapping[str, Potential] = field(default_factory=dict)  # of each function or piece that has one
    fluxes: tuple[int, ...] = ()  # the numbers of the functions that a mixed form added

    @staticmethod
    def of(derived: ScalarProblem, spell: Callable[[sympy.Expr, ScalarProblem], str]) -> "Definitions":
        potentials, fluxes, derived = potentials_of(derived), fluxes_of(derived), derived.unsplit or derived
        return Definitions(
            tuple(
                Adjoint(one.name, one.group, tuple(map(derived.coordinates.index, one.applied.args)), one.region)
                for one in (*derived.functions, *(function for function, _ in derived.eliminated))
                if one.role == "adjoint"
            ),
            tuple(unknown.symbol.name for unknown in derived.unknowns if unknown.role != "unknown"),
            {control.name: spell(value, derived) for control, value in derived.eliminated if control.role != "report"},
            pieces_of(derived.materials) if derived.materials else {},
            potentials,
            fluxes,
        )

    def added_to(self, stated: ScalarProblem, statement: Statement) -> ScalarProblem:
        """The stated problem, with the functions and numbers of the derived one."""

        def function(adjoint: Adjoint) -> Function:
            applied = sympy.Function(adjoint.name, real=True)(*(stated.coordinates[axis] for axis in adjoint.axes))
            return Function(adjoint.name, adjoint.group, applied, "adjoint", NOWHERE, adjoint.region)

        multipliers = (Unknown(sympy.Symbol(name, real=True), 0.0, NOWHERE, "multiplier") for name in self.multipliers)
        whole = replace(
            stated,
            functions=(*stated.functions, *map(function, self.adjoints)),
            unknowns=(*stated.unknowns, *multipliers),
        )
        by_name = {one.name: one for one in whole.functions}
        unsplit = replace(
            whole,
            functions=tuple(one for one in whole.functions if one.name not in self.controls),
            eliminated=stated.eliminated
            + tuple(
                (by_name[name], statement.expression(whole, text, solved=True).item())
                for name, text in self.controls.items()
            ),
        )
        return self.as_trained(unsplit)

    def as_trained(self, unsplit: ScalarProblem) -> ScalarProblem:
        """The problem with the functions that have the networks."""
        problem = in_potentials(in_pieces(unsplit, self.pieces), self.potentials)
        fluxes = (flux_function(problem, number, NOWHERE) for number in self.fluxes)
        return replace(problem, functions=(*problem.functions, *fluxes)) if self.fluxes else problem
