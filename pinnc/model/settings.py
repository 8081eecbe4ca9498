"""Reads the `solver` block and its overrides into `Settings`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from pinnc.components import stem
from pinnc.diagnostics import Source, SourceSpan, error, suggest
from pinnc.inputfile import InputFile, InputFiles
from pinnc.model.expressions import Lowering
from pinnc.model.faults import Fault, Faults, quoted
from pinnc.model.names import Names, named_argument
from pinnc.model.problem import ScalarProblem
from pinnc.model.scope import Binding, CoordinateFrame, Scope
from pinnc.model.tensors import tensor
from pinnc.spec import AUTO, Choice, Settings
from pinnc.syntax import parse_setting, tree

Reader: TypeAlias = Callable[[Lowering, tree.Expression], Any]
Signature: TypeAlias = Mapping[str, tuple[Reader, Any]]  # how each is read, and its default
ABSENT = object()  # the default of an argument that is left out unless it is given
ACTIVATIONS = ("tanh", "sin", "gelu", "swish", "softplus", "sigmoid")


def _whole(lowest: int, highest: int) -> Reader:
    def read(lowering: Lowering, node: tree.Expression) -> int:
        if not lowest <= (value := lowering.integer(node)) <= highest:
            raise error(
                f"{quoted(node)} is out of range", node.span, f"give a whole number from {lowest} to {highest:,}"
            )
        return value

    return read


def _real(allowed: Callable[[float], bool], wanted: str) -> Reader:
    def read(lowering: Lowering, node: tree.Expression) -> float:
        if not allowed(value := lowering.number(node)):
            raise error(f"{quoted(node)} is out of range", node.span, f"give a number that is {wanted}")
        return value

    return read


def _word(node: tree.Expression, words: Sequence[str], what: str) -> str:
    if isinstance(node, tree.Name) and node.text in words:
        return node.text
    close = suggest(node.text[:100], words) if isinstance(node, tree.Name) else ""
    choices = f"the choices are {', '.join(words)}" if words else "there is none to choose"
    raise error(f"{quoted(node)} is not {what}", node.span, f"{close} {choices}".strip())


def _activation(lowering: Lowering, node: tree.Expression) -> str:
    if node == tree.Name("relu"):
        raise error("`relu` has no second derivative", node.span, "use a smooth one such as `softplus` or `gelu`")
    return _word(node, ACTIVATIONS, "an activation")


def _center(lowering: Lowering, node: tree.Expression) -> tuple[float, ...]:
    center, frame = tuple(lowering.numbers(node)), lowering.scope.frame
    if len(center) != len(frame.space or frame.space_time):
        raise error(f"{quoted(node)} is not a point of space", node.span, "give one number for each space coordinate")
    return center


_POSITIVE = _real(lambda value: value > 0, "above 0")
_NOT_NEGATIVE = _real(lambda value: value >= 0, "0 or more")
_STEPS, _POINTS = _whole(1, 10**9), _whole(1, 10**7)
_LAYERS: Signature = {"width": (_whole(1, 4096), 64), "depth": (_whole(1, 64), 4), "activation": (_activation, "tanh")}
CHOICES: dict[str, dict[str, Signature]] = {
    "formulation": {"optimality": {}, "penalty": dict.fromkeys(("pde", "boundary"), (_POSITIVE, ABSENT))},
    "network": {
        "auto": {},
        **dict.fromkeys(("mlp", "modified_mlp", "resmnet"), _LAYERS),
        "patches": {"count": (_whole(1, 256), None), "width": (_whole(4, 2000), None)},
    },
    "features": {
        "auto": {},
        "none": {},
        "two_scale": {
            "gamma": (_real(lambda value: abs(value) <= 10, "from -10 to 10"), -1.0),
            "center": (_center, None),
        },
        "fourier": {"count": (_whole(1, 4096), 32), "scale": (_POSITIVE, 2.0)},
    },
    "continuation": {
        "auto": {},
        "none": {},
        "geometric": {"start": (_POSITIVE, 0.1), "factor": (_real(lambda value: value >= 1.01, "1.01 or more"), 4.0)},
    },
    "weights": {
        "csa": {"rate": (_NOT_NEGATIVE, None), "blend": (_real(lambda value: 0 <= value <= 1, "from 0 to 1"), None)},
        "uniform": {},
    },
    "balance": {"auto": {}, "fixed": {}},  # the arguments are the labels of the equations
    "points": {"auto": {}, "fixed": dict.fromkeys(("interior", "boundary", "initial"), (_POINTS, ABSENT))},
    "refine": {"auto": {}, "none": {}, "rar": {"every": (_STEPS, 1000), "add": (_POINTS, 200)}},
    "optimizer": {
        "auto": {},
        "adam": {"steps": (_STEPS, 10_000), "rate": (_POSITIVE, 1e-3), "batch": (_POINTS, ABSENT)},
        "lbfgs": {"steps": (_STEPS, 1000)},
        "gauss_newton": {"steps": (_STEPS, None)},
    },
    "correction": {"auto": {}, "none": {}},
}
NUMBERS: dict[str, Reader] = {"tol": _NOT_NEGATIVE, "time": _POSITIVE, "seed": _whole(0, 2**32 - 1)}
KEYS = (*CHOICES, "small", "precision", *NUMBERS)
_BY_FUNCTION = {"network": "networks", "features": "function_features"}


def read_settings(program: tree.Program, overrides: Sequence[str], problem: ScalarProblem) -> Settings:
    """The settings of a problem that is yet to be derived. Each override is a text `KEY=VALUE`.

    Those that name a function or a label are left out, since the derivation adds more of both.
    """
    return _read(program, overrides, problem, derived=False)


def resolve_settings(program: tree.Program, overrides: Sequence[str], problem: ScalarProblem) -> Settings:
    """Every setting, with the functions and the labels that they name checked against the derived problem."""
    return _read(program, overrides, problem, derived=True)


def check_keys(program: tree.Program, faults: Faults) -> None:
    """Finds the faults that need no problem, so that they are reported along with those of the mathematics."""
    for setting in _stated(program):
        with faults.gathered(setting.span):
            _word(setting.key, KEYS, "a solver key")


def _stated(program: tree.Program) -> list[tree.Setting]:
    return [setting for block in program.statements if isinstance(block, tree.Solver) for setting in block.settings]


def _read(program: tree.Program, overrides: Sequence[str], problem: ScalarProblem, derived: bool) -> Settings:
    faults, lowering = Faults(), _constants(problem)
    stated: dict[tuple[str, tree.Name | None], tree.Setting] = {}
    for setting in _stated(program):
        if (first := stated.setdefault((setting.key.text, setting.function), setting)) is not setting:
            faults.add(f"`{setting.key.text}` is set twice", setting.span, f"line {first.span.line} sets it too")
    for setting in (parse_setting(Source("--solver", text)) for text in overrides):
        stated[setting.key.text, setting.function] = setting
    values: dict[str, Any] = {}
    for (key, function), setting in stated.items():
        with faults.gathered(setting.span):
            _word(setting.key, KEYS, "a solver key")
            if function and key not in _BY_FUNCTION:
                raise error(
                    f"`{key}` cannot be set for one function", function.span, "only `network` and `features` can"
                )
            if setting.values[1:] and key != "optimizer":
                raise error(f"`{key}` takes one value", setting.values[1].span, "only `optimizer` takes a sequence")
            if not function and (derived or key != "balance"):
                values[key] = _value(lowering, problem, key, setting.values)
            elif function and derived:
                choice = _choice(lowering, key, CHOICES[key], setting.values[0])
                if choice.name == "patches":
                    hint = f"all functions share them; write `network = patches` without `{function.text}`"
                    raise error("`patches` cannot be set for one function", function.span, hint)
                values.setdefault(_BY_FUNCTION[key], {}).update(dict.fromkeys(_components(problem, function), choice))
    faults.stop_if_any()
    settings = Settings(**values)
    if settings.network.name == "patches":
        _check_patches(settings, stated, faults)
    return settings


def _check_patches(
    settings: Settings, stated: Mapping[tuple[str, tree.Name | None], tree.Setting], faults: Faults
) -> None:
    """Patches are trained all together, and by a sparse solve."""
    for (key, function), setting in stated.items():
        if key == "network" and function and setting.values[0] != tree.Name("auto"):
            hint = "`network = patches` is for all functions; remove one of the two settings"
            faults.add(f"`{function.text}` cannot have a network of its own among patches", setting.span, hint)
        for choice, node in zip(settings.optimizer, setting.values, strict=True) if key == "optimizer" else ():
            if choice.name not in ("auto", "gauss_newton"):
                hint = "use `optimizer = auto` or `gauss_newton`, or another `network`"
                faults.add(f"`{choice.name}` cannot train `network = patches`", node.span, hint)
    faults.stop_if_any()


def _constants(problem: ScalarProblem) -> Lowering:
    """A scope with nothing but the problem's scalar constants."""
    known = {name.name: name for name in (*problem.parameters, *problem.abbreviations) if name.is_Symbol}
    declared = tree.Program(tuple(tree.Param(tree.Name(name), tree.Number("0")) for name in known))
    frame = CoordinateFrame(problem.domain, problem.coordinates)
    scope = Scope(Names(declared, Faults()), declared, _NoFiles(None), known_frame=frame)
    for name, symbol in known.items():
        value = problem.written_out(symbol)
        scope.constants.values[symbol] = problem.parameters.get(symbol, value)
        scope.meanings[name] = Binding(tensor(symbol))
    return Lowering(scope)


