"""The least-squares problem on one set of points: scaled residuals, and their Jacobian in any space."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from pinnc.collocation.penalties import has_stated_weights
from pinnc.collocation.sizes import term_sizes
from pinnc.collocation.space import Space
from pinnc.collocation.task import Task
from pinnc.geometry import Points
from pinnc.networks.approximation import Approximation
from pinnc.networks.batch import Batch, Values
from pinnc.networks.evaluation import part
from pinnc.spec import Term

Role: TypeAlias = Literal["residual", "penalty", "squared", "plain", "smooth"]


@dataclass(frozen=True, eq=False)
class Block:
    """A term at points. The loss holds `weights*(term - targets)^2`, or `weights*term` for a `plain` objective.

    Only a `residual` may be divided by its size, reweighted or refined: for the others that would move the minimizer.
    """

    term: Term
    points: Points
    role: Role
    weights: np.ndarray
    targets: np.ndarray
    emphasis: np.ndarray  # the cSA weights
    turns: int = 1  # the points are so many equal sets, of which Adam takes one a step

    @property
    def count(self) -> int:
        return len(self.weights)

    def part(self, chosen: slice | np.ndarray) -> "Block":
        arrays = self.weights[chosen], self.targets[chosen], self.emphasis[chosen]
        return Block(self.term, part(self.points, chosen), self.role, *arrays)


@dataclass(frozen=True, eq=False)
class Residual:
    approximation: Approximation
    values: Values
    scaled: np.ndarray

    @property
    def loss(self) -> float:
        with np.errstate(all="ignore"):
            loss = float(np.square(self.scaled).sum())
        return math.inf if math.isnan(loss) else loss


class Rows:
    """The residual of row i is `factors[i]*(value[i] - targets[i])`."""

    def __init__(
        self, task: Task, blocks: Sequence[Block], approximation: Approximation, precision: str = "float64"
    ) -> None:
        self.task, self.blocks = task, blocks
        self.batch = Batch([(block.term, block.points) for block in blocks], approximation, task.bases, precision)
        counts = [block.count for block in blocks]
        role = np.repeat([block.role for block in blocks], counts)
        self.vanishing = np.isin(role, ("residual", "penalty"))
        self.targets = np.concatenate([block.targets for block in blocks])
        sizes = term_sizes(self.batch, approximation, task.number_sizes, task.strict)
        scales = np.where(role == "residual", 1.0 if task.literal else 1 / sizes, task.objective_factor)
        for block, own in zip(blocks, self.by_block(scales), strict=True):
            if block.role == "smooth":
                own *= task.smoothing_of(block.term.reads[0].function, approximation)
        if not has_stated_weights(task):
            scales[role == "penalty"] = task.objective_weight * task.penalty / sizes[role == "penalty"]
        if (plain := role == "plain").any():
            # With c far above the changes in g, (g - g0 + 2c)^2/(4c) has the gradient of g, and little curvature.
            shift = 2 * sizes[plain]
            self.targets[plain] = self.batch.evaluate(task.settled(approximation)).values[plain] - shift
            scales[plain] /= np.sqrt(2 * shift)
        self.factors = scales * np.sqrt(np.concatenate([block.weights * block.emphasis for block in blocks]))

    def reweight(self, blocks: Sequence[Block]) -> None:
        """Takes the cSA weights of these blocks, which have the same points."""
        pairs = zip(blocks, self.blocks, strict=True)
        self.factors = self.factors * np.sqrt(np.concatenate([new.emphasis / old.emphasis for new, old in pairs]))
        self.blocks = blocks

    def residual(self, approximation: Approximation) -> Residual:
        approximation = self.task.settled(approximation)
        values = self.batch.evaluate(approximation)
        with np.errstate(all="ignore"):
            return Residual(approximation, values, self.factors * (values.values - self.targets))

    def jacobian(
        self, residual: Residual, space: Space, gradients: Mapping[str, np.ndarray], out: np.ndarray | None = None
    ) -> np.ndarray:
        return space.jacobian(self.batch, residual.approximation, residual.values, self.factors, gradients, out)

    def shard(self, residual: Residual, space: Space, gradients: Mapping[str, np.ndarray], rows: range) -> jax.Array:
        """Some rows of the Jacobian, made on the default device: (rows, columns). Those past the last are zero."""
        values, functions = residual.values, residual.approximation.functions
        pullbacks = (self.batch.pullback(span, functions[span.function], values, self.factors) for span in space.spans)
        direct = jnp.hstack([*(one.shard(rows) for one in pullbacks), jnp.zeros((len(rows), len(space.unknowns)))])
        along = np.array([gradients.get(name, np.zeros(space.size)) for name in residual.approximation.numbers])
        slopes = np.pad((values.in_numbers * self.factors).T, [(0, rows.stop), (0, 0)])[rows.start : rows.stop]
        moving = along.reshape(-1, space.size).any(axis=1)
        return direct + jnp.dot(slopes[:, moving], along[moving]) if moving.any() else direct

    def by_block(self, array: np.ndarray) -> list[np.ndarray]:
        return [array[placed.rows] for placed in self.batch.placed]

    def defect(self, residual: Residual) -> float:
        """The norm of the rows that should vanish."""
        return math.sqrt(replace(residual, scaled=residual.scaled[self.vanishing]).loss)

    def excess(self, residual: Residual) -> float:
        """By how much the bounds are passed, beside the size of what they bound."""
        pairs = zip(self.blocks, self.by_block(residual.scaled), strict=True)
        weighted = math.hypot(*(np.linalg.norm(scaled) for block, scaled in pairs if block.role == "penalty"))
        return weighted / (self.task.objective_weight * self.task.penalty)

    def losses(self, residual: Residual) -> dict[str, float]:
        pairs = zip(self.blocks, self.by_block(residual.scaled), strict=True)
        return {block.term.label: replace(residual, scaled=scaled).loss for block, scaled in pairs}


def in_parts(task: Task, blocks: Sequence[Block], approximation: Approximation, most: int) -> Iterator[Rows]:
    """The same rows, about `most` at a time, so that memory does not follow the number of points."""
    parts = math.ceil(sum(block.count for block in blocks) / most)
    for index in range(parts):
        if some := [block.part(slice(index, None, parts)) for block in blocks if index < block.count]:
            yield Rows(task, some, approximation)
