"""What integration by parts along a wall leaves on its edges: terms that cancel, or conditions of their own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Add, Expr

from pinnc.derive.algebra import on_sphere, shortest
from pinnc.derive.cells import PlaceCell
from pinnc.derive.rows import TraceRows
from pinnc.derive.sampling import nodes
from pinnc.derive.sites import both
from pinnc.derive.traces import Trace
from pinnc.derive.walls import body_of, walls_meet
from pinnc.diagnostics import PinncError, SourceSpan, error
from pinnc.geometry import Boundary, Region, Slice, Whole

TOUCHING = 1e-6  # of the domain's size: a cell touches an edge if it holds the points this far from it


@dataclass(frozen=True)
class Wall:
    """A cell whose edges carry `flows[trace] . conormal` times each trace of the variation."""

    rows: TraceRows
    fixed: set[Trace]
    flows: dict[Trace, dict[int, Expr]]

    @property
    def cell(self) -> PlaceCell:
        return self.rows.cell


class CornerCondition(NamedTuple):
    """`force = 0` where two faces meet, as Kirchhoff's condition at the free corner of a plate."""

    target: Expr
    force: Expr
    region: Region


def corners(walls: list[Wall], span: SourceSpan) -> list[CornerCondition]:
    found: dict[tuple[Expr, Region], CornerCondition] = {}
    for wall in walls:
        for trace, flow in wall.flows.items():
            if wall.cell.closed or all(wall.rows.is_zero(rate, trace.target) for rate in flow.values()):
                continue
            problem, inner = wall.cell.problem, wall.cell.place.base != Boundary()
            if (inner or body_of(problem, trace.target) != Whole()) and walls_meet(problem):
                raise _at_an_interface(trace, span)
            for face, force in (item for other in walls for item in _forces(wall, other, trace)):
                edge = _edge(wall.cell, face, trace, span)
                if edge and inner:
                    raise _at_an_interface(trace, span)
                if edge and trace != Trace(trace.target):
                    raise _concentrated(trace, span)
                if edge:
                    found.setdefault((trace.target, edge), CornerCondition(trace.target, force, edge))
    return list(found.values())


def _forces(wall: Wall, other: Wall, trace: Trace) -> Iterator[tuple[PlaceCell, Expr]]:
    """What does not cancel where a wall would meet each face of another.

    Where walls with normals n and m meet, the conormals are parallel to the tangential parts of m and of n.
    """
    n, value = wall.cell.frame.normal, not trace.along and not trace.normal
    smooth = wall.cell.ball is not None or not n[0].is_Symbol
    if (value and trace in other.fixed) or other.cell.closed or (other is wall and smooth):
        return
    flow, counterflow = wall.flows[trace], other.flows.get(trace, {}) if value else {}
    zeros = {key.target: sympy.S.Zero for key in (*wall.rows.zeros, *other.rows.zeros) if key.order == 0}
    for face in other.cell.faces() or [other.cell]:
        renamed = {part: sympy.Symbol(f"other {part}", real=True) for part in face.frame.normal if part.is_Symbol}
        m = tuple(part.xreplace(renamed) for part in face.frame.normal)
        if n == m:
            totals = [flow.get(axis, 0) - counterflow.get(axis, sympy.S.Zero) for axis in range(len(n))]
        else:
            outgoing = Add(*(rate * m[axis] for axis, rate in flow.items()))
            totals = [outgoing + Add(*(rate.xreplace(renamed) * n[axis] for axis, rate in counterflow.items()))]
        for total in totals:
            force = total.xreplace({slope: slope for slope in total.atoms(sympy.Derivative)} | zeros)
            for unit in (unit for unit in (n, m) if unit[0].is_Symbol):
                force = on_sphere(force, unit)
            if shortest(force) != 0:
                yield face, shortest(force)


def _edge(first: PlaceCell, second: PlaceCell, trace: Trace, span: SourceSpan) -> Region | None:
    """Where two faces meet, if they do. Only the whole edge between faces that are square to two axes has a name."""
    problem, cells = first.problem, (first, second)
    if any(cell.frame.normal[0].is_Symbol for cell in cells):
        raise _concentrated(trace, span)
    axes = [int(np.flatnonzero(cell.frame.normal)[0]) for cell in cells]
    planes = {Slice(axis, float(cell.nodes.at[0, axis])) for axis, cell in zip(axes, cells, strict=True)}
    if len(planes) == 1:
        raise _concentrated(trace, span)
    edge = both(*sorted(planes, key=lambda plane: plane.axis), *first.partition.ends)
    if problem.domain.is_empty(edge):
        return None
    at, shared = nodes(problem, edge).at, True
    for cell, axis in zip(cells, reversed(axes), strict=True):
        step = TOUCHING * (problem.domain.upper - problem.domain.lower) * (np.arange(problem.domain.axes) == axis)
        shared &= problem.domain.contains(cell.mask, at + step) | problem.domain.contains(cell.mask, at - step)
    if np.any(shared) and not np.all(shared):
        raise _concentrated(trace, span)
    return edge if np.any(shared) else None


def _at_an_interface(trace: Trace, span: SourceSpan) -> PinncError:
    message = f"varying `{trace.target.name}` may leave a force concentrated on an edge of an interface"
    hint = "avoid derivatives along the interface; or declare one field, with `if(inside(...), a, b)` in its equation"
    return error(message, span, hint)


def _concentrated(trace: Trace, span: SourceSpan) -> PinncError:
    name = trace.target.name
    return error(
        f"varying `{name}` leaves a force concentrated where two parts of the boundary meet",
        span,
        f"prescribe `{name}` on one of them, or avoid derivatives along the boundary",
    )
