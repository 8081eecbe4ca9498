"""Lowers an expression of the tree to a tensor of SymPy scalars."""

from collections.abc import Sequence

import sympy

from pinnc.diagnostics import PinncError, SourceSpan, error, suggest
from pinnc.functions import FUNCTIONS as SCALAR
from pinnc.model import applications, calculus, complex_functions, eigenvalues, forms, laws, misreadings, pairs, shapes
from pinnc.model.complex_functions import CONTINUED, OF_COMPONENTS
from pinnc.model.constants import literal, product, shortened
from pinnc.model.faults import Fault, quoted
from pinnc.model.names import named_argument
from pinnc.model.nodes import Pair, normal
from pinnc.model.operands import Operands, as_value
from pinnc.model.scope import Binding, Law
from pinnc.model.tensors import ALGEBRA, Tensor, build, described, each, stacked, tensor
from pinnc.syntax import tree
from pinnc.syntax.units import ONE_SYSTEM, UNITS

FUNCTIONS = (*SCALAR, *ALGEBRA, *calculus.OPERATORS, *forms.FORMS, *OF_COMPONENTS)
CONSTANTS = ("pi", "normal", "identity", "inf")
_RELATIONS = {"<": sympy.Lt, "<=": sympy.Le, ">": sympy.Gt, ">=": sympy.Ge, "=": sympy.Eq}
_OTHER_SPELLINGS = {
    **{"laplacian": "lap", "integral": "int", "integrate": "int"},
    **{"tr": "trace", "dirac": "delta", "heaviside": "if", "e": "exp(1)"},
    **{"real": "re", "imag": "im", "conjugate": "conj", "angle": "arg", "phase": "arg"},
}


