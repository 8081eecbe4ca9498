"""The changes in a fit that keep its equations, so that only data, smoothing and a cost hold them back.

With `H = J'J`, the covariance is `H^-1` on those changes. They are found as responses `H^-1 g` to loads: first on the
unknowns, which is all that most fits have; then at random, on the functions and the data, until nothing new shows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from pinnc.verdict import Deviations

PROBES = 8  # at first; then as many as there are modes, so that the work is about that of the last block
UNEXPLAINED = 1e-4  # of a probe's variance, which leaves three digits in a value's error, and two in a slope's
ROUNDING = 1e-12  # of a response, under which what is new in it is rounding
SOFT = 0.5  # of a change's stiffness, that must come from rows which need not vanish; or it only breaks the equations
SOFT_FOR_UNKNOWNS = 1e-3  # less is asked of a change in the unknowns, which is lost only if the equations fix it
MOST_MODES = 768  # beyond the unknowns
MOST_ENTRIES = 30_000_000  # of all modes together, for memory and for the size of the run folder


class Responses(NamedTuple):
    """Steps as rows, with `images` whose products are those under `H`."""

    steps: np.ndarray
    images: np.ndarray

    def mixed(self, factors: np.ndarray) -> "Responses":
        return Responses(factors @ self.steps, factors @ self.images)

    def joined(self, other: "Responses") -> "Responses":
        return Responses(np.vstack([self.steps, other.steps]), np.vstack([self.images, other.images]))


class SoftRows(NamedTuple):
    """The products of some steps under each kind of row that need not vanish, each (steps, steps)."""

    data: Sequence[np.ndarray]  # for each observation
    smoothing: np.ndarray
    cost: np.ndarray

    @property
    def total(self) -> np.ndarray:
        return sum(self.data, self.smoothing + self.cost)


class Factored(Protocol):
    """A fit, linearized and factored. Each load has unit size: it measures a relative change, or one in the rows."""

    @property
    def data_weight(self) -> float:
        """What a typical change in the solution does to the rows of the data."""

    @property
    def data_factor(self) -> float:
        """On a misfit in units of its noise."""

    def to_unknowns(self) -> Responses: ...

    def to_probes(self, count: int, rng: np.random.Generator) -> Responses:
        """To about so many loads, each on the values of one function or on the data."""

    def soft_rows(self, responses: Responses) -> SoftRows: ...

    def deviations(self, steps: np.ndarray) -> Deviations: ...


@dataclass(frozen=True, eq=False)
class Modes:
    """The `steps` are orthonormal under `H`, and `shares` of that come from each kind of row.

    Unless `complete`, there are more than have room.
    """

    factored: Factored
    steps: np.ndarray
    shares: SoftRows
    complete: bool

    @property
    def leverages(self) -> np.ndarray:
        """The degrees of freedom that the fit takes from each observation."""
        return np.array([np.trace(own) for own in self.shares.data])

    def deviations(self, scatters: np.ndarray, pooled: float, unfelt: Sequence[np.ndarray] = ()) -> Deviations:
        """For data that scatter by so many times their noise. A smoothing is a prior, and a cost has no scatter."""
        parts = (scatter**2 * own for scatter, own in zip(scatters, self.shares.data, strict=True))
        variances, directions = np.linalg.eigh(sum(parts, pooled**2 * self.shares.smoothing))
        root = (directions * np.sqrt(variances.clip(0))).T * self.factored.data_factor
        return self.factored.deviations(np.vstack([root @ self.steps, *unfelt]))


def modes_of(factored: Factored, isolated: bool) -> Modes | None:
    """None if a change is free: no data hold it, and the equations hold it more loosely than data would."""
    rng, loaded = np.random.default_rng(0), factored.to_unknowns()
    held = loaded.mixed(np.empty((0, len(loaded.steps))))
    most = len(loaded.steps) + min(MOST_MODES, MOST_ENTRIES // sum(one.shape[1] for one in loaded))
    probing = complete = False
    while not (complete or (probing and len(held.steps) >= most)):
        if probing:
            loaded = factored.to_probes(max(min(len(held.steps), most - len(held.steps)), PROBES), rng)
        new = orthonormal(loaded, held, UNEXPLAINED if probing else ROUNDING)
        shares, directions = np.linalg.eigh(factored.soft_rows(new).total)
        amplifications = directions.T[shares < SOFT] @ new.images @ loaded.images.T
        if np.abs(amplifications).max(initial=0.0) * factored.data_weight > 1 and not (probing and isolated):
            return None
        found = new.mixed(directions.T[shares > (SOFT if probing else SOFT_FOR_UNKNOWNS)])
        gains = np.square(found.images @ loaded.images.T).sum(axis=0) / (np.square(loaded.images).sum(axis=1) + 1e-300)
        complete = probing and not gains.max(initial=0.0) > UNEXPLAINED
        held, probing = held.joined(found), True
    rows = factored.soft_rows(held)
    stiffnesses, directions = np.linalg.eigh(rows.total)
    root = directions / np.sqrt(stiffnesses.clip(ROUNDING)) @ directions.T
    parts = SoftRows([root @ own @ root for own in rows.data], root @ rows.smoothing @ root, root @ rows.cost @ root)
    return Modes(factored, held.steps, parts, complete)


def orthonormal(loaded: Responses, known: Responses, least: float) -> Responses:
    """An orthonormal basis of what the responses add to an orthonormal one, but for shares under `least`."""
    rest = loaded.mixed(np.diag(1 / (np.linalg.norm(loaded.images, axis=1) + 1e-300)))
    for _ in range(2):
        along = known.mixed(rest.images @ known.images.T)
        rest = Responses(rest.steps - along.steps, rest.images - along.images)
    upper = np.asarray(np.linalg.qr(rest.images.T, mode="r"))
    directions, lengths, _ = np.linalg.svd(upper.T, full_matrices=False)
    return rest.mixed((directions[:, lengths > least] / lengths[lengths > least]).T)
