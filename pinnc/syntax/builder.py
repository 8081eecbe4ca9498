"""Makes a node of the tree for each rule of the grammar, as the parser reduces it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pinnc.diagnostics import Source, SourceSpan, error
from pinnc.syntax import tree


@dataclass(slots=True)
class Piece:
    """What a rule made, how deep it is, and the text it covers, grouping brackets included."""

    value: Any
    depth: int
    source: Source
    line: int
    column: int
    end_line: int
    end_column: int


def _node(make: Callable[..., tree.Node], arrange: Callable[..., tuple[Any, ...]] | None = None) -> Any:
    """A rule that makes a node of its parts. `arrange` turns those into its fields; it sees the tokens' texts too."""

    def reduce(children: list[Any]) -> Piece:
        piece = _cover(children)
        span = SourceSpan(piece.source, piece.line, piece.column, piece.end_line, piece.end_column)
        piece.depth += 1
        if piece.depth > tree.MAX_DEPTH:
            hint = "shorten the run of signs, powers or indices"
            raise error(f"the expression is nested more than {tree.MAX_DEPTH} levels deep", span, hint)
        piece.value = make(*(arrange(*map(_content, children)) if arrange else _parts(children)), span=span)
        return piece

    return staticmethod(reduce)


def _carry(combine: Callable[[list[Any]], Any]) -> Any:
    """A rule that makes no node, and only hands its parts on."""

    def reduce(children: list[Any]) -> Piece:
        piece = _cover(children)
        piece.value = combine(_parts(children))
        return piece

    return staticmethod(reduce)


def _cover(children: list[Any]) -> Piece:
    present = [child for child in children if child is not None]
    first, last = present[0], present[-1]
    depth = max([child.depth for child in present if isinstance(child, Piece)], default=0)
    return Piece(None, depth, first.source, first.line, first.column, last.end_line, last.end_column)


def _content(child: Any) -> Any:
    """A piece's value, a token's text, or None for an optional part that is absent."""
    return child.value if isinstance(child, Piece) else child and child.text


def _parts(children: list[Any]) -> list[Any]:
    return [_content(child) for child in children if child is None or isinstance(child, Piece)]


def _nodes(*contents: Any) -> tuple[tuple[tree.Node, ...]]:
    return (tuple(content for content in contents if isinstance(content, tree.Node)),)


def _chain(*contents: Any) -> tuple[Any, ...]:
    return contents[::2], contents[1::2]


def _only(parts: list[Any]) -> Any:
    return parts[0]


def _prime(base: tree.Expression, primes: str) -> tuple[tree.Expression, int]:
    return (base.base, base.order + len(primes)) if isinstance(base, tree.Prime) else (base, len(primes))


def _call(function: tree.Expression, arguments: tuple[tree.Expression, ...], span: SourceSpan) -> tree.Call:
    """Only a name is a function. After any other value, brackets without `x = ...` are a product short of its star."""
    named = isinstance(function, (tree.Name, tree.Index, tree.Prime, tree.Suffix))
    if not named and arguments and not any(isinstance(argument, tree.Compare) for argument in arguments):
        spelling = f"{function.text}*(...)" if isinstance(function, tree.Number) else "(...)*(...)"
        raise error("there is no implicit multiplication", span, f"write `{spelling}`")
    return tree.Call(function, arguments, span=span)


def _is_complex(values: tree.Expression | None) -> bool:
    if values not in (None, tree.COMPLEX):
        assert values
        hint = "write `in complex`, or `on SHAPE` for where it lives; only a `control` or an `unknown` has bounds"
        raise error("a field can only be `in complex`", values.span, hint)
    return values is not None


def _file(path: tree.String, columns: tuple[tree.Column, ...] | None) -> tree.String:
    return replace(path, columns=columns or ())


def _label(children: list[Any]) -> Piece:
    return Builder.name(children[:1])


class Builder:
    """Lark calls the attribute that has the rule's name."""

    domain = _node(tree.Domain, _nodes)
    time = _node(tree.Time)
    coordinates = _node(tree.Coordinates, lambda _, system, radii: (system, radii or ()))
    periodic = _node(tree.Periodic)
    param = _node(tree.Param)
    ranged_param = _node(tree.RangedParam)
    param_from = _node(tree.ParamFrom)
    experiment = _node(tree.Experiment)
    let = _node(tree.Let, lambda _, name, parameters, __, value: (name, parameters or (), value))
    shape = _node(tree.Shape)
    region = _node(tree.Region)
    field = _node(tree.Field, lambda _, functions, values, shape: (functions, shape, _is_complex(values)))
    field_on_first = _node(tree.Field, lambda _, functions, shape, values: (functions, shape, _is_complex(values)))
    control = _node(tree.Control)
    unknown = _node(tree.Unknown, lambda _, name, of, __, guess, bounds: (name, guess, bounds, of or ()))
    eigenvalue = _node(tree.Eigenvalue)
    equation = _node(tree.Equation, lambda *contents: contents)
    minimize = _node(tree.Minimize)
    adjoint = _node(tree.Adjoint)
    observe = _node(tree.Observe, lambda _, names, __, path, map, noise: (names, _file(path, map), noise))
    observe_noise_first = _node(tree.Observe, lambda _, names, __, path, noise, map: (names, _file(path, map), noise))
    guess = _node(tree.Guess)
    exact = _node(tree.Exact)
    exact_from = _node(tree.ExactFrom)
    report = _node(tree.Report)
    solver = _node(tree.Solver, _nodes)

    extent = _node(tree.Extent, lambda names, _, shape: (names if isinstance(names, tuple) else (names,), shape))
    function = _node(tree.Function, lambda name, size, coordinates: (name, size, coordinates or ()))
    law = _node(tree.Law, lambda name, *arguments: (name, *_nodes(*arguments)))
    argument = _node(tree.Extent, lambda name, _, interval: ((name,), interval))
    setting = _node(tree.Setting, lambda key, function, *values: (key, function, *_nodes(*values)))
    names = columns = functions = observed = _carry(tuple)
    applied = _node(tree.Call)
    file = _carry(lambda parts: _file(*parts))
    column = _node(tree.Column, lambda *contents: ("".join(contents[:-2]), contents[-1].text))
    parameters = size = bounds = on = where = noise = group = plus = _carry(_only)
    name = declared = key = _node(tree.Name, lambda text: (text,))
    label = staticmethod(_label)

    restricted = _node(tree.Restricted)
    filtered = _node(tree.Restricted, lambda body, condition: (body, None, condition))
    difference = _node(tree.Except, _nodes)
    disjunction = _node(tree.Or, _nodes)
    conjunction = _node(tree.And, _nodes)
    negated = _node(tree.Not)
    comparison = _node(tree.Compare, _chain)
    sum = _node(tree.Sum, _chain)
    product = _node(tree.Product, _chain)
    power = _node(tree.Power)
    minus = _node(tree.Negate)
    suffix = _node(tree.Suffix, lambda base, suffix: (base, suffix[1:]))
    number = _node(tree.Number, lambda text: (text,))
    string = _node(tree.String, lambda text: (text[1:-1],))
    vector = _node(tree.Vector, _nodes)
    interval = _node(tree.Interval)
    call = _node(_call, lambda function, *arguments: (function, *_nodes(*arguments)))
    call_with_columns = _node(
        _call, lambda function, _, path, columns, *others: (function, *_nodes(_file(path, columns), *others))
    )
    index = _node(tree.Index)
    prime = _node(tree.Prime, _prime)
