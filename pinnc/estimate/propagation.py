"""The standard error of any term, as the norm of its first-order changes along a fit's deviations."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pinnc.geometry import Domain, Focus, Points
from pinnc.geometry.tiling import Tiling
from pinnc.networks.approximation import Approximation, Fitted, Span
from pinnc.networks.batch import Batch, Values
from pinnc.networks.evaluation import largest, part
from pinnc.networks.jets import Basis
from pinnc.networks.patches import Patchwork, grouped
from pinnc.spec import Integral, Stage, Term
from pinnc.verdict import AlongTangents, Deviations, OnPatches

BLOCK = 4096  # points whose gradients in the weights are held at once
NODES = 8192  # of the rule for the change in an integral, which needs only three digits
STRIDE = 1e-2  # the relative change of a secant: enough nodes cross a jump, and its bias is the square

Compiled = Mapping[str, Basis] | None


def standard_errors(
    term: Term, points: Points, approximation: Approximation, deviations: Deviations, compiled: Compiled = None
) -> np.ndarray:
    """At each point. The deviations must have the totals that the term uses."""
    blocks = (part(points, slice(start, start + BLOCK)) for start in range(0, len(points.at), BLOCK))
    found = [np.linalg.norm(changes(term, some, approximation, deviations, compiled), axis=0) for some in blocks]
    return np.concatenate([np.empty(0), *found])


def changes(
    term: Term, points: Points, approximation: Approximation, deviations: Deviations, compiled: Compiled = None
) -> np.ndarray:
    """(deviations, points)."""
    batch = Batch([(term, points)], approximation, compiled)
    values, (varied, moves) = batch.evaluate(approximation), _moves(approximation, deviations)
    return moves.T @ values.in_some_numbers(varied)[varied] + _through_reads(batch, values, approximation, deviations)


def _moves(approximation: Approximation, deviations: Deviations) -> tuple[list[int], np.ndarray]:
    """The indices of the numbers that change, and their changes: (indices, deviations)."""
    varied = {index: name for index, name in enumerate(approximation.numbers) if name in deviations.numbers}
    moves = [deviations.numbers[name] for name in varied.values()]
    return list(varied), np.reshape(moves, (len(varied), deviations.count))


def _through_reads(batch: Batch, values: Values, approximation: Approximation, deviations: Deviations) -> np.ndarray:
    found = np.zeros((deviations.count, batch.size))
    for name in sorted(batch.bases.keys() & deviations.functions.keys()) if deviations.count else ():
        if isinstance(own := deviations.functions[name], OnPatches):
            found += _on_patches(batch, values, name, own)
        else:
            found += _along_tangents(batch, values, approximation, name, own)
    return found


def _along_tangents(
    batch: Batch, values: Values, approximation: Approximation, name: str, own: AlongTangents
) -> np.ndarray:
    fitted, found = Fitted(own.network, own.anchors[0]), np.zeros((len(own.directions), batch.size))
    if own.network != approximation.functions[name].network:  # the fit was judged by another solve
        other = replace(approximation, functions={**approximation.functions, name: fitted})
        batch = Batch([(placed.term, placed.points) for placed in batch.placed], other, batch.bases)
        values = replace(values, inputs=batch.inputs(other.vector))
    gradients = np.empty((own.anchors.shape[1], batch.size))
    for copy, anchor in enumerate(own.anchors):
        batch.pullback(Span(name, anchor), fitted, values, np.ones(batch.size)).write(gradients)
        found += own.directions[:, copy] @ gradients
    return found


def _on_patches(batch: Batch, values: Values, name: str, own: OnPatches) -> np.ndarray:
    [placed], [slopes] = batch.placed, values.in_reads
    local = Patchwork(Tiling(*own.corners), own.frequencies, own.weights[0])
    found = np.zeros((len(own.weights), batch.size))
    for reading in (one for one in placed.readings if one.function == name):
        at = values.inputs[name].where[reading.columns]
        read = np.empty((len(own.weights), len(at)))
        for box, rows in grouped(local.tiling.owners(at)):
            units = local.units(box, at[rows]) * local.symbols([reading.derivative], [box])[0]
            read[:, rows] = own.weights[:, box] @ units.view(float).T
        found += (read.reshape(len(read), -1, batch.size) * slopes[reading.rows]).sum(axis=1)
    return found


def with_totals(
    deviations: Deviations,
    integrals: Iterable[Integral],
    approximation: Approximation,
    domain: Domain,
    foci: Sequence[Focus],
    compiled: Compiled = None,
) -> Deviations:
    """With the change in each total among those in the numbers. The approximation has the totals themselves."""
    for integral in integrals:
        term, moves = integral.integrand, np.zeros(deviations.count)
        assert term.region is not None
        if integral.largest:  # that its place moves changes it only in second order
            rule = largest(term, approximation, domain, Stage({}, tuple(foci)), compiled).place
        else:
            rule = domain.quadrature(term.region, NODES, tuple(foci))
        blocks = [part(rule, slice(start, start + BLOCK)) for start in range(0, len(rule.at), BLOCK)]
        if not integral.largest and _jumps(batch := Batch([(term, rule)], approximation, compiled), approximation):
            moves, blocks = _secants(batch, approximation, deviations), []
        for some in blocks:
            moves += changes(term, some, approximation, deviations, compiled) @ some.weight
        deviations = replace(deviations, numbers={**deviations.numbers, integral.total: moves})
    return deviations


def _jumps(batch: Batch, approximation: Approximation) -> bool:
    """Whether an integrand jumps where the solution decides, as in the time above a threshold. No slope shows that."""
    [placed], [reads], numbers = batch.placed, batch.reads(approximation), approximation.vector
    rng = np.random.default_rng(0)
    shifts = STRIDE / 10 * rng.uniform(0.5, 1, (len(reads), 1)) * np.abs(reads).mean(axis=1, keepdims=True)
    moves = STRIDE / 10 * rng.uniform(-1, 1, len(numbers)) * numbers
    below, above = (placed.compute(reads + way * shifts, numbers + way * moves) for way in (-1, 1))
    slopes = np.abs(below[1:]) + np.abs(above[1:])
    explained = np.abs(np.r_[shifts[:, 0], moves]) @ slopes + 1e-9 * np.abs(above[0])
    return bool((np.abs(above[0] - below[0]) > 10 * explained.max()).any())


def _secants(batch: Batch, approximation: Approximation, deviations: Deviations) -> np.ndarray:
    """The change in the integral along each deviation, by central differences."""
    [placed], [reads], values = batch.placed, batch.reads(approximation), batch.evaluate(approximation)
    units = (replace(values, in_reads=[np.outer(unit, np.ones(batch.size))]) for unit in np.eye(len(reads)))
    shifts = np.zeros((len(reads), deviations.count, batch.size))
    for shift, unit in zip(shifts, units, strict=True):
        shift += _through_reads(batch, unit, approximation, deviations)
    numbers, moves = approximation.vector, np.zeros((len(approximation.numbers), deviations.count))
    varied, own = _moves(approximation, deviations)
    moves[varied] = own
    of_reads = reads.std(axis=1) + STRIDE * np.abs(reads).mean(axis=1)
    sizes = np.r_[of_reads, np.abs(numbers) + np.linalg.norm(moves, axis=1)]
    relative = np.r_[np.abs(shifts).mean(axis=2), np.abs(moves)] / (sizes[:, None] + 1e-300)
    found = []
    for index, step in enumerate(STRIDE / (relative.max(axis=0, initial=0.0) + 1e-100)):
        ends = [placed.compute(reads + h * shifts[:, index], numbers + h * moves[:, index])[0] for h in (-step, step)]
        found.append(placed.points.weight @ (ends[1] - ends[0]) / (2 * step))
    return np.array(found)
