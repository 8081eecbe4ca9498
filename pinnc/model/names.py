"""The names that a file declares, how a name reads as a derivative, and the order of definitions."""

from collections import ChainMap, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from pinnc.model.faults import Faults
from pinnc.syntax import tree

MAX_SUFFIX = 200  # characters; no derivative within the limit on order needs more
SET_APART = ("coordinate", "ranged param", "adjoint")  # the domain and the equations define these kinds


@dataclass(frozen=True)
class Declaration:
    name: tree.Name
    kind: str  # as messages call it: "coordinate", "param", "field", ...
    node: tree.Node  # what defines it
    shape: tree.Expression | None = None  # on which a field lives
    is_complex: bool = False

    @property
    def takes_arguments(self) -> bool:
        return isinstance(self.node, tree.Law) or (isinstance(self.node, tree.Let) and bool(self.node.parameters))


def _declared(statement: tree.Statement) -> Iterator[Declaration]:
    match statement:
        case tree.Domain(extents):
            yield from (Declaration(name, "coordinate", extent) for extent in extents for name in extent.names)
        case tree.Time(name):
            yield Declaration(name, "coordinate", statement)
        case tree.RangedParam(name):
            yield Declaration(name, "ranged param", statement)
        case tree.ParamFrom(names):
            yield from (Declaration(name, "param", statement) for name in names)
        case tree.Experiment(name):
            yield Declaration(name, "param", statement)
        case tree.Field(functions, shape, is_complex):
            for one in functions:
                yield (
                    Declaration(one.name, "law", one)
                    if isinstance(one, tree.Law)
                    else Declaration(one.name, "field", one, shape, is_complex)
                )
        case tree.Control(function, bounds):
            yield Declaration(function.name, "control", function, is_complex=bounds == tree.COMPLEX)
        case tree.Unknown(name, _, bounds):
            yield Declaration(name, "unknown", statement, is_complex=bounds == tree.COMPLEX)
        case tree.Eigenvalue(name):
            yield Declaration(name, "eigenvalue", statement)
        case tree.Adjoint(names):
            yield from (Declaration(name, "adjoint", name) for name in names)
        case tree.Param() | tree.Let() | tree.Shape() | tree.Region() | tree.Report():
            yield Declaration(statement.name, type(statement).__name__.lower(), statement)


def named_argument(node: tree.Expression) -> tuple[tree.Expression, tree.Expression] | None:
    """The two sides of `x = 0`."""
    if isinstance(node, tree.Compare) and node.operators == ("=",):
        return node.operands[0], node.operands[1]
    return None


