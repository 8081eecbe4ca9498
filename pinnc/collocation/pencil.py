"""The rows of an eigenvalue problem on a tiling, `(A - eigenvalue*B) w`, and their inverse at a shift."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pinnc import policy
from pinnc.collocation.levels import Level, Linearization
from pinnc.collocation.patch_rows import Evaluated, PatchRows, State
from pinnc.components import other_part

HUGE = 2.0**200  # an eigenvalue beside which the rounding of A does not show in B


@dataclass(frozen=True, eq=False)
class Pencil:
    """`numbers` has the parameters, and `eigenvalue` is the name of one of them.

    In a complex problem the weights of a mode are complex, and it has half as many functions as the rows.
    """

    rows: PatchRows
    numbers: Mapping[str, float]
    eigenvalue: str

    @functools.cached_property
    def parts(self) -> np.ndarray:
        """The rows' functions for each of a mode: a row of the real parts, and one of any imaginary ones."""
        outputs = [self.rows.system.outputs[name] for name in self.rows.system.functions]
        keys = [
            (own.whole or name, own.term.region) for name, own in zip(self.rows.system.functions, outputs, strict=True)
        ]
        others = [keys.index((other, region)) for name, region in keys if (other := other_part(name))]
        return (
            np.array([pair for pair in enumerate(others) if pair[0] < pair[1]]).T
            if others
            else np.arange(len(keys))[None]
        )

    def real(self, weights: np.ndarray) -> np.ndarray:
        """A mode's, as those of the rows."""
        if len(self.parts) == 1:
            return weights
        return np.concatenate([weights.real, weights.imag], axis=-2)[..., np.argsort(self.parts.ravel()), :].copy()

    def whole(self, arrays: np.ndarray) -> np.ndarray:
        """The reverse, also for values."""
        return arrays if len(self.parts) == 1 else arrays[..., self.parts[0], :] + 1j * arrays[..., self.parts[1], :]

    def at(self, value: float, weights: np.ndarray | None = None) -> Evaluated:
        weights = np.zeros(self.rows.shape) if weights is None else self.real(weights)
        return self.rows.evaluate(State(weights, {**self.numbers, self.eigenvalue: value}))

    def level(self, value: float, sizes: np.ndarray, weights: np.ndarray | None = None) -> Level:
        return Level(self.rows, self.at(value, weights), sizes, policy.FIRST_DATA_WEIGHT)

    @functools.cached_property
    def at_zero(self) -> Evaluated:
        return self.at(0.0)

    @functools.cached_property
    def slopes(self) -> list[list[tuple[np.ndarray, np.ndarray]]]:
        """For each equation of each bundle, the factors of its reads in A and in B: (reads, points) each."""
        triples = zip(self.rows.bundles, self.at_zero.computed, self.at(HUGE).computed, strict=True)
        return [
            [
                (own := low[1 : 1 + len(equation.reads)], (own - high[1 : 1 + len(own)]) / HUGE)
                for equation, low, high in zip(bundle.equations, lows, highs, strict=True)
            ]
            for bundle, lows, highs in triples
        ]

    def loads(self, weights: np.ndarray) -> list[np.ndarray]:
        """`B w` for each of several weights. For each bundle: (cases, points, equations)."""
        rows, cases, found = self.rows, range(len(weights)), []
        stacked = _side_by_side(self.real(weights))
        for bundle, slopes in zip(rows.bundles, self.slopes, strict=True):
            found.append(np.zeros((len(weights), bundle.count, len(slopes))))
            for column, (equation, (_, masses)) in enumerate(zip(bundle.equations, slopes, strict=True)):
                for (side, function, derivative), mass in zip(equation.reads, masses, strict=True):
                    if mass.any():
                        wanted = [(case * rows.shape[1] + function, derivative) for case in cases]
                        found[-1][..., column] += mass * rows.read(bundle.sides[side], stacked, wanted)
        return found

    def scaled(
        self, shifts: np.ndarray, sources: np.ndarray, images: np.ndarray, sizes: np.ndarray
    ) -> list[np.ndarray]:
        """As `Level.scaled`: what the weights `images` leave of the loads of their `sources`, in the mean square."""
        weighing = functools.cache(lambda shift: self.level(shift, sizes).weighing)
        squares = [np.zeros(())] * len(self.rows.bundles)
        for shift, source, image in zip(shifts.tolist(), sources, images, strict=False):
            scaled = self.level(shift, sizes, image).scaled(
                [own[0] for own in self.loads(source[None])], weighing(shift)
            )
            squares = [total + own**2 for total, own in zip(squares, scaled, strict=True)]
        return [np.sqrt(own / len(images)) for own in squares]

    def values(self, weights: np.ndarray) -> np.ndarray:
        """For each of several weights, the functions at the interior points: (cases, functions, points)."""
        found = self.rows.values(_side_by_side(self.real(weights)))
        return self.whole(found.reshape(len(weights), self.rows.shape[1], -1))


def _side_by_side(weights: np.ndarray) -> np.ndarray:
    """Several cases, as if they were so many more functions."""
    return np.ascontiguousarray(weights.swapaxes(0, 1)).reshape(weights.shape[1], -1, weights.shape[3])


@dataclass(frozen=True, eq=False)
class ShiftInvert:
    """Takes a function u to the least-squares solution v of `(A - shift*B) v = B u`.

    So a mode is multiplied by `1/(eigenvalue - shift)`, and what the patches cannot resolve by far less. A vector has
    the weighted values of the functions, whose inner product is that of L2, and then their weights.
    """

    pencil: Pencil
    shift: float
    linearization: Linearization

    @property
    def level(self) -> Level:
        return self.linearization.level

    @property
    def seen(self) -> int:
        return self.pencil.rows.interior.lives.size // len(self.pencil.parts)

    def weights(self, vectors: np.ndarray) -> np.ndarray:
        patches, _, units = self.pencil.rows.shape
        return vectors[:, self.seen :].reshape(-1, patches, self.pencil.parts.shape[1], units)

    def vectors(self, weights: np.ndarray) -> np.ndarray:
        roots = (np.sqrt(self.pencil.rows.interior.measures) / self.level.sizes[:, None])[self.pencil.parts[0]]
        return np.hstack([part.reshape(len(weights), -1) for part in (self.pencil.values(weights) * roots, weights)])

    def random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Vectors with a share of every mode, however small the patches are that it lives on."""
        rows = self.pencil.rows
        weights = rng.normal(size=(count, *rows.shape)) * rows.used * self.level.sizes[:, None]
        return self.vectors(self.pencil.whole(weights / rows.patch_weights[:, None, None]))

    def applied(self, vectors: np.ndarray, accuracy: float) -> np.ndarray:
        rows, weighing = self.pencil.rows, self.linearization.weighing
        loads = rows.residual(self.pencil.loads(self.weights(vectors)), weighing)
        steps = self.linearization.factor.step(np.ascontiguousarray(-loads.T), accuracy)
        return self.vectors(self.pencil.whole(rows.unpacked(steps.T) * weighing.scales[..., None]))
