"""The functions that the equations and conditions leave to the data, and the terms that measure their roughness."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import scipy

from pinnc.collocation.lacking import lacks_conditions
from pinnc.networks.jets import partial
from pinnc.spec import Read, System, Term

Groups: TypeAlias = tuple[tuple[str, ...], ...]  # of the functions that share a weight


def smoothed(system: System) -> Groups:
    """Each function that no equation and no cost determines; then all the fields, if their conditions leave them free.

    Along a single axis a missing condition frees only a number, which needs no smoothing.
    """
    if not system.observations:
        return ()
    groups = tuple((name,) for name in without_equation(system))
    fields = tuple(name for name in _with_equation(system) if _dimension(system, name) > 1)
    chosen = _priced(system).intersection(fields)  # a cost on the fields takes the place of a smoothing
    return (*groups, fields) if fields and not chosen and lacks_conditions(system, fields) else groups


def without_equation(system: System) -> list[str]:
    """The functions that no interior equation and no cost is left to determine."""
    determined = {*_priced(system), *_with_equation(system)}
    return [name for name in system.functions if name not in determined]


def _priced(system: System) -> set[str]:
    return {read.function for objective in system.objectives for read in objective.term.reads}


def _with_equation(system: System) -> list[str]:
    names = [name for name in system.functions if name not in _priced(system) or system.outputs[name].role == "field"]
    equations = [term for term in system.residuals if term.kind == "interior"]
    claims = np.reshape([[_claim(system, term, name) for name in names] for term in equations], (-1, len(names)))
    pairs = zip(*scipy.optimize.linear_sum_assignment(claims, maximize=True), strict=True)
    return [names[column] for column in sorted(column for row, column in pairs if claims[row, column])]


def bendings(system: System, name: str, order: int) -> Iterator[tuple[Term, float]]:
    """The function's derivatives of one order, each with the factor on its square in the roughness.

    Lengths are those of the bounding box, and a mixed derivative counts as often as it occurs.
    """
    output, lengths = system.outputs[name], system.domain.upper - system.domain.lower
    for axes in itertools.combinations_with_replacement(output.axes, order):
        term = Term(f"smoothness of {name}", _the_read, (Read(name, partial(axes)),), output.term.region, "interior")
        yield term, len(set(itertools.permutations(axes))) * math.prod(lengths[axis] ** 2 for axis in axes)


def _dimension(system: System, name: str) -> int:
    return sum(axis < system.domain.axes - len(system.domain.ranges) for axis in system.outputs[name].axes)


def _claim(system: System, term: Term, name: str) -> int:
    """An equation determines one function: with the most coordinates, then the most derivatives, then observed."""
    orders = [len(axes) for read in term.reads if read.function == name for axes, _ in read.derivative]
    observed = any(read.function == name for data in system.observations for read in data.term.reads)
    return 100 * len(system.outputs[name].axes) + 10 * max(orders) + observed if orders else 0


def _the_read(point: Any, normal: Any, numbers: Any, reads: tuple[Any, ...]) -> Any:
    return reads[0]
