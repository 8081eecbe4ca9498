"""Writes a tree as text that parses to the same tree, with only the brackets that it needs."""

from collections.abc import Iterable

from pinnc.syntax import tree

Parts = list[str | tree.Node]

# From loosest to tightest; every other expression is tighter still.
LEVELS = [
    tree.Restricted,
    tree.Except,
    tree.Or,
    tree.And,
    tree.Not,
    tree.Compare,
    tree.Sum,
    tree.Product,
    tree.Negate,
    tree.Power,
]
WORDS = {tree.Except: " except ", tree.Or: " or ", tree.And: " and "}
TIGHT_OPERATORS = ("*", "/", "^")
SETTING_INDENT = "  "


def unparse(node: tree.Node) -> str:
    """The text of any node. It has no comments; `format_source` keeps those."""
    written: list[str] = []
    pending: Parts = [node]
    while pending:
        part = pending.pop()
        if isinstance(part, str):
            written.append(part)
        else:
            pending += reversed(_expression(part) if isinstance(part, tree.Expression) else _statement(part))
    return "".join(written)


def _above(level: type, node: tree.Expression) -> Parts:
    """The node, in brackets unless it binds more tightly than `level`."""
    return ["(", node, ")"] if type(node) in LEVELS[: LEVELS.index(level) + 1] else [node]


def _value(node: tree.Expression) -> Parts:
    return _above(tree.Compare, node)


def _joined(separator: str, items: Iterable[Parts]) -> Parts:
    return [part for item in items for part in (separator, *item)][1:]


def _listed(nodes: Iterable[tree.Node]) -> Parts:
    return _joined(", ", ([node] for node in nodes))


def _parameters(names: tuple[tree.Name, ...]) -> Parts:
    return ["(", *_listed(names), ")"] if names else []


def _clause(word: str, node: tree.Expression | None, level: type = tree.Compare) -> Parts:
    return [f" {word} ", *_above(level, node)] if node else []


def _place(region: tree.Expression | None, condition: tree.Expression | None) -> Parts:
    return _clause("on", region, tree.Restricted) + _clause("where", condition, tree.Except)


def _expression(node: tree.Expression) -> Parts:
    match node:
        case tree.Number(text) | tree.Name(text):
            return [text]
        case tree.String(text, columns):
            titles = ", ".join(f'{column.name} = "{column.title}"' for column in columns)
            return [f'"{text}"', f" columns ({titles})" if columns else ""]
        case tree.Vector(items):
            return ["(", *_listed(items), ")"]
        case tree.Interval(low, high):
            return ["[", *_value(low), ", ", *_value(high), "]"]
        case tree.Call(function, arguments):
            return [*_above(tree.Power, function), "(", *_listed(arguments), ")"]
        case tree.Index(base, index):
            return [*_above(tree.Power, base), "[", *_value(index), "]"]
        case tree.Prime(base, order):
            return [*_above(tree.Power, base), "'" * order]
        case tree.Suffix(base, suffix):
            closed = isinstance(base, (tree.Vector, tree.Interval, tree.Call, tree.Index, tree.Prime))
            return [base, f"_{suffix}"] if closed else ["(", base, f")_{suffix}"]
        case tree.Power(base, exponent):
            return [*_above(tree.Power, base), "^", *_above(tree.Product, exponent)]
        case tree.Negate(operand):
            return ["-", *_above(tree.Product, operand)]
        case tree.Not(operand):
            return ["not ", *_above(tree.And, operand)]
        case tree.Chain(operands, operators):
            parts = _above(type(node), operands[0])
            for operator, operand in zip(operators, operands[1:], strict=True):
                parts += [operator if operator in TIGHT_OPERATORS else f" {operator} ", *_above(type(node), operand)]
            return parts
        case tree.And(operands) | tree.Or(operands) | tree.Except(operands):
            return _joined(WORDS[type(node)], (_above(type(node), operand) for operand in operands))
        case tree.Restricted(body, region, condition):
            return _above(tree.Restricted, body) + _place(region, condition)
    raise TypeError(f"not an expression: {type(node).__name__}")


def _statement(node: tree.Node) -> Parts:
    keyword = type(node).__name__.lower() + " "
    match node:
        case tree.Program(statements):
            return [part for statement in statements for part in (statement, "\n")]
        case tree.Domain(items) | tree.Periodic(items) | tree.Adjoint(items):
            return [keyword, *_listed(items)]
        case tree.Field(functions, shape, is_complex):
            return [keyword, *_listed(functions), " in complex" * is_complex, *_place(shape, None)]
        case tree.Extent(names, shape):
            return [*(names if len(names) == 1 else _parameters(names)), *_clause("in", shape)]
        case tree.Function(name, size, coordinates):
            return [name, *(["[", *_value(size), "]"] if size else []), *_parameters(coordinates)]
        case tree.Law(name, arguments):
            return [name, "(", *_listed(arguments), ")"]
        case tree.Coordinates(system, radii):
            return [keyword, system, *_parameters(radii)]
        case tree.Time(name, interval):
            return [keyword, name, *_clause("in", interval)]
        case tree.RangedParam(name, interval):
            return ["param ", name, *_clause("in", interval)]
        case tree.Param() | tree.Shape() | tree.Guess() | tree.Exact() | tree.Report():
            return [keyword, node.name, *_clause("=", node.value)]
        case tree.Let(name, parameters, value):
            return [keyword, name, *_parameters(parameters), " = ", value]
        case tree.Region(name, value):
            return [keyword, name, " = ", value]
        case tree.Control(function, bounds, region, condition):
            return [keyword, function, *_clause("in", bounds), *_place(region, condition)]
        case tree.Unknown(name, guess, bounds, of):
            return [keyword, name, *_parameters(of), *_clause("=", guess), *_clause("in", bounds)]
        case tree.Eigenvalue(name, size):
            return [keyword, name, *(["[", *_value(size), "]"] if size else [])]
        case tree.Equation(label, left, relation, right, region, condition):
            labelled: Parts = [label, ": "] if label else []
            return labelled + _value(left) + _clause(relation, right) + _place(region, condition)
        case tree.Minimize(cost):
            return [keyword, *_value(cost)]
        case tree.Observe(names, path, noise):
            return [keyword, *_listed(names), " from ", path, *_clause("noise", noise)]
        case tree.ParamFrom(names, path):
            return ["param ", *_listed(names), " from ", path]
        case tree.Experiment(name, path):
            return [keyword, name, " from ", path]
        case tree.ExactFrom(names, path):
            return ["exact ", *_listed(names), " from ", path]
        case tree.Solver(settings):
            return ["solver {", *(part for setting in settings for part in ("\n", SETTING_INDENT, setting)), "\n}"]
        case tree.Setting(key, function, values):
            return [key, f" {function.text}" if function else "", " = ", *_joined(", ", map(_value, values))]
    raise TypeError(f"not a statement: {type(node).__name__}")
