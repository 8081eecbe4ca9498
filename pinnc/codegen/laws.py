"""The terms of a module that tell of laws and tables: where each is read, and a law's value, guess and `exact`."""

import sympy

from pinnc import spec
from pinnc.codegen.module import Module
from pinnc.model.nodes import LawAt, at, unfold_fluxes
from pinnc.model.scope import Law
from pinnc.model.visits import reported_visits, trained_visits


def visits_and_laws(module: Module) -> tuple[tuple[spec.Visit, ...], tuple[spec.Law, ...]]:
    """The visits are those of the tables."""
    problem = module.problem.unsplit or module.problem
    trained = trained_visits(problem)
    visits = {
        one: spec.Visit(*one[:4], module.term("argument", one.variable, one.argument, one.region, span), one in trained)
        for one, span in (reported_visits(problem) | trained).items()
    }

    def lowered(law: Law) -> spec.Law:
        def term(kind: str, value: sympy.Expr) -> spec.Term:
            along = at(unfold_fluxes(value), {law.argument: problem.coordinates[0]})
            return module.term(kind, law.name, along, None, law.span)

        return spec.Law(
            law.name,
            term("law", LawAt(law.symbol, 0, law.argument)),
            tuple(own for one, own in visits.items() if one.of_law and one.subject == law.name),
            (law.lower, law.upper),
            term("guess", sympy.S.One if law.guess is None else law.guess),
            None if law.exact is None else term("exact", law.exact),
        )

    return tuple(own for one, own in visits.items() if not one.of_law), tuple(map(lowered, problem.laws))
