"""A derived problem as the source of a forward one: the user's statements, with equations in place of the cost."""

import dataclasses
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import sympy

from pinnc.components import other_part, part_names, stem, whole_name
from pinnc.derive.printing import equations
from pinnc.derive.printing.equations import Line
from pinnc.derive.printing.numerals import exact
from pinnc.derive.printing.shapes import parsed
from pinnc.derive.printing.spelling import Speller
from pinnc.derive.printing.wholes import UNIT
from pinnc.derive.sites import region_axes
from pinnc.derive.walls import bodies, is_body
from pinnc.diagnostics import error, printable
from pinnc.model.bodies import shape_name, shape_of
from pinnc.model.problem import ScalarProblem
from pinnc.syntax import tree, unparse

_HINT = "solve the original file, or print this system with `--format text`"


def as_pinn(problem: ScalarProblem, folder: Path | None = None, given: Collection[str] = ()) -> str:
    """A file that `solve` accepts, wherever it is saved. `folder` has the data files; by default the source's.

    Tables that were `given` from Python are in no folder. They keep their names, to be given again.
    """
    problem = problem.sharp or problem
    speller = Speller(problem, strict=True)
    _require_forward(problem)
    for statement in speller.declared.statements:
        if isinstance(statement, tree.Experiment):
            raise error("a problem with experiments cannot be written as one forward problem", statement.span, _HINT)
    taken = {*speller.declared.names.declared, *(function.group for function in problem.functions)}
    taken |= {one.label.text for one in speller.declared.statements if isinstance(one, tree.Equation) and one.label}
    written = [
        Line("", statement) for original in with_values(speller) for statement in _kept(speller, original, taken)
    ]
    added = [
        *(Line("", statement) for statement in _multipliers(speller)),
        *(line._replace(label="") for line in equations.eliminated(speller)),
        *equations.derived(speller),
    ]
    base = (Path(problem.source.name).parent if folder is None else folder).absolute()

    def text(line: Line) -> str:
        label = f"{_fresh(line.label, taken)}: " if line.label else ""
        return (
            label
            + unparse(_anchored(line.statement, base, given))
            + (f"  # {printable(line.origin)}" if line.origin else "")
        )

    return "\n\n".join("\n".join(map(text, lines)) for lines in (written, added) if lines) + "\n"


def with_values(speller: Speller) -> Iterator[tree.Statement]:
    """The user's statements, with the value that each `param` has after overrides."""
    values = {**speller.problem.parameters, **speller.problem.abbreviations}
    for statement in speller.declared.statements:
        if isinstance(statement, tree.Param | tree.RangedParam):
            name = statement.name.text
            if parts := {leaf.name: value for leaf, value in values.items() if stem(leaf.name) == name}:
                statement = tree.Param(statement.name, _stacked(speller, name, parts), span=statement.span)
        yield statement


def _stacked(speller: Speller, name: str, parts: dict[str, sympy.Expr]) -> tree.Expression:
    if name in parts:
        return speller.expression(parts[name])
    if (names := part_names(name))[1] in parts:
        return speller.expression(parts.get(names[0], 0) + UNIT * parts[names[1]])
    rows = (f"{name}[{index}]" for index in itertools.count(1))
    present = itertools.takewhile(lambda row: any(whole_name(part).startswith(row) for part in parts), rows)
    return tree.Vector(tuple(_stacked(speller, row, parts) for row in present))


def _require_forward(problem: ScalarProblem) -> None:
    for objective in problem.objectives:
        message = "this cost is minimized directly, beside penalties or measurements, so it has no forward form"
        raise error(message, objective.span, _HINT)
    for function in problem.functions:
        if function.role != "control" and is_body(problem, function.region):
            continue
        if region_axes(problem, function.region) & set(map(problem.coordinates.index, function.applied.args)):
            message = f"`{function.group}` acts on only a part of the domain, in a way that a `field` cannot"
            raise error(message, function.span, _HINT)
    for control, _ in problem.eliminated:
        if any(function.name == other_part(control.name) for function in problem.functions):
            message = f"only one part of `{control.group}` is eliminated, so it is neither a `field` nor a `let`"
            raise error(message, control.span, _HINT)