class Names:
    """Every declaration of a file, by name."""

    def __init__(self, program: tree.Program, faults: Faults) -> None:
        self.declared: dict[str, Declaration] = {}
        self._by_kind: dict[str, dict[str, Declaration]] = defaultdict(dict)
        for statement in program.statements:
            for declaration in _declared(statement):
                name = declaration.name
                first = self.add(declaration)
                if first is not declaration:
                    hint = f"line {first.name.span.line} declares it too; remove or rename one of the two"
                    faults.add(f"`{name.text}` is declared twice", name.span, hint)
        self.times = [statement.name.text for statement in program.statements if isinstance(statement, tree.Time)]
        self._coordinates = list(self.of_kind("coordinate"))
        for text, declaration in self.declared.items():
            if reading := self.as_derivative(text):
                message = f"`{text}` already means a derivative of `{reading[0]}`"
                faults.add(message, declaration.name.span, "choose a name whose suffix is not made of coordinates")
        self._coordinates += self.of_kind("ranged param")

    def add(self, declaration: Declaration) -> Declaration:
        """The first declaration of that name."""
        first = self.declared.setdefault(declaration.name.text, declaration)
        self._by_kind[first.kind][first.name.text] = first
        return first

    def of_kind(self, *kinds: str) -> Collection[str]:
        return ChainMap(*(self._by_kind[kind] for kind in reversed(kinds)))

    def split(self, suffix: str) -> tuple[str, ...] | None:
        """The coordinates that a suffix spells: `x1x2` is `x1`, `x2`. Where there is a choice, the fewest."""
        if len(suffix) > MAX_SUFFIX:
            return None
        readings: dict[int, tuple[str, ...]] = {len(suffix): ()}
        for start in reversed(range(len(suffix))):
            ends = ((name, start + len(name)) for name in self._coordinates if suffix.startswith(name, start))
            if found := [(name, *readings[end]) for name, end in ends if end in readings]:
                readings[start] = min(found, key=len)
        return readings.get(0) or None

    def as_derivative(self, text: str, local: Collection[str] = ()) -> tuple[str, tuple[str, ...]] | None:
        """`u_xt` as `u` and the coordinates `x`, `t`."""
        cut = len(text)
        while (cut := text.rfind("_", max(0, len(text) - MAX_SUFFIX - 1), cut)) > 0:
            base = text[:cut]
            if (base in local or base in self.declared) and (along := self.split(text[cut + 1 :])):
                return base, along
        return None

    def built_in(self, call: tree.Call) -> str | None:
        """The name that is called, unless the file defines a function of that name or asks for a value elsewhere."""
        if not isinstance(call.function, tree.Name):
            return None
        declaration = self.declared.get(call.function.text)
        if declaration and (declaration.takes_arguments or all(map(named_argument, call.arguments))):
            return None
        return call.function.text

    def bound_variable(self, call: tree.Call) -> tree.Name | None:
        """The `k` of `sum(EXPR, k, 1, 5)`, of `prod` and of `int`, which is local to the first argument."""
        if self.built_in(call) in ("sum", "prod", "int") and len(call.arguments) == 4:
            return call.arguments[1] if isinstance(call.arguments[1], tree.Name) else None
        return None

    def mentions(self, node: tree.Node) -> Iterator[tree.Name]:
        """The names that a definition or an expression takes from outside itself."""
        pending: list[tuple[tree.Node, frozenset[str]]] = [(node, frozenset())]
        while pending:
            node, local = pending.pop()
            parts: Iterable[tree.Node] = tree.children(node)
            match node:
                case tree.Name(text):
                    reading = None if text in self.declared else self.as_derivative(text, local)
                    if text not in local and not (reading and reading[0] in local):
                        yield tree.Name(reading[0], span=node.span) if reading else node
                case tree.Let(_, parameters, value):
                    parts, local = [value], frozenset(name.text for name in parameters)
                case tree.Call(_, arguments) if variable := self.bound_variable(node):
                    pending.append((arguments[0], local | {variable.text}))
                    parts = arguments[2:]
                case tree.Call(_, arguments) if self.built_in(node) == "table":  # `Temp = T` names a column
                    parts = [(named_argument(part) or (part,))[-1] for part in arguments]
                case tree.Call(_, arguments) if self.built_in(node):
                    parts = arguments
                case tree.Extent(_, shape):
                    parts = [shape]
                case tree.ParamFrom():
                    parts = []
                case tree.Unknown(_, guess, tree.COMPLEX, of):
                    parts = [guess, *of]
                case tree.Statement() | tree.Function() | tree.Law():
                    parts = list(parts)[1:]  # without the name that it declares
            pending.extend((part, local) for part in reversed(list(parts)))

    def needs(self, declaration: Declaration) -> Iterator[tree.Name]:
        yield from self.mentions(declaration.node)
        yield from self.mentions(declaration.shape) if declaration.shape else ()

    def in_order(self, roots: Iterable[str], done: set[str], faults: Faults) -> Iterator[Declaration]:
        """The roots and all that they need, each after what it needs. `done` grows; a circle is reported."""
        path: dict[str, Iterator[str]] = {"": iter(roots)}
        while path:
            current = next(reversed(path))
            needed = next(path[current], None)
            if needed is None:
                path.popitem()
                if current:
                    done.add(current)
                    yield self.declared[current]
            elif needed in path:
                circle = [*list(path)[list(path).index(needed) :], needed]
                shown = " needs ".join(f"`{name}`" for name in (circle if len(circle) < 8 else [*circle[:5], "..."]))
                faults.add(f"`{needed}` is defined in a circle", self.declared[needed].name.span, shown)
            elif needed in self.declared and needed not in done and self.declared[needed].kind not in SET_APART:
                path[needed] = iter(dict.fromkeys(name.text for name in self.needs(self.declared[needed])))
