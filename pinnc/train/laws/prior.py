"""The roughness of each law, as further data: every cosine is measured to be 0, the more surely the shorter it is."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from pinnc.estimate.fit_modes import Factored, Responses, SoftRows
from pinnc.geometry import Whole
from pinnc.spec import LAW_WEIGHTS, Law, LawNumbers, Samples, System, Term
from pinnc.train.laws.basis import BENDING, WAVES
from pinnc.verdict import Deviations


def with_priors(system: System, numbers: Mapping[str, float], visited: Mapping[str, tuple[float, float]]) -> System:
    """The ordinary fit that one pass solves, from these values of the laws' numbers."""
    finer = system.finer
    return replace(
        system,
        numbers=tuple(replace(one, value=numbers.get(one.name, one.value)) for one in system.numbers),
        observations=(*system.observations, *(_prior(system, law) for law in system.laws)),
        laws=tuple(replace(law, visited=visited.get(law.name, law.visited)) for law in system.laws),
        finer=finer and (lambda: with_priors(finer(), numbers, visited)),
    )


def without_priors(system: System) -> System:
    return replace(system, observations=tuple(one for one in system.observations if not one.is_prior))


def _prior(system: System, law: Law) -> Samples:
    """A term knows only its point, so each weight has a place of its own along the first axis."""
    domain, names, order = system.domain, LawNumbers.of(law.name), [one.name for one in system.numbers]
    shares = (np.flatnonzero(WAVES) + 0.5) / LAW_WEIGHTS
    points = domain.lower + np.outer(shares, domain.upper - domain.lower)
    compute = _roughness(order.index(names.smoothing), order.index(names.weights[0]), domain.lower[0], domain.upper[0])
    term = Term(f"smoothness of {law.name}", compute, (), Whole(), "interior", law.value.line)
    return Samples(term, points, np.zeros(len(points)), np.ones(len(points)), is_prior=True)


@functools.lru_cache(maxsize=32)  # the same function is not compiled again
def _roughness(smoothing: int, first: int, lower: float, upper: float) -> Callable[..., Any]:
    def compute(point: Any, normal: Any, numbers: Any, reads: tuple[Any, ...]) -> Any:
        own = jnp.floor(LAW_WEIGHTS * (point[0] - lower) / (upper - lower)) == np.arange(LAW_WEIGHTS)
        return numbers[smoothing] * jnp.sum(own * WAVES**BENDING * numbers[first : first + LAW_WEIGHTS])

    return compute


@dataclass(frozen=True, eq=False)
class WithPriors:
    """A factored fit whose observations beyond the first `count` are a smoothing, and no data."""

    fit: Factored
    count: int
    isolated: bool

    @property
    def data_weight(self) -> float:
        """It serves to tell free changes. A short cosine that the networks cannot follow is not one, but looks so."""
        return 0.0 if self.isolated else self.fit.data_weight

    @property
    def data_factor(self) -> float:
        return self.fit.data_factor

    def to_unknowns(self) -> Responses:
        return self.fit.to_unknowns()

    def to_probes(self, count: int, rng: np.random.Generator) -> Responses:
        return self.fit.to_probes(count, rng)

    def soft_rows(self, responses: Responses) -> SoftRows:
        data, smoothing, cost = self.fit.soft_rows(responses)
        return SoftRows(data[: self.count], sum(data[self.count :], smoothing), cost)

    def deviations(self, steps: np.ndarray) -> Deviations:
        return self.fit.deviations(steps)
