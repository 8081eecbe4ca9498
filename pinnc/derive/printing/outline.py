"""What `pinnc derive` shows, section by section, and its layout as plain text."""

from collections.abc import Iterator
from dataclasses import replace

from pinnc.derive.printing import equations, sizes
from pinnc.derive.printing.equations import Line
from pinnc.derive.printing.forward import with_values
from pinnc.derive.printing.spelling import Speller
from pinnc.diagnostics import printable
from pinnc.model.problem import ScalarProblem
from pinnc.spec import LAW_WEIGHTS
from pinnc.syntax import tree, unparse

ORIGIN_COLUMN = 88  # origins line up, unless an equation is longer than this


def outline(trained: ScalarProblem) -> dict[str, list[Line]]:
    problem = trained.sharp or trained
    speller = Speller(problem, strict=False)

    def written(*kinds: type) -> list[Line]:
        statements = (one for one in with_values(speller) if isinstance(one, kinds))
        return [Line("", one, f"line {one.span.line}") for one in statements]

    bounds = [line for line in written(tree.Equation) if getattr(line.statement, "relation", "") != "="]
    first = "what is derived from its constants is shown for the first"
    sections = {
        "Experiments": [line._replace(origin=first) for line in written(tree.Experiment)] + written(tree.ParamFrom),
        "Given": [line._replace(origin="") for line in written(tree.Coordinates, tree.Param, tree.Let, tree.Control)],
        "Modes": [line._replace(origin="the lowest, in rising order") for line in written(tree.Eigenvalue)],
        "Unknown laws": list(_laws(speller)),
        "Cost": [*written(tree.Minimize, tree.Observe), *bounds],
        "Stated equations": [
            line._replace(statement=_unlabelled(line.statement)) for line in equations.stated(speller)
        ],
        "Derived equations": list(equations.derived(speller)),
        "Eliminated controls": list(equations.eliminated(speller)),
        "Impulses just after the initial conditions": list(equations.at_onset(speller)),
        "Conditions on interfaces": list(equations.on_interfaces(speller)),
        "Smoothed for training, by numbers that fall toward 0": list(equations.smoothed(trained)),
        "Minimized directly, as a sum": list(_objectives(speller)),
        **sizes.sections(speller),
    }
    return {title: lines for title, lines in sections.items() if lines}


def as_text(problem: ScalarProblem) -> str:
    """The derived system, with each equation's label before it and its origin after it."""
    blocks = []
    for title, lines in outline(problem).items():
        indent = max(len(line.label) + 2 if line.label else 0 for line in lines)
        rows = [f"  {f'{line.label}:' if line.label else '':{indent}}{_text(line)}" for line in lines]
        width = max((len(row) for row in rows if len(row) <= ORIGIN_COLUMN), default=0)
        rows = [
            f"{row:{width}}  # {line.origin}" if line.origin else row for row, line in zip(rows, lines, strict=True)
        ]
        blocks.append("\n".join(map(printable, [title, *rows])))
    return "\n\n".join(blocks) + "\n"


def _text(line: Line) -> str:
    """A label stands in for the keyword."""
    text = unparse(line.statement)
    return text.partition(" ")[2] if line.label and not isinstance(line.statement, tree.Equation) else text


def _unlabelled(statement: tree.Statement) -> tree.Statement:
    return replace(statement, label=None) if isinstance(statement, tree.Equation) else statement


def _laws(speller: Speller) -> Iterator[Line]:
    origin = f"a quadratic and {LAW_WEIGHTS - 3} cosines, smoothed to suit the data"
    for name in speller.declared.names.of_kind("law"):
        if isinstance(node := speller.declared.names.declared[name].node, tree.Law):
            yield Line("", tree.Field((node,)), origin)


def _objectives(speller: Speller) -> Iterator[Line]:
    problem = speller.problem
    for objective in problem.objectives:
        speller.where = objective.span
        weight, root = objective.integrand.as_independent(*_solved(problem), as_Add=False)
        content, root = root.as_content_primitive()
        weight *= content
        weight, integrand = (weight**2, root**2) if objective.squared else (weight, root)
        if weight.free_symbols - set(problem.parameters):
            weight, integrand = 1, weight * integrand
        value = weight * (integrand if objective.region is None else problem.over(integrand, objective.region))
        origin = f"{'penalty for' if objective.penalty else 'cost on'} line {objective.span.line}"
        yield Line(objective.label, tree.Minimize(speller.spelled(speller.operators.gathered(value))), origin)


def _solved(problem: ScalarProblem) -> list[object]:
    return [
        *(function.applied for function in problem.functions),
        *(one.symbol for one in problem.unknowns),
        *(law.symbol for law in problem.laws),
    ]
