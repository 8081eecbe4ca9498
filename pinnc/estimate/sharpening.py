"""Copies of a network for the judge of a minimizer.

A detail that a minimizer lacks leaves no residual. It shows only where the judge's tangents are finer than its own.
"""

import numpy as np

from pinnc import formula
from pinnc.collocation.penalties import is_minimized
from pinnc.collocation.task import Task
from pinnc.estimate.correction import rows_for
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate

NODES_PER_TURN = 12  # of a rule, along an axis, for each factor by which a unit is steeper than at the start
LEAST_GAIN = 3.0  # in steepness, for which it pays to give up the trained units
CANDIDATES = 1024
EVEN = 0.3  # of the chances, that do not follow the last change


def sharpens(task: Task) -> bool:
    """Whether the rules have nodes to spare. In more dimensions, or beside layers, they have not."""
    return is_minimized(task.system) and _steepest(task, 0) >= LEAST_GAIN


def _steepest(task: Task, columns: int) -> float:
    axes = task.domain.axes
    return rows_for(columns) ** (1 / axes) / NODES_PER_TURN / (1 + len(task.stage.foci) / axes)


def sharpened(
    task: Task, name: str, anchor: np.ndarray, columns: int, before: Approximation, after: Approximation
) -> np.ndarray:
    """These weights, with first units as steep as a space of so many columns can integrate.

    They turn at random places, most of all where the last correction changed the solution.
    """
    fitted, anchor = after.functions[name], anchor.copy()
    matrix, biases = fitted.layout.layers(anchor)[0]
    drawn = task.rng.normal(size=matrix.shape)
    drawn *= np.array(fitted.network.spread) / np.linalg.norm(drawn, axis=1, keepdims=True)
    places = _places(task, name, before, after, len(biases))
    features = [
        np.broadcast_to(formula.evaluate(f, places.T, after.numbers), len(places)) for f in fitted.network.features
    ]
    matrix[:] = drawn * _steepest(task, columns) ** task.rng.uniform(0.3, 1, (len(biases), 1))
    biases[:] = -(matrix * np.nan_to_num(np.real(features), posinf=0.0, neginf=0.0).T).sum(axis=1)
    return anchor


def _places(task: Task, name: str, before: Approximation, after: Approximation, count: int) -> np.ndarray:
    """A state must follow the details of its control, so all functions on the same region have a say."""
    outputs, region = task.system.outputs, task.system.outputs[name].term.region
    points = task.sample(region, CANDIDATES)
    squares = np.full(len(points.at), 1e-300)
    for other, fitted in after.functions.items():
        if (term := outputs[other].term).region == region:
            change = evaluate(term, points, after, task.bases) - evaluate(term, points, before, task.bases)
            squares += np.nan_to_num(change / fitted.scale, posinf=0.0, neginf=0.0) ** 2
    chances = EVEN / len(squares) + (1 - EVEN) * squares / squares.sum()
    return task.rng.choice(points.at, count, p=chances)