class _NoFiles(InputFiles):
    def named(self, name: str, span: SourceSpan) -> InputFile:
        raise Fault("a setting cannot read a file", "write the number")


def _value(lowering: Lowering, problem: ScalarProblem, key: str, nodes: tuple[tree.Expression, ...]) -> Any:
    if key in NUMBERS:
        return NUMBERS[key](lowering, nodes[0])
    match key:
        case "precision":
            return _word(nodes[0], ("float64", "float32"), "a precision")
        case "small":
            return _small(lowering, problem, nodes[0])
        case "balance":
            labels = [equation.label for equation in problem.equations] + [part.label for part in problem.objectives]
            names = ["interior", "boundary", "initial", *(stem(label) for label in labels)]
            arguments = dict.fromkeys(filter(str.isidentifier, names), (_POSITIVE, ABSENT))
            return _choice(lowering, key, CHOICES[key] | {"fixed": arguments}, nodes[0])
        case "optimizer":
            choices = tuple(_choice(lowering, key, CHOICES[key], node) for node in nodes)
            if len(choices) > 1 and AUTO in choices:
                raise error(
                    "`auto` cannot be part of a sequence", nodes[choices.index(AUTO)].span, "name each optimizer"
                )
            return choices
    return _choice(lowering, key, CHOICES[key], nodes[0])


