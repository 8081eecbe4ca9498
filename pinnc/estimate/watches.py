"""Narrow features whose place only the solution decides, and what every judge may have missed in them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pinnc import formula
from pinnc.collocation.sizes import term_sizes
from pinnc.collocation.task import Task
from pinnc.estimate.findings import Finding, named, place
from pinnc.estimate.norms import stated_integrals
from pinnc.geometry import Focus, Points, Slice
from pinnc.geometry.valleys import Valley, low_share, valleys
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate, unweighted
from pinnc.spec import Term, Watch

SAMPLES = 1024
WALKERS = 16
SEEN = 3e-3  # the share of its region from which a feature holds points of every judge


class Missed(NamedTuple):
    foci: tuple[Focus, ...]  # toward which to grade the integrals along lines
    totals: dict[str, float]  # what each other integral may lack
    finding: Finding | None  # if the equations may have missed more than the tolerance


def missed(task: Task, solution: Approximation, amplification: float) -> Missed:
    domain, totals, finding = task.domain, defaultdict[str, float](float), None
    foci = []
    for watch in dict.fromkeys(task.stage.watches):
        for valley in _valleys(task, solution, watch):
            points = Points(valley.points, domain.normals(watch.region, valley.points), np.ones(len(valley.points)))
            graded = watch.integrated and domain.dimension(watch.region) == 1
            if graded:
                axis = int(valley.radii.argmax())
                foci.append(Focus(Slice(axis, float(points.at[0, axis])), float(valley.radii[axis])))
            for term, load in _loads(task, solution, watch, points):
                lost = load * valley.thickness
                if watch.integrated:
                    lost *= domain.measure(watch.region)
                    totals[term.label] += 0.0 if graded else lost
                    lost /= task.number_sizes.get(term.label, np.inf)  # which only those in equations have
                if not finding and lost * max(amplification, 1.0) > task.settings.tol:
                    message = f"{named(term)} has a narrow feature near {place(task.system, points.at[0])}"
                    hint = "widen it, or give its place in coordinates and parameters alone"
                    finding = Finding("unseen", f"{message}, which the solve has not resolved", hint)
    return Missed(tuple(foci), totals, finding)


def _valleys(task: Task, solution: Approximation, watch: Watch) -> list[Valley]:
    domain, names = task.domain, formula.parameters_of(watch.height)

    def height(at: np.ndarray) -> np.ndarray:
        values: dict[str, np.ndarray | float] = {name: np.float64(one) for name, one in solution.numbers.items()}
        for name in names & solution.functions.keys():
            values[name] = evaluate(task.system.outputs[name].term, unweighted(domain, at), solution, task.bases)
        if names - values.keys():
            values |= {f"normal[{axis}]": own for axis, own in enumerate(domain.normals(watch.region, at).T, 1)}
        return np.broadcast_to(formula.evaluate(watch.height, at.T, values), len(at))

    rare = low_share(height(domain.sample(watch.region, SAMPLES, np.random.default_rng(0)).at)) < 5 * SEEN
    found = valleys(domain, watch.region, height, WALKERS, SEEN) if rare else []
    return list({tuple(np.round(one.points[0] / (one.radii.max() or 1.0))): one for one in found}.values())


def _loads(task: Task, solution: Approximation, watch: Watch, points: Points) -> Iterator[tuple[Term, float]]:
    """How much each integrand of the region varies over the points, or else each residual beside its usual size."""
    system = task.system
    integrands = [one.integrand for one in stated_integrals(system) if not one.largest]
    for term in integrands if watch.integrated else system.residuals:
        if term.region == watch.region:
            values = np.nan_to_num(evaluate(term, points, solution, task.bases))
            if watch.integrated:
                yield term, float(np.ptp(values))
            else:
                usual = term_sizes(task.batch([(term, task.sample(term.region, 64))], solution), solution, {})
                yield term, float(np.abs(values).mean() / np.median(usual))
