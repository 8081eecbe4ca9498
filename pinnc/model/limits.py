"""The limits on a file's size, counted on the tree before anything is expanded."""

from collections import Counter
from collections.abc import Callable, Mapping

from pinnc.diagnostics import error
from pinnc.model.faults import Fault
from pinnc.model.names import Names
from pinnc.syntax import tree

MAX_ORDER = 8
MAX_TERMS = 2_000
MAX_NODES = 100_000
MAX_BESSEL_ORDER = 1000
MAX_MAGNITUDE = 10**300
MAX_NESTING = 210  # of a SymPy expression, which every later stage walks by recursion
MAX_DIMENSION = 200  # of space
MAX_PARTS = 10_000  # of a shape: its boxes, balls, polygons, cuts and files
MAX_CORNERS = 200_000  # of all the polygons in a shape
MAX_MODES = 100
MAX_EXPERIMENTS = 10_000
MAX_COMPONENTS = 2_000  # of a vector of functions

# A number of nodes: the count under the key "", plus so many copies of each argument of a `let`.
Size = Counter[str]


def too_large() -> Fault:
    message = f"this has more than {MAX_NODES:,} nodes once its abbreviations, sums and derivatives are written out"
    return Fault(message, "shorten the formula, or give the data as a `table`")


def too_many_terms() -> Fault:
    return Fault(f"a sum or product may have at most {MAX_TERMS:,} terms", "take fewer terms; nested sums multiply")


def _times(size: Size, factor: int) -> Size:
    return Counter({key: count * factor for key, count in size.items()})


class Sizes:
    """The written-out size of each definition so far.

    `terms` counts the terms of a sum whose limits are known constants, and `length` the items of a named vector.
    """

    def __init__(self, names: Names, terms: Callable[[tree.Call], int], length: Callable[[str], int]) -> None:
        self._names, self._terms, self._length = names, terms, length
        self._known: dict[str, Size] = {}
        self._total = 0

    def define(self, name: str, value: tree.Expression, parameters: tuple[tree.Name, ...] = ()) -> None:
        size = self._checked(value, {item.text: Counter([item.text]) for item in parameters})
        if name not in self._names.of_kind("shape"):  # which is not written out, and has limits of its own
            self._known[name] = size

    def count(self, node: tree.Node) -> None:
        """Adds a statement or an expression to the total of the file."""
        self._total += self._checked(node, {}).total()
        if self._total > MAX_NODES:
            self._total = 0
            raise too_large()

    def _checked(self, node: tree.Node, local: Mapping[str, Size]) -> Size:
        size = self._size(node, local, 1)
        if size.total() > MAX_NODES:
            raise too_large()
        return size

    def _size(self, node: tree.Node, local: Mapping[str, Size], repeats: int) -> Size:
        size = Counter([""])
        match node:
            case tree.Number() | tree.Negate(tree.Number()):
                return size
            case tree.Name(text):
                reading = None if text in local or text in self._known else self._names.as_derivative(text, local)
                name = reading[0] if reading else text
                return local[name] if name in local else Counter({"": self._known.get(name, size).total()})
            case tree.Index(tree.Name(text) as base, index) if text not in local:
                size[""] += self._size(base, local, repeats).total() // self._length(text)
                return size + self._size(index, local, repeats)
            case tree.Call(_, (body, _, *ends)) if variable := self._names.bound_variable(node):
                closed = not any(name.text in local for end in ends for name in self._names.mentions(end))
                terms = max(1, self._terms(node)) if closed and self._names.built_in(node) != "int" else 1
                if terms * repeats > MAX_TERMS:
                    raise error(too_many_terms().message, node.span, too_many_terms().hint)
                size = _times(self._size(body, {**local, variable.text: size}, terms * repeats), terms)
                return sum((self._size(end, local, repeats) for end in ends), size)
            case tree.Call(tree.Name(text), arguments) if text in self._known and not self._names.built_in(node):
                definition = self._names.declared[text].node
                if isinstance(definition, tree.Let) and len(definition.parameters) == len(arguments):
                    size[""] += self._known[text][""]
                    for parameter, argument in zip(definition.parameters, arguments, strict=True):
                        size += _times(self._size(argument, local, repeats), max(1, self._known[text][parameter.text]))
                    return size
        for child in tree.children(node):
            size.update(self._size(child, local, repeats))
        return size
