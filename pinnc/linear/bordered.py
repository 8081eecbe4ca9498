"""Least squares with one block of rows for each experiment, which touches its own unknowns and a shared border.

Each block is eliminated by a QR of its own, so the cost is in proportion to their number. Vectors have a row for each
block: its own entries, and then a copy of the shared ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


def reduced(jacobians: Sequence[np.ndarray], residuals: Sequence[np.ndarray]) -> np.ndarray:
    """Each `[J r]` as a square triangle with the same normal equations: (blocks, unknowns + 1, unknowns + 1)."""
    size = jacobians[0].shape[1] + 1
    blocks = (np.vstack([np.c_[pair], np.zeros((size, size))]) for pair in zip(jacobians, residuals, strict=True))
    return np.array([np.linalg.qr(block, mode="r") for block in blocks])


def bordering(triangles: np.ndarray, own: int, damping: np.ndarray) -> np.ndarray:
    """The same triangles, damped, and with the rows of the shared unknowns gathered from all blocks."""
    size = triangles.shape[1] - 1
    rows = damping[..., None] * np.eye(size, size + 1)
    upper = np.asarray(np.linalg.qr(np.concatenate([triangles, rows[:, :own]], axis=1), mode="r"))
    upper[:, own:, own:] = np.linalg.qr(np.vstack([*upper[:, own:, own:], rows[0, own:, own:]]), mode="r")
    return upper


@dataclass(frozen=True, eq=False)
class Bordered:
    """`root @ root.T` is a block's part of the inverse normal matrix. The shared columns of all roots belong together.

    So the covariance of two blocks is the product of those columns alone.
    """

    own: int
    root: np.ndarray  # (blocks, unknowns, unknowns), upper triangles
    step: np.ndarray  # that minimizes `|J step + r|^2 + |damping*step|^2`

    @staticmethod
    def of(triangles: np.ndarray, own: int, damping: np.ndarray) -> "Bordered":
        """From `reduced` blocks. All of the damping must be positive, and a shared one counts once."""
        size, upper = triangles.shape[1] - 1, bordering(triangles, own, damping)
        root = np.linalg.inv(upper[:, :size, :size])
        return Bordered(own, root, -np.einsum("bij,bj->bi", root, upper[:, :size, size]))

    @property
    def deviations(self) -> np.ndarray:
        """The roots of the diagonal of the inverse."""
        return np.linalg.norm(self.root, axis=2)

    def bounds(self, jacobians: Sequence[np.ndarray], doubts: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The most by which errors of these sizes in the residuals move the step: by each block alone, and by all."""
        triples, own = zip(self.root, jacobians, doubts, strict=True), self.own
        alone = np.array([np.abs(root @ (jacobian @ root).T) @ doubt for root, jacobian, doubt in triples])
        shared = alone[:, own:].sum(axis=0)
        following = self.root[:, :, own:] @ np.linalg.inv(self.root[0, own:, own:])
        return alone, np.abs(following) @ shared + alone * (np.arange(alone.shape[1]) < own)
