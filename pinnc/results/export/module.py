"""The source of a module that computes a solution with NumPy alone."""

import ast
import base64
import itertools
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources

import numpy as np

from pinnc.codegen import generate_expressions, load_expressions
from pinnc.codegen.names import Namespace
from pinnc.codegen.printer import literal
from pinnc.codegen.runtime import in_jax
from pinnc.functions import FUNCTIONS
from pinnc.geometry.tiling import Tiling
from pinnc.networks.approximation import Fitted
from pinnc.networks.patches import Patchwork
from pinnc.results.export.closed_forms import in_numpy, inputs_function, slopes
from pinnc.results.patchworks import Search, polar, tilings_of
from pinnc.results.quantity import Quantity
from pinnc.results.terms import with_totals

OPENING = '''\
"""A solution, written by pinnc. It needs only NumPy, and SciPy if it has Bessel functions.

The functions at the top take coordinates that broadcast together, and put a vector's components last. FUNCTIONS has
them under the problem's own spelling. They do not check their points: outside the domain, a value means nothing.
"""'''
_FROM_SCIPY = {in_jax(name): in_numpy(name) for name, entry in FUNCTIONS.items() if entry.scipy}
ONE_AT_A_TIME = {"place", "gauss", "spread"}  # a term that calls one of these does not broadcast


def source(quantities: Sequence[Quantity]) -> str:
    problem = quantities[0].problem
    expressions = {
        title: part for one in quantities for title, part in zip(one.titles, one.components.flat, strict=True)
    }
    placement, stretches = quantities[0].placement, {}
    for axis, parts in zip(placement.axes, placement.stretches, strict=True) if placement else ():
        stretches[axis] = [f"offset {axis}", f"scale {axis}"]  # which no expression is
        expressions |= zip(stretches[axis], parts, strict=True)
    system = load_expressions(problem, expressions)
    approximation = with_totals(system, quantities[0].trained, quantities[0].foci)

    terms = {title: term.compute.__name__ for title, term in system.reports.items()}
    definitions = _definitions(generate_expressions(problem, expressions))
    needed = _needed(definitions, terms.values())
    pointwise = [name for name in terms.values() if ONE_AT_A_TIME & _needed(definitions, [name])]
    read = dict.fromkeys(read.function for term in system.reports.values() for read in term.reads)
    fitted = {name: approximation.functions[name] for name in read}
    imports, runtime = _runtime()
    body = [
        *(ast.unparse(node) for name, node in definitions.items() if name in needed),
        *(
            inputs_function(f"inputs_{index}", one.network, problem.domain.axes, approximation.numbers)
            for index, one in enumerate(fitted.values())
            if not one.patches
        ),
    ]
    if with_scipy := any("scipy.special." in text for text in body):
        imports += "\nimport scipy.special"
    body += [runtime, slopes(with_scipy), _saved(fitted, approximation.vector, pointwise, tilings_of(approximation))]
    names = Namespace(
        ["np", "scipy", "base64", "math", "functools", "Any", "FUNCTIONS", "SOURCE", *_definitions("\n".join(body))]
    )
    public = {one.text: names.of(one, one.text) for one in quantities}
    listed = ", ".join(f"{text!r}: {name}" for text, name in public.items())
    fixing = {axis: [terms[title] for title in titles] for axis, titles in stretches.items()}
    functions = [_public(public[one.text], one, [terms[title] for title in one.titles], fixing) for one in quantities]
    opening = f"{OPENING}\n\n{imports}\n\nSOURCE = {problem.source.name!r}"
    return "\n\n\n".join([opening, *functions, f"FUNCTIONS = {{{listed}}}", *body]) + "\n"


def _public(name: str, quantity: Quantity, terms: Sequence[str], fixing: Mapping[int, list[str]]) -> str:
    """Its arguments are named as the user's coordinates. No such name begins with an underscore.

    `fixing` has the terms for the offset and the scale of each stretched axis.
    """
    names, domain = Namespace([*terms, *itertools.chain(*fixing.values())]), quantity.problem.domain
    arguments, point = {}, [literal(value) for value in domain.lower]
    for axis in quantity.axes:
        vector, _, index = quantity.problem.coordinates[axis].name.removesuffix("]").partition("[")
        argument = arguments[vector] = names.of(vector, vector)
        point[axis] = f"_component({argument}, {int(index) - 1})" if index else argument
    grounded = ", ".join([*map(literal, domain.lower[: domain.space]), *point[domain.space :]])
    for axis in fixing.keys() & quantity.axes:
        offset, scale = (f"_values([{term}], (), _SAVED, [{grounded}])" for term in fixing[axis])
        point[axis] = f"_unstretched({point[axis]}, {offset}, {scale})"
        if quantity.placement and (line := quantity.placement.lines.get(axis)):
            point[axis] = f"{line.origin} + _unbent({point[axis]})"
    given = [f"[{', '.join(terms)}]", repr(quantity.components.shape), "_SAVED", f"[{', '.join(point)}]"]
    if quantity.needs_normal:
        normal = arguments[" "] = names.of(" ", "normal")
        given.append(f"[{', '.join(f'_component({normal}, {axis})' for axis in range(domain.space))}]")
    return f"def {name}({', '.join(arguments.values())}):\n    return _values({', '.join(given)})"


