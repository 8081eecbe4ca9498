"""Whether a wall or the start of time lacks a condition, so that a whole function there is left to the data."""

from collections.abc import Sequence

import numpy as np
import scipy

from pinnc.geometry import Boundary, Points, Slice
from pinnc.networks.batch import Placed
from pinnc.networks.chunking import chunks
from pinnc.networks.evaluation import part
from pinnc.spec import System, Term

SAMPLES = 400
SLIVER = 0.01  # of the walls: a lack that small is an accident of the sample, as on an edge


def lacks_conditions(system: System, fields: Sequence[str]) -> bool:
    """Along each axis, equations of order `m` take `m` conditions, which the walls that face along it share."""
    domain, rng = system.domain, np.random.default_rng(0)
    terms = [term for term in system.residuals if term.region and any(read.function in fields for read in term.reads)]
    equations = [term for term in terms if term.kind == "interior" and any(not read.site for read in term.reads)]
    conditions = [term for term in terms if term not in equations]
    if domain.time and domain.space not in domain.periodic:
        starts = [term for term in conditions if term.kind != "boundary"]
        if len(starts) < _order(equations, fields, domain.space):
            return True
    if not domain.space or domain.is_empty(Boundary()):
        return False
    walls = domain.sample(Boundary(), SAMPLES, rng)
    for axis in range(domain.space):
        facing = part(walls, np.abs(walls.normal).argmax(axis=1) == axis)
        if not len(facing.at):
            continue
        holding = np.array([domain.contains(term.region, facing.at) for term in equations if term.region])
        orders = np.array([_order([equations[i] for i in np.flatnonzero(own)], fields, axis) for own in holding.T])
        counts = np.zeros(len(orders)) + sum(_share(system, term, facing, axis) for term in conditions)
        short = (counts < orders // 2) | ((orders > 0) & (not counts.any()))
        for term in equations if short.any() else ():
            short &= ~_degenerates(system, term, facing, axis)
        if short.sum() > SLIVER * SAMPLES and 2 * counts.sum() < orders.sum():
            return True
    return False


def _derivatives(term: Term, axis: int) -> list[int]:
    return [max(axes.count(axis) for axes, _ in read.derivative) for read in term.reads]


def _order(equations: Sequence[Term], fields: Sequence[str], axis: int) -> int:
    """The degree of the determinant of their symbol along the axis, unless its leading terms cancel."""
    orders = np.full((len(equations), len(fields)), -1000)
    for row, term in zip(orders, equations, strict=True):
        for read, order in zip(term.reads, _derivatives(term, axis), strict=True):
            if read.function in fields:
                column = fields.index(read.function)
                row[column] = max(row[column], order)
    return int(orders[scipy.optimize.linear_sum_assignment(orders, maximize=True)].clip(0).sum())


def _share(system: System, term: Term, walls: Points, axis: int) -> np.ndarray | float:
    """What a condition gives to each point of the walls. One between two walls gives half to each."""
    region, domain = term.region, system.domain
    if region is None or term.kind == "initial":
        return 0.0
    if term.kind == "interior":  # it reads only at places of its own
        return 0.5
    if isinstance(region, Slice) and not domain.on_boundary(region):
        return 0.5 * (region.axis == axis and not any(read.site for read in term.reads))
    return domain.contains(region, walls.at).astype(float)


def _degenerates(system: System, term: Term, walls: Points, axis: int) -> np.ndarray:
    """Where its highest derivative drops out or a term is infinite, as at `r = 0`: regularity is the condition."""
    orders = np.array(_derivatives(term, axis))
    if not orders.max() or any(read.site for read in term.reads):
        return np.zeros(len(walls.at), bool)
    placed = Placed(term, walls, slice(0), (), ((),) * len(orders), chunks(np.hstack([walls.at, walls.normal]).T))
    numbers = np.array([number.value or 1.0 for number in system.numbers])
    slopes = placed.compute(np.full((len(orders), len(walls.at)), 0.5), numbers)[1 : 1 + len(orders)]
    return np.isinf(slopes).any(axis=0) | ~slopes[orders == orders.max()].any(axis=0)
