"""The parts of the domain that a program names, for pictures and export."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from pinnc.diagnostics import PinncError
from pinnc.geometry import Mesh, Region, Shape
from pinnc.model.definitions import DataFolder, Overrides, ScopeBuilder, overridden
from pinnc.model.faults import Fault, Faults
from pinnc.model.shapes import in_fixed_domain, lower_shape
from pinnc.syntax import tree
from pinnc.syntax.printer import unparse


class Parts(NamedTuple):
    """`shapes` has those that may divide the domain into bodies, with their spelling; `regions` the named ones."""

    shapes: dict[Shape, str]
    regions: dict[str, Region]


def lower_parts(program: tree.Program, folder: DataFolder, overrides: Overrides) -> Parts:
    """The shapes are those of fields, of `inside` and of `interface`, and then the bodies of the domain's file."""
    builder = ScopeBuilder(overridden(program, overrides), folder, Faults(), (program.span.source,))
    scope, frame = builder.scope, builder.scope.frame
    shapes: dict[Shape, str] = {}
    homes = (one.shape for one in builder.names.declared.values() if one.shape)
    for node in dict.fromkeys((*homes, *_asked_about(program))):
        with contextlib.suppress(Fault, PinncError):  # it may move, or hold a name that only its sum gives a meaning
            shape = lower_shape(builder.lowering, node, len(frame.space))
            shapes.setdefault(in_fixed_domain(shape, node, frame.space, frame.chart), unparse(node))
    if isinstance(whole := frame.domain.shape, Mesh):
        for file in (one for one in scope.geometries.values() if one.whole.text == whole.text and len(one.bodies) > 1):
            for name, body in file.bodies.items():
                placed = (
                    body if whole.placement is None else body.mapped(whole.placement[:, :-1], whole.placement[:, -1])
                )
                shapes.setdefault(placed, name)
    meanings = {name: scope.meanings[name] for name in builder.names.of_kind("region")}
    return Parts(shapes, {name: region for name, region in meanings.items() if isinstance(region, Region)})


def _asked_about(program: tree.Program) -> Iterator[tree.Expression]:
    for node in tree.walk(program):
        if isinstance(node, tree.Call) and node.function in (tree.Name("inside"), tree.Name("interface")):
            yield from node.arguments