def _kept(speller: Speller, statement: tree.Statement, taken: set[str]) -> Iterator[tree.Statement]:
    """What a statement of the source becomes. An eliminated control is a `let`, so nothing may treat it as a field."""
    gone = {tree.Name(control.group) for control, _ in speller.problem.eliminated}
    match statement:
        case tree.Control(function, bounds):
            yield from [] if function.name in gone else [tree.Field((function,), None, bounds == tree.COMPLEX)]
        case tree.Minimize(cost):
            yield tree.Report(tree.Name(_fresh("cost", taken)), cost)
        case tree.ExactFrom(names, path):
            yield from [tree.ExactFrom(kept, path)] if (kept := tuple(n for n in names if n not in gone)) else []
        case tree.Solver(settings):
            yield tree.Solver(tuple(s for s in settings if s.function not in gone and s.key.text != "formulation"))
        case tree.Guess(name) | tree.Exact(name) if name in gone:
            pass
        case tree.Adjoint() | tree.Equation(relation="<=" | ">="):
            pass
        case _:
            yield statement


def _multipliers(speller: Speller) -> Iterator[tree.Statement]:
    problem = speller.problem
    adjoints = (function for function in problem.functions if function.role == "adjoint")
    for group, members in itertools.groupby(adjoints, lambda function: function.group):
        first, *others = members
        names = list(dict.fromkeys(whole_name(one.name) for one in (first, *others)))
        is_complex = bool(other_part(first.name))
        whole = names in ([group], [f"{group}[{i + 1}]" for i in range(len(names))])
        if not whole or 1 + len(others) != (1 + is_complex) * len(names):
            raise error(f"the adjoint `{group}` is not a scalar or a whole vector, as a `field` is", first.span, _HINT)
        size = None if names == [group] else tree.Number(str(len(names)))
        own = () if first.applied.args == problem.coordinates else first.applied.args
        homes = (body for body in bodies(problem) if body == first.region)
        shapes = (parsed(shape_name(body)) if body.text else speller.regions.shape(shape_of(body)) for body in homes)
        yield tree.Field(
            (tree.Function(tree.Name(group), size, tuple(tree.Name(x.name) for x in own)),),
            next(shapes, None),
            is_complex,
        )
    for unknown in problem.unknowns:
        if unknown.role == "multiplier" and (name := unknown.symbol.name) != part_names(whole_name(name))[1]:
            bounds = tree.COMPLEX if other_part(name) else None
            yield tree.Unknown(tree.Name(whole_name(name)), speller.spelled(exact(unknown.guess)), bounds)


def _fresh(words: str, taken: set[str]) -> str:
    """A name made of the words, which joins `taken`."""
    base = "_".join(re.split(r"[ \[]+", words.replace("]", "")))
    name = next(name for count in itertools.count(1) if (name := f"{base}{count if count > 1 else ''}") not in taken)
    taken.add(name)
    return name


def _anchored(node: Any, folder: Path, given: Collection[str]) -> Any:
    """The tree with absolute paths."""

    def absolute(path: tree.String) -> tree.String:
        if path.text in given:
            return path
        if re.search('["\n\r]', text := str(folder / path.text)):
            raise error("this file's full path holds a character that no text can", path.span, "rename its folder")
        return tree.String(text, path.columns)

    match node:
        case tuple():
            return tuple(_anchored(part, folder, given) for part in node)
        case tree.Observe(path=path) | tree.ExactFrom(path=path):
            return dataclasses.replace(node, path=absolute(path))
        case tree.Call(tree.Name("table" | "geometry" | "polygon"), (tree.String() as path, *others)):
            return dataclasses.replace(node, arguments=(absolute(path), *others))
        case tree.Node():
            return dataclasses.replace(
                node, **{name: _anchored(part, folder, given) for name, part in vars(node).items()}
            )
    return node
