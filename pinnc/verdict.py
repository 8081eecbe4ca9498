"""The plain records in which the trainer tells how a solve goes and how it ended."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pinnc.spec import Network


@dataclass(frozen=True)
class Progress:
    """One row of the history. `losses` are by term, and `errors` against `exact` by output."""

    step: int
    seconds: float
    stage: str
    losses: Mapping[str, float]
    estimate: float | None = None
    errors: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class AlongTangents:
    """Changes in one network: for each, the sum of its derivatives in the weights at each anchor, along a direction."""

    network: Network
    anchors: np.ndarray  # (anchors, weights)
    directions: np.ndarray  # (changes, anchors, weights)


@dataclass(frozen=True, eq=False)
class OnPatches:
    """Changes in a function on patches, each as the weights of a `Patchwork`."""

    corners: np.ndarray  # (2, boxes, axes)
    frequencies: np.ndarray
    weights: np.ndarray  # (changes, boxes, units)


@dataclass(frozen=True, eq=False)
class Deviations:
    """Changes in a fit's unknowns and functions: the columns of a square root of their covariance.

    So the standard error of anything is the norm of its first-order changes along them.
    """

    count: int
    numbers: Mapping[str, np.ndarray]
    functions: Mapping[str, AlongTangents | OnPatches]


@dataclass(frozen=True)
class Smoothed:
    """A function that was left to the data. Errors are the statistical ones, relative to its size."""

    weight: float  # on its roughness, beside the data
    standard_error: float  # the root mean square
    undetermined: float  # the share of its region on which the data say little about it


@dataclass(frozen=True, eq=False)
class Verdict:
    """How a solve ended. Unless it converged, `message` names the likely cause and `hint` says what to try."""

    converged: bool
    estimate: float  # the largest of `estimates`; infinite if the solution could not be judged
    estimates: Mapping[str, float]  # relative errors: of outputs, of outputs in layers, of unknowns, reports and cost
    message: str
    hint: str
    steps: int
    seconds: float
    cost: float | None = None
    unknowns: Mapping[str, float] = field(default_factory=dict)
    reports: Mapping[str, float] = field(default_factory=dict)
    errors: Mapping[str, float] = field(default_factory=dict)
    misfit: float | None = None
    standard_errors: Mapping[str, float] = field(default_factory=dict)  # of unknowns and reports
    deviations: Deviations | None = None
    degrees_of_freedom: float | None = None  # the measurements, less those that the fit takes up
    model_fits: bool | None = None  # whether the stated noise explains the misfit, if that can be told
    smoothed: Mapping[str, Smoothed] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()  # in words, what a reader of the standard errors must know
    # For each unknown, report or "cost" that cannot be told from zero, a bound on its size. Its value is given as 0.
    zero_within: Mapping[str, float] = field(default_factory=dict)
    visited: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  # each law's lowest and highest argument
    switches: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  # where each control changes its arc
    experiments: "tuple[Verdict | None, ...]" = ()  # that of each, or None for one that was not begun
    # The last interior points, of shape (count, axes), and their cSA weights
    collocation: tuple[np.ndarray, np.ndarray] | None = None