def _runtime() -> tuple[str, str]:
    """The imports and the rest of `standalone.py`."""
    text = resources.files(__package__).joinpath("standalone.py").read_text(encoding="utf-8")
    imports, last, rest = re.sub("  # noqa.*", "", text).partition("\n\n")[2].partition("import numpy as np")
    return imports + last, rest.strip()


class _WithoutJax(ast.NodeTransformer):
    """`jnp` becomes `np`, and the functions of `jax.lax` become the module's own."""

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name("np") if node.id == "jnp" else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if (called := ast.unparse(node.func)) in _FROM_SCIPY:
            node.func = ast.Name(_FROM_SCIPY[called])
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        names = {"jax.lax.stop_gradient": "np.asarray", "jax.lax.while_loop": "_while_loop"}
        return ast.Name(names[text]) if (text := ast.unparse(node)) in names else self.generic_visit(node)


def _definitions(text: str) -> dict[str, ast.stmt]:
    """The statements of a module that define a name, in order and for NumPy."""
    found: dict[str, ast.stmt] = {}
    for node in _WithoutJax().visit(ast.parse(text)).body:
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Assign(targets=[ast.Name(id=name)])
                | ast.AnnAssign(target=ast.Name(id=name))
            ):
                found[name] = node
    return found


def _needed(definitions: Mapping[str, ast.stmt], wanted: Iterable[str]) -> set[str]:
    needed, pending = set(), list(wanted)
    while pending:
        if (name := pending.pop()) in definitions and name not in needed:
            needed.add(name)
            pending += [node.id for node in ast.walk(definitions[name]) if isinstance(node, ast.Name)]
    return needed


def _saved(
    fitted: Mapping[str, Fitted], numbers: np.ndarray, pointwise: Sequence[str], tilings: Mapping[str, Tiling]
) -> str:
    lines = ["_SAVED = {", f'    "pointwise": [{", ".join(pointwise)}],', f'    "numbers": {_array(numbers, 4)},']
    distinct = list(dict.fromkeys(tilings[name] for name in fitted if name in tilings))
    lines.append('    "tilings": [')
    for tiling in distinct:
        search = Search.of(tiling)._asdict().items()
        lines += ["        {", *(f'            "{key}": {_encoded(value)},' for key, value in search), "        },"]
    lines += ["    ],", '    "networks": {']
    for index, (name, one) in enumerate(fitted.items()):
        if one.patches:
            entries = {"tiling": repr(distinct.index(tilings[name])), **_patches(one.patches)}
        else:
            entries = {"inputs": f"inputs_{index}", **_network(one)}
        entries |= {"offset": literal(one.offset), "scale": literal(one.scale)}
        lines += [f"        {name!r}: {{", *(f'            "{key}": {text},' for key, text in entries.items())]
        lines.append("        },")
    return "\n".join([*lines, "    },", "}"])


def _network(fitted: Fitted) -> dict[str, str]:
    tangents = (f"({_array(part.anchor, 12)}, {_array(part.direction, 12)})" for part in fitted.tangents)
    return {
        **{key: repr(value) for key, value in vars(fitted.layout).items()},
        "matrices": repr(fitted.layout.matrices),
        "weights": _array(fitted.weights, 12),
        "tangents": f"[{', '.join(tangents)}]",
    }


def _patches(patches: Patchwork) -> dict[str, str]:
    sizes, shifts = polar(patches)
    return {"frequencies": _encoded(patches.frequencies), "sizes": _encoded(sizes), "shifts": _encoded(shifts)}


def _encoded(values: np.ndarray | int) -> str:
    """An array as one string, since Python takes seconds and gigabytes to compile a million numbers."""
    if isinstance(values, int):
        return repr(values)
    kind = values.dtype.newbyteorder("<").str
    return f'_decoded({kind!r}, {values.shape}, """\n{base64.encodebytes(values.astype(kind).tobytes()).decode()}""")'


def _array(values: np.ndarray, indent: int) -> str:
    texts = [literal(value).replace("nan", "np.nan") for value in values.tolist()]
    rows = "".join(f"{', '.join(texts[start : start + 4])},\n" for start in range(0, len(texts), 4))
    return f"np.array([\n{textwrap.indent(rows, ' ' * (indent + 4))}{' ' * indent}])"
