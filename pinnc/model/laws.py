"""Unknown laws, such as `field k(s in [300, 600])`: functions of their own argument, which data determine."""

import dataclasses
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy

from pinnc.diagnostics import SourceSpan, error
from pinnc.geometry import Box, Domain
from pinnc.model import calculus, shapes
from pinnc.model.faults import Fault, Faults
from pinnc.model.limits import MAX_ORDER
from pinnc.model.names import Names, named_argument
from pinnc.model.nodes import LawAt, at, walk
from pinnc.model.operands import Operands
from pinnc.model.problem import ScalarProblem
from pinnc.model.scope import Binding, Law
from pinnc.model.tensors import tensor
from pinnc.syntax import tree


def declared(lowering: Operands, node: tree.Law) -> Law:
    name, (first, *others) = node.name.text, node.arguments
    if others:
        hint = f"write it as a product or a sum of laws, or give `{name}` one combination of the two"
        raise error("a law has one argument", others[0].span, hint)
    (variable,), taken = first.names, lowering.scope.names.declared.get(first.names[0].text)
    if taken and taken.kind not in ("field", "control", "coordinate", "ranged param"):
        hint = "give the argument a name of its own, or that of a field or a coordinate"
        raise error(f"`{variable.text}` is declared twice", variable.span, hint)
    lower, upper = map(lowering.number, shapes.ends(first.shape))
    if not lower < upper:
        raise error("this interval is empty", first.shape.span, "give the lowest value first")
    return Law(sympy.Symbol(name, real=True), variable.text, lower, upper, node.span)


def applied(lowering: Operands, law: Law, call: tree.Call) -> sympy.Expr:
    """`k(T)`, `k'(T)` or `k(s = 400)`."""
    (node,) = lowering.arguments(call, 1, usage=f"{law.name}({law.variable})")
    if named := named_argument(node):
        if named[0] != tree.Name(law.variable):
            hint = f"give the value alone; for one at a place, write `{law.name}(u(x = 0))`"
            raise error(f"the argument of `{law.name}` is `{law.variable}`", node.span, hint)
        node = named[1]
    order, argument = call.function.order if isinstance(call.function, tree.Prime) else 0, lowering.scalar(node)
    if order > MAX_ORDER:
        raise Fault(f"a derivative may have at most order {MAX_ORDER}", "take a lower one")
    if (number := lowering.scope.constants.number(argument)) is not None and not law.lower <= number <= law.upper:
        message = f"`{law.name}` is read at {law.variable} = {number:g}, outside its range"
        raise Fault(message, f"it is declared from {law.lower:g} to {law.upper:g}, on line {law.span.line}")
    return LawAt(law.symbol, order, argument)


def with_known(lowering: Operands, law: Law, node: tree.Guess | tree.Exact) -> Law:
    """With its `guess` or its `exact`, which is a closed form in its argument."""
    word, scope = type(node).__name__.lower(), lowering.scope
    if getattr(law, word) is not None:
        raise error(f"`{law.name}` has a second `{word}`", node.name.span, "keep one")
    value = _in_argument(lowering, law).scalar(node.value)
    if calculus.holds_unknown(scope, value) or scope.frame.free(value) or calculus.holds_normal(value):
        hint = f"use only `{law.variable}` and `param`s"
        raise error(f"`{word}` for a law cannot depend on a coordinate, or on what is unknown", node.value.span, hint)
    if isinstance(node, tree.Exact):
        return replace(law, exact=value)
    middle = at(scope.closed_form(value), {law.argument: shapes.rational((law.lower + law.upper) / 2)})
    return replace(law, guess=value, level=scope.constants.number(middle) or 1.0)


def _in_argument(lowering: Operands, law: Law) -> Operands:
    return replace(lowering, local={law.variable: Binding(tensor(law.argument))})


def check_laws(problem: ScalarProblem, faults: Faults) -> None:
    stated = [one.residual for one in problem.equations] + [one.expression for one in problem.observations]
    for law in problem.laws:
        if not sympy.Tuple(*stated).has(law.symbol):
            hint = f"put it in one, as in `{law.name}(u)`, or remove it"
            faults.add(f"the law `{law.name}` is in no equation", law.span, hint)
        elif not problem.observations:
            hint = f"add an `observe`; a law that is known is `let {law.name}({law.variable}) = ...`"
            faults.add(f"no data determine the law `{law.name}`", law.span, hint)


def query(lowering: Operands, node: tree.Expression) -> tuple[Operands, tree.Expression]:
    """In `eval` and `plot`, a law that is given no value is a function of its own argument."""
    names, bare = lowering.scope.names, list[Law]()
    laws = {name: lowering.meaning(tree.Name(name)) for name in names.of_kind("law")}

    def called(part: Any) -> Any:
        callee = part.base if isinstance(part, tree.Prime) else part
        if isinstance(callee, tree.Name) and callee.text in laws:
            bare.append(laws[callee.text])
            return tree.Call(part, (tree.Name(bare[-1].variable, span=part.span),), span=part.span)
        if isinstance(part, tree.Call) and _is_law(names, part.function):
            return replace(part, arguments=called(part.arguments))
        if isinstance(part, tree.Node):
            return replace(part, **{one.name: called(getattr(part, one.name)) for one in dataclasses.fields(part)})
        return tuple(map(called, part)) if isinstance(part, tuple) else part

    node, mentioned = called(node) if laws else node, {name.text for name in names.mentions(node)}
    own = bare or [law for law in laws.values() if law.variable in mentioned - names.declared.keys()]
    if other := next((law for law in own if law.variable != own[0].variable), None):
        message = f"`{own[0].name}` and `{other.name}` have different arguments"
        raise Fault(message, f"give one the other's, as in `{other.name}({own[0].variable})`")
    return _in_argument(lowering, own[0]) if own else lowering, node


def _is_law(names: Names, node: tree.Expression) -> bool:
    callee = node.base if isinstance(node, tree.Prime) else node
    return isinstance(callee, tree.Name) and callee.text in names.of_kind("law")


def along_argument(
    problem: ScalarProblem, parts: Sequence[sympy.Expr], where: SourceSpan | str
) -> tuple[ScalarProblem, list[sympy.Expr]] | None:
    """If a `query` holds the argument of a law: the problem that has it as its one coordinate, and the same there."""
    whole = problem.written_out(sympy.Tuple(*parts))
    if not (own := [law for law in problem.laws if whole.has(law.argument)]):
        return None
    first, read = own[0], {node.symbol for node in walk(whole) if isinstance(node, LawAt) and node.argument.is_Symbol}
    if problem.reads(whole) or whole.has(*problem.coordinates):
        message = f"this depends both on `{first.variable}`, the argument of `{first.name}`, and on the solution"
        raise error(message, where, f"give the law a value, as in `{first.name}({problem.functions[0].group})`")
    own = [law for law in own if law.symbol in read] or own
    lower, upper, coordinate = max(law.lower for law in own), min(law.upper for law in own), first.variable
    if not lower < upper:
        raise error("the ranges of these laws do not overlap", where, "take one at a time")
    symbol = sympy.Symbol(coordinate, real=True)
    alone = ScalarProblem(
        problem.source,
        Domain(Box((lower,), (upper,))),
        (symbol,),
        problem.parameters,
        {},
        (),
        (),
        problem.unknowns,
        laws=problem.laws,
        names=problem.names,
    )
    return alone, list(whole.xreplace({first.argument: symbol}))
