"""Experiments. Each is the stated problem with its own values for some `param`s, and its own rows of the data."""

import functools
import re

from pinnc.inputfile import InputFiles
from pinnc.model.data import read_file
from pinnc.model.faults import Faults
from pinnc.model.names import Names
from pinnc.model.scope import Scope
from pinnc.model.sheet import Labels, Sheet, number_in
from pinnc.syntax import tree

_ADJOINT = re.compile("(p|adj)[0-9]*(_.*)?")  # their default names


def statement_in(program: tree.Program) -> tree.Experiment | None:
    return next((one for one in program.statements if isinstance(one, tree.Experiment)), None)


def _sheet(scope: Scope, statement: tree.Experiment) -> Sheet:
    """It is kept with its file, from the lowering of one experiment to the next."""
    path, read = statement.path, functools.partial(read_file, scope)
    scope.files[path.text] = None
    return scope.inputs.named(path.text, path.span).once((statement.name, path), lambda: Sheet.of(statement, read))


def labels_of(program: tree.Program, inputs: InputFiles) -> Labels:
    statement = statement_in(program)
    assert statement
    return _sheet(Scope(Names(program, Faults()), program, inputs), statement).labels


def choose(scope: Scope, faults: Faults) -> None:
    """Gives the scope the experiment that `--set` has chosen, or else the first."""
    first = statement_in(scope.program)
    for one in scope.program.statements:
        if isinstance(one, tree.Experiment) and one is not first:
            hint = "keep one, and give each combination a label of its own in that column"
            faults.add("there is a second `experiment`", one.span, hint)
        elif isinstance(one, tree.ParamFrom) and not first:
            hint = f'add a line such as `experiment run from "{one.path.text}"`, where `run` is a column'
            faults.add("a `param` from a file needs an `experiment`", one.span, hint)
        elif isinstance(one, tree.Unknown) and one.of and (not first or one.of != (first.name,)):
            own = f"for a number in each experiment write `{one.name.text}({first.name.text})`; " if first else ""
            hint = f"{own}an unknown function is a `field`"
            faults.add("an `unknown` can depend only on the `experiment`", one.of[0].span, hint)
    faults.stop_if_any()
    if first:
        sheet = _sheet(scope, first)
        scope.experiment = sheet, 0 if first.chosen is None else sheet.labels.index(first.chosen, "--set")


def constant(scope: Scope, node: tree.Experiment | tree.ParamFrom, name: str) -> tree.Expression | None:
    """The value of a name in the scope's experiment. A label that is text has none."""
    assert scope.experiment
    sheet, index = scope.experiment
    scope.files[node.path.text] = None
    if isinstance(node, tree.ParamFrom):
        text = repr(sheet.constant(index, node, name, functools.partial(read_file, scope)))
    elif (number := number_in(sheet.labels.texts[index])) is not None and abs(number.adjusted()) < 300:
        text = str(number)
    else:
        return None
    size = tree.Number(text.lstrip("-"), span=node.span)
    return tree.Negate(size, span=node.span) if text.startswith("-") else size


def _reads_domain_or_table(node: tree.Node) -> bool:
    """Each experiment may have its own."""
    match node:
        case tree.Call(tree.Name("int" | "table")) | tree.Call(tree.Name("max" | "min"), (_,)):
            return True
    return False


def differs(names: Names, node: tree.Node) -> bool:
    """Whether an expression or a definition may have another value in another experiment."""
    nodes, pending = {node}, [node]
    while pending:
        own = pending.pop()
        mentioned = {name.text for name in names.mentions(own)}
        if any(map(_reads_domain_or_table, tree.walk(own))):
            return True
        if any(map(_ADJOINT.fullmatch, mentioned - names.declared.keys())):
            return True
        for declared in filter(None, map(names.declared.get, mentioned)):
            if declared.kind in ("field", "control", "adjoint"):
                return True
            if isinstance(declared.node, tree.Experiment | tree.ParamFrom) or getattr(declared.node, "of", False):
                return True
            if not isinstance(declared.node, tree.Unknown | tree.Eigenvalue | tree.Law) and declared.node not in nodes:
                nodes.add(declared.node)
                pending.append(declared.node)
    return False
