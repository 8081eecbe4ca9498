"""The functions that only data determine, and the terms that measure how much they bend."""

import itertools
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from pinnc.networks.jets import partial
from pinnc.spec import Read, System, Term


def bendings(system: System, order: int) -> tuple[Term, ...]:
    """The derivatives of some order of each function that no interior equation and no cost is left to determine."""
    if not system.observations:
        return ()
    priced = {read.function for objective in system.objectives for read in objective.term.reads}
    names = [name for name in system.functions if name not in priced or system.outputs[name].role == "field"]
    equations = [term for term in system.residuals if term.kind == "interior"]
    claims = np.reshape([[_claim(system, term, name) for name in names] for term in equations], (-1, len(names)))
    pairs = zip(*linear_sum_assignment(claims, maximize=True), strict=True)
    determined = priced | {names[column] for row, column in pairs if claims[row, column]}
    return tuple(
        Term(f"smoothness of {name}", _the_read, (Read(name, partial(axes)),), output.term.region, "interior")
        for name, output in system.outputs.items()
        if name in names and name not in determined
        for axes in itertools.combinations_with_replacement(output.axes, order)
    )


def _claim(system: System, term: Term, name: str) -> int:
    """An equation determines one function: with the most coordinates, then the most derivatives, then observed."""
    orders = [len(axes) for read in term.reads if read.function == name for axes, _ in read.derivative]
    observed = any(read.function == name for data in system.observations for read in data.term.reads)
    return 100 * len(system.outputs[name].axes) + 10 * max(orders) + observed if orders else 0


def _the_read(point: Any, normal: Any, numbers: Any, reads: tuple[Any, ...]) -> Any:
    return reads[0]