class Lowering(Operands):
    """Lowers expressions in a scope."""

    def undefined(self, name: tree.Name, known: Sequence[str] = CONSTANTS) -> PinncError:
        names, text = self.scope.names, name.text
        base, _, suffix = text.rpartition("_")
        if text in FUNCTIONS:
            return error(f"`{text}` is a function", name.span, f"call it, as in `{text}(u)`")
        if base in names.of_kind("field", "control"):
            hint = f"`{suffix}` is not made of the coordinates, which are {', '.join(names.of_kind('coordinate'))}"
        elif text in ("i", "j", "I"):
            hint = f"the imaginary unit is `1i`, as in `exp(1i*x)` or `1 + 2i`; or declare `{text}`"
        elif text in _OTHER_SPELLINGS:
            hint = f"did you mean `{_OTHER_SPELLINGS[text]}`?"
        elif known is FUNCTIONS and (other := applications.respelled(text)):
            hint = f"did you mean `{other}`?"
        elif base and names.split(suffix) and (close := suggest(base, names.declared)):
            hint = close.replace("`?", f"_{suffix}`?")
        else:
            every = [*names.declared, *self.local, *known]
            one_letter_off = [other for other in every if len(other) == len(text) == 2]  # `mu` is nearer `nu` than `u`
            hint = suggest(text, one_letter_off) or suggest(text[:100], every)
            if text in UNITS and (len(text) > 1 or text in "msK"):
                hint = f"{hint or 'declare it with `param`;'} if it is a unit, leave it out: {ONE_SYSTEM}"
        return error(f"`{text}` is not defined", name.span, hint or "declare it with `param`, `let` or `field`")

    def _lowered(self, node: tree.Expression) -> Tensor:
        match node:
            case tree.Number(text) if node.is_imaginary:
                self.scope.has_pairs = True
                return tensor(Pair(sympy.S.Zero, literal(text[:-1])))
            case tree.Number(text):
                return tensor(literal(text))
            case tree.Name():
                return self._named(node)
            case tree.Vector(items):
                return stacked([self.value(item) for item in items])
            case tree.Negate(operand):
                return each(lambda entry: -entry, self.value(operand))
            case tree.Sum(operands, operators) if "|" not in operators:
                signs = [1, *(1 if operator == "+" else -1 for operator in operators)]
                terms = self.fitted(operands, "the terms of this sum")
                return each(lambda *row: shortened(sympy.Add(*map(sympy.Mul, signs, row))), *terms)
            case tree.Product(_, operators) if "&" not in operators:
                return self._product(node)
            case tree.Power(base, exponent):
                return tensor(pairs.raised(self.entry(base, "write `dot(v, v)` or `norm(v)^2`"), self.entry(exponent)))
            case tree.Index():
                return self._component(node)
            case tree.Suffix(base, suffix):
                if (along := self.scope.names.split(suffix)) is None:
                    raise Fault(f"`{suffix}` is not made of coordinates", "a suffix names derivatives, as in `v[1]_xy`")
                return self._suffixed(self.value(base), along, node.span)
            case tree.Prime(base, order):
                return self._primed(self.value(base), order)
            case tree.Call():
                return self._call(node)
            case tree.Compare() | tree.And() | tree.Or() | tree.Not():
                return tensor(self._logic(node))
            case tree.String():
                raise Fault("text is not a value", 'to read a file, write `table("file.csv")`')
            case tree.Interval():
                raise Fault("an interval is not a value", "write a vector with round brackets, as in `(1, 2)`")
        raise Fault("this is a shape or a region, where a value is needed", "use `inside(SHAPE)` or `int(u on REGION)`")

    def _named(self, node: tree.Name) -> Tensor:
        scope, text = self.scope, node.text
        if text in self.local or text in scope.names.declared:
            meaning = self.local[text] if text in self.local else self.meaning(node)
            if isinstance(meaning, tree.Let):
                call = f"{text}({', '.join(name.text for name in meaning.parameters)})"
                raise Fault(f"`{text}` needs its arguments", f"it is defined as `{call}`")
            if isinstance(meaning, Law):
                hint = f"give it a value for `{meaning.variable}`, as in `{text}(u)`"
                raise Fault(f"the law `{text}` needs its argument", hint)
            if not isinstance(meaning, Binding):
                kind = scope.names.declared[text].kind
                hint = f"write `inside({text})`" if kind == "shape" else f"write `on {text}`, as in `int(u on {text})`"
                raise Fault(f"`{text}` is a {kind}, and cannot stand here", hint)
            scope.order, scope.marks = meaning.order, meaning.marks
            return meaning.value
        if reading := scope.names.as_derivative(text, self.local):
            return self._suffixed(self.value(tree.Name(reading[0], span=node.span)), reading[1], node.span)
        match text:
            case "pi":
                return tensor(sympy.pi)
            case "normal":
                return build((len(self.space(text)),), normal)
            case "identity":
                size = basis.size if (basis := scope.frame.basis) else len(self.space(text))
                return build((size, size), lambda i, j: sympy.Integer(int(i == j)))
            case "inf":
                raise Fault(
                    "this constant is infinite", "`inf` can only be a bound, the end of a `domain`, or a place there"
                )
            case "boundary":
                raise Fault("`boundary` is a region, and cannot stand here", "write `on boundary`")
        raise self.undefined(node)

    def _product(self, node: tree.Product) -> Tensor:
        scalars, tensors = [], []
        for operator, operand in zip(("*", *node.operators), node.operands, strict=True):
            if operator == "/":
                divisor = self.entry(operand)
                if all(self.scope.constants.number(part) == 0 for part in pairs.as_pair(divisor).args):
                    raise error(f"division by zero: {quoted(operand)} is 0", operand.span, "check the values in it")
                scalars.append(1 / divisor)
            elif (value := self.value(operand)).ndim:
                tensors.append(value)
            else:
                scalars.append(value.item())
        if len(tensors) > 1:
            message = f"`*` cannot multiply {described(tensors[0].shape)} by {described(tensors[1].shape)}"
            raise Fault(message, "use `dot`, `inner`, `outer` or `cross`")
        factor = product(scalars)
        return each(lambda entry: shortened(factor * entry), *tensors) if tensors else tensor(factor)

    def _component(self, node: tree.Index) -> Tensor:
        value, index = eigenvalues.spread(self.scope, self.value(node.base)), self.integer(node.index)
        if not value.ndim and index == 1 and len(self.scope.frame.space) == 1:
            return value
        if not value.ndim:
            raise Fault(f"{quoted(node.base)} is a scalar, and has no components", "declare a vector as `field v[2]`")
        if not 1 <= index <= len(value):
            hint = f"{quoted(node.base)} has components 1 to {len(value)}"
            raise error(f"the index {index:g} is out of range", node.index.span, hint)
        return value[index - 1, ...]

    def _suffixed(self, value: Tensor, names: Sequence[str], span: SourceSpan) -> Tensor:
        along = [self.meaning(tree.Name(name, span=span)).value for name in names]
        if any(coordinate.ndim for coordinate in along):
            raise Fault("a suffix cannot name a vector coordinate", "write `diff(u, x[1])` or `grad(u)`")
        return calculus.derivative(self.scope, value, [coordinate.item() for coordinate in along])

    def _primed(self, value: Tensor, order: int) -> Tensor:
        frame = self.scope.frame
        along = [name for name in frame.free(*value.flat) if name in frame.space_time] or frame.space_time
        if len(along) != 1:
            raise Fault("a prime needs a function of one coordinate", f"name the coordinate, as in `u_{along[-1]}`")
        return calculus.derivative(self.scope, value, [along[0]] * order)

    def _logic(self, node: tree.Compare | tree.And | tree.Or | tree.Not) -> sympy.Basic:
        if isinstance(node, tree.Not):
            return sympy.Not(self.condition(node.operand))
        if not isinstance(node, tree.Compare):
            return (sympy.And if isinstance(node, tree.And) else sympy.Or)(*map(self.condition, node.operands))
        values, parts = [self.scalar(one, why="a condition must be real") for one in node.operands], []
        for operator, left, right in zip(node.operators, values, values[1:], strict=False):
            relation = _RELATIONS[operator](left, right, evaluate=False)
            truth = self.scope.constants.exact(relation)
            if truth is None and operator == "=":
                raise Fault("a condition cannot use `=`", "compare with `<` or `>`; for a slice write `on x = 0`")
            parts.append(relation if truth is None else truth)
        return sympy.And(*parts)

    def _call(self, node: tree.Call) -> Tensor:
        scope, function = self.scope, node.function
        name = scope.names.built_in(node)
        if name in forms.FORMS:
            return forms.FORMS[name](self, node)
        if name and name in SCALAR:
            operands = applications.arguments(self, name, node)
            return tensor(self._function(name, operands, list(map(self.entry, operands))))
        if name in ALGEBRA:
            return self._algebra(name, node)
        if name in calculus.OPERATORS:
            order, operator = calculus.OPERATORS[name]
            value = self.value(*self.arguments(node, 1))
            calculus.raise_order(scope, value, self.space(name), order)
            misreadings.check_operator(scope, node, name)
            scope.marks = misreadings.marks_of(scope, name, value)
            calculus.note_odd(scope, value, around=name == "curl" and not value.ndim)
            if name != "dn":
                calculus.check_flat(scope, value)
            return operator(scope, value)
        callee = function.base if isinstance(function, tree.Prime) else function
        declaration = scope.names.declared.get(callee.text) if isinstance(callee, tree.Name) else None
        if declaration and declaration.kind == "law":
            return tensor(laws.applied(self, self.meaning(declaration.name), node))
        if declaration and declaration.takes_arguments:
            return self._applied(self.meaning(declaration.name), node)
        if declaration and node.arguments and node.arguments == getattr(declaration.node, "of", None):
            return self.value(function)  # `k(run)`, as it was declared
        if name in OF_COMPONENTS and not any(map(named_argument, node.arguments)):  # late, as files have these names
            return each(OF_COMPONENTS[name], self.value(*self.arguments(node, 1)))
        if declaration and (of := getattr(declaration.node, "of", None)):
            hint = f"write {quoted(function)} alone; `eval` takes `{of[0].text}` as a coordinate"
            raise Fault("no expression can read another experiment", hint)
        if node.arguments and all(map(named_argument, node.arguments)):
            return self._elsewhere(node)
        if name in (*shapes.FORMS, "boundary", "interface") and not declaration and name not in self.local:
            raise Fault(f"`{name}(...)` is not a value", "use `inside(SHAPE)` or `int(u on REGION)`")
        if name and not (declaration or name in (*self.local, *CONSTANTS) or scope.names.as_derivative(name)):
            raise self.undefined(tree.Name(name, span=function.span), FUNCTIONS)
        example = f"{quoted(function)[:-1]}({scope.frame.coordinates[0]} = 0)`"
        hint = f"write `*` for a product; for a value elsewhere name the coordinate, as in {example}"
        raise Fault(f"{quoted(function)} takes no plain arguments", hint)

    def _function(self, name: str, nodes: Sequence[tree.Expression], values: Sequence[sympy.Expr]) -> sympy.Expr:
        if name in CONTINUED and isinstance(values[0], Pair):
            return CONTINUED[name](*values)
        why = f"`{name}` takes only real values"
        real = [self.real(one, tensor(z), why).item() for one, z in zip(nodes, values, strict=True)]
        return applications.applied(self, name, nodes, real)

    def _algebra(self, name: str, call: tree.Call) -> Tensor:
        scope, (count, function) = self.scope, ALGEBRA[name]
        operands = list(map(self.binding, self.arguments(call, count)))
        values = list(map(as_value, operands, call.arguments))
        values = [eigenvalues.spread(scope, value) for value in values]
        scope.marks -= {misreadings.GRADIENT}
        if name in ("dot", "outer", "cross") and scope.known_frame and (basis := scope.frame.basis):
            function = {"dot": basis.dot, "outer": basis.outer, "cross": basis.cross}[name]
        if name in ("dot", "inner") and scope.known_frame and any(value.ndim for value in values):
            values = [calculus.as_vector(scope, value) for value in values]
        if name == "norm" and pairs.is_complex(values[0]):
            function = complex_functions.norm
        if name == "dot":
            misreadings.check_dot(scope, call, values[0], operands[1])
        return function(*values)

    def _applied(self, definition: tree.Let, call: tree.Call) -> Tensor:
        """`g(a, b)` or `g'(a)`, for a `let` with parameters."""
        names = [name.text for name in definition.parameters]
        arguments = self.arguments(call, len(names), usage=f"{definition.name.text}({', '.join(names)})")
        if any(map(named_argument, arguments)):
            raise Fault(f"the arguments of `{definition.name.text}` have no names", "give the values alone, in order")
        local = dict(zip(names, map(self.binding, arguments), strict=True))
        self.scope.marks = frozenset()  # the definition hands on those that it keeps
        if not isinstance(call.function, tree.Prime):
            return Lowering(self.scope, local, self.repeats).binding(definition.value).value
        if len(names) != 1 or local[names[0]].value.ndim:
            raise Fault("a prime needs a function of one scalar", "use `diff` along a coordinate")
        variable = forms.fresh_variable(self, names[0])
        place = {variable: self.real(arguments[0], local[names[0]].value, "a prime needs a real argument").item()}
        value = Lowering(self.scope, {names[0]: Binding(tensor(variable))}, self.repeats).value(definition.value)
        value = calculus.derivative(self.scope, value, [variable] * call.function.order)
        return each(lambda entry: calculus.elsewhere(self.scope, entry, place), value)

    def _elsewhere(self, node: tree.Call) -> Tensor:
        value = self.value(node.function)
        place: dict[sympy.Symbol, sympy.Expr] = {}
        for left, right in filter(None, map(named_argument, node.arguments)):
            part = self.place(left, right, "name a coordinate, as in `u(x = 0)`")
            if not place.keys().isdisjoint(part):
                raise error(f"{quoted(left)} is given twice", left.span, "give each coordinate one value")
            place |= part
        return each(lambda entry: calculus.elsewhere(self.scope, entry, place), value)