def _small(lowering: Lowering, problem: ScalarProblem, node: tree.Expression) -> Choice:
    params = {symbol.name: symbol for symbol in problem.parameters}
    name = _word(node, ["auto", "none", *params], "a `param` that is given as a plain number")
    if name not in params:
        return Choice(name)
    if lowering.number(node) <= 0:
        raise error(f"the small parameter `{name}` is not positive", node.span, "name the diffusion coefficient")
    return Choice("param", {"name": name})


def _choice(lowering: Lowering, key: str, choices: Mapping[str, Signature], node: tree.Expression) -> Choice:
    head, given = (node.function, node.arguments) if isinstance(node, tree.Call) else (node, ())
    name = _word(head, list(choices), f"a value of `{key}`")
    known, values = choices[name], {}
    for argument in given:
        if not known:
            raise error(f"`{name}` takes no arguments", argument.span, f"write `{name}` alone")
        if not (sides := named_argument(argument)):
            raise error("this argument needs its name", argument.span, f"write `{next(iter(known))} = ...`")
        word = _word(sides[0], list(known), f"an argument of `{name}`")
        if word in values:
            raise error(f"`{word}` is given twice", sides[0].span, "keep one of the two")
        values[word] = known[word][0](lowering, sides[1])
    return Choice(name, {word: default for word, (_, default) in known.items() if default is not ABSENT} | values)


def _components(problem: ScalarProblem, name: tree.Name) -> list[str]:
    if any(function.group == name.text for function, _ in (problem.unsplit or problem).eliminated):
        hint = "set its adjoint's instead; `pinnc derive` shows how the control follows from it"
        raise error(f"the control `{name.text}` is eliminated, and has no network", name.span, hint)
    group = _word(name, list(dict.fromkeys(function.group for function in problem.functions)), "an unknown function")
    return [function.name for function in problem.functions if function.group == group]
