"""Lowers an expression in the scope of a program that was solved, as `eval` and `plot` ask for."""

import functools
from itertools import groupby

import sympy

from pinnc.diagnostics import Source
from pinnc.geometry import Whole
from pinnc.model import checks, eigenvalues, laws, pairs
from pinnc.model.definitions import DataFolder, Overrides, ScopeBuilder, overridden
from pinnc.model.faults import Faults
from pinnc.model.misreadings import applies_radial_operator
from pinnc.model.nodes import Along, Over
from pinnc.model.pole import continued_to_pole
from pinnc.model.problem import ScalarProblem
from pinnc.model.stairs import stepped
from pinnc.model.tensors import component_names, tensor
from pinnc.syntax import parse_expression, tree


def lower_expression(
    source: Source,
    program: tree.Program,
    folder: DataFolder,
    overrides: Overrides,
    problem: ScalarProblem,
    solved: bool = False,
) -> tuple[tuple[str, sympy.Expr], ...]:
    """The components of an expression on the fixed domain, each with its index such as `[1]`, if it has one.

    It may use the program's names, and the functions and numbers that the derivation added to `problem`. `solved`
    says of the expression what it says in `lower`; the program's definitions always keep their meaning.
    """
    faults, node = Faults(), parse_expression(source)
    sources = (program.span.source, *([node.span.source] if solved else []))
    definitions = ScopeBuilder(overridden(program, overrides), folder, faults, sources, problem.chart)
    definitions.scope.has_coordinates |= applies_radial_operator(definitions.names, program)
    every = (*problem.functions, *(function for function, _ in problem.eliminated))
    for group, members in groupby(
        (f for f in every if f.role == "adjoint" and not f.whole), lambda function: function.group
    ):
        parts = list(members)
        named = pairs.joined(function.applied for function in parts)
        applied = tensor(named[group] if group in named else list(named.values()))
        definitions.add_adjoint(group, applied, parts[0].region)
    for name, number in pairs.joined(one.symbol for one in problem.unknowns if one.role != "unknown").items():
        definitions.add_adjoint(name, tensor(number), Whole())
    definitions.define(name.text for name in definitions.names.mentions(node))
    with faults.gathered(node.span):
        definitions.sizes.count(node)
        lowering, node = laws.query(definitions.lowering, node)
        value = eigenvalues.spread(definitions.scope, lowering.value(node))
        checks.no_delta(value)
        value = pairs.each_part(functools.partial(continued_to_pole, definitions.scope), value)
        value = pairs.each_part(definitions.scope.frame.mapped, value)
        if any(entry.has(Over, Along) for entry in value.flat):
            value = pairs.each_part(functools.partial(stepped, definitions.scope), value)
    faults.stop_if_any()
    return tuple(zip(component_names("", value.shape), value.flat, strict=True))
