"""Finds a read outside the domain, where a network gives a value although no equation has determined one."""

import itertools
from collections.abc import Iterator

import numpy as np

from pinnc.collocation.task import Task
from pinnc.estimate.findings import Finding, listed, named, place
from pinnc.estimate.norms import stated_integrals, stated_numbers
from pinnc.geometry import Domain, Points, Region, Whole
from pinnc.networks.approximation import Approximation
from pinnc.networks.batch import Batch, Placed, Reading
from pinnc.networks.evaluation import anywhere, part, unweighted
from pinnc.networks.places import movers, sites
from pinnc.spec import Read, System, Term

SAMPLES = 512
SLACKS = (1e-9, 1e-3)  # of each axis: a place on the boundary is found only to within the tolerance


def stray_read(task: Task, approximation: Approximation) -> Finding | None:
    """For the first term whose value depends on a function outside the domain. The totals must be up to date.

    The text alone cannot show this where the solution decides a place or a branch. No random numbers are drawn on.
    """
    system, slack = task.system, float(np.clip(task.settings.tol, *SLACKS))
    for term, points in _reading_elsewhere(system):
        beyond = [_beyond(system, read, sites(read.site, points, approximation.vector), slack) for read in term.reads]
        if not any(distances.any() for distances in beyond):
            continue
        batch = Batch([(term, points)], approximation, task.bases)
        (placed,), (reads,) = batch.placed, batch.reads(approximation)
        for reading, distances in zip(placed.readings, beyond, strict=True):
            distances = distances.reshape(-1, placed.count)
            distances = np.where(_matters(placed, reading, reads, distances > 0, approximation), distances, 0.0)
            if distances.any():
                where = batch.inputs(approximation.vector)[reading.function].where[reading.columns]
                return _finding(system, placed, reading, where[distances.argmax()], approximation)
    return None


def _reading_elsewhere(system: System) -> Iterator[tuple[Term, Points]]:
    terms = [
        *system.residuals,
        *(objective.term for objective in system.objectives),
        *(integral.integrand for integral in stated_integrals(system)),
        *stated_numbers(system).values(),
        *(output.term for output in system.outputs.values()),
    ]
    measured = {data.term: unweighted(system.domain, data.points) for data in system.observations}
    for term in (*terms, *measured):
        if any(read.site for read in term.reads):
            yield term, measured[term] if term in measured else _cloud(system.domain, term.region)


def _cloud(domain: Domain, region: Region | None) -> Points:
    """Points of the region, and copies at the ends of each axis: a short delay reaches out only from there."""
    if region is None:
        return anywhere(domain)
    points = domain.sample(region, SAMPLES, np.random.default_rng(0))
    some, found = part(points, slice(16)), [points]
    for axis, ends in itertools.product(range(domain.axes), (domain.lower, domain.upper)):
        moved = some._replace(at=np.where(np.arange(domain.axes) == axis, ends, some.at))
        found.append(part(moved, domain.contains(region, moved.at)))
    return Points(*map(np.concatenate, zip(*found, strict=True)))


def _beyond(system: System, read: Read, where: np.ndarray, slack: float) -> np.ndarray:
    """For each place: 0 inside the domain, and otherwise 1 plus its distance from the box around the domain."""
    domain, own = system.domain, system.outputs[read.function].axes
    lower, size = domain.lower, domain.upper - domain.lower
    unit = ((where - lower) / size).reshape(-1, domain.axes)
    if read.site is None:
        return np.zeros(len(unit))
    with np.errstate(invalid="ignore"):
        unit[:, list(domain.periodic)] %= 1.0
    unit = np.where(np.isin(range(domain.axes), own), np.nan_to_num(unit, nan=1e9, posinf=1e9, neginf=-1e9), 0.5)
    distances = np.abs(unit - np.clip(unit, 0, 1)).max(axis=1)
    missed = distances > slack
    if set(range(domain.space)) <= set(own):
        missed |= ~domain.contains(Whole(), lower + size * np.clip(unit, 0, 1), slack)
    return missed * (1 + distances)


def _matters(
    placed: Placed, reading: Reading, reads: np.ndarray, chosen: np.ndarray, approximation: Approximation
) -> np.ndarray:
    """At which points the term depends on the chosen nodes of a read. A slope would miss a read in a condition."""
    found = []
    for share in (0.0, 1e6, -1e6):
        changed = reads.copy()
        changed[reading.rows] += share * chosen * (approximation.functions[reading.function].scale + abs(reads).max())
        found.append(placed.compute(changed, approximation.vector)[0])
    return (np.array(found) != found[0]).any(axis=0) & chosen.any(axis=0)


def _finding(
    system: System, placed: Placed, reading: Reading, point: np.ndarray, approximation: Approximation
) -> Finding:
    name, used = reading.function, movers(reading.site, placed.points, len(system.numbers))
    unknowns = [
        number.name for index, number in enumerate(system.numbers) if index in used and number.role == "unknown"
    ]
    where = place(system, point, system.outputs[name].axes)
    message = f"{named(placed.term)} reads `{name}` at {where}, outside the domain"
    hint = "give the value outside with `if(CONDITION, a, b)`, or enlarge the domain"
    if unknowns:
        message += f", with {listed([f'`{unknown} = {approximation.numbers[unknown]:.4g}`' for unknown in unknowns])}"
        hint = f"keep the place inside with bounds, as in `unknown {unknowns[0]} = GUESS in [LOW, HIGH]`; or {hint}"
    return Finding("outside", message, hint, patience=2)
