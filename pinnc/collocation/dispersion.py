"""What frozen coefficients say of a spectrum: how low it can reach, and where a mode could hide from the patches.

An iteration finds only the modes near its shift that the networks can hold. A wave `exp(i*rate*x)` solves the frozen
equations for some eigenvalues. No mode lies far below all of those, and none hides where the shortest wave that a patch
resolves is above the modes that were found. A condition that holds derivatives of several orders may bind a mode to
its wall, which then decays at the rate at which they balance.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pinnc.collocation.bundles import Bundle, LocalEquation
from pinnc.collocation.pencil import Pencil

RADIANS = 3.2  # of a wave, in half a patch, that the narrowest networks follow to a few percent
BEYOND = 100.0  # times that rate, at which only the highest derivatives count
STEPS = 3.0  # between the rates that are tried
TRIED_RATES = 8  # along an axis, for complex eigenvalues
SWING = 0.5  # of its distance below the last mode: an imaginary part that the guards may not reach
FINITE = 1e-6  # of the largest reciprocal of an eigenvalue; smaller ones are what rounding leaves of constraints
SKEW = 1e-3  # of a wave, off its axis, so that no derivative vanishes
FAR = 1e6  # times the scale: how far down a spectrum is searched, if no wave bounds it


class Frozen(NamedTuple):
    """A square system of local equations, at points with distinct coefficients or patches."""

    equations: Sequence[LocalEquation]
    functions: list[int]
    slopes: list[np.ndarray]  # for each equation: (A or B, reads, points)
    owners: np.ndarray
    at: np.ndarray


@dataclass(frozen=True, eq=False)
class Dispersion:
    pencil: Pencil
    sizes: np.ndarray  # of the functions

    @functools.cached_property
    def scale(self) -> float:
        """The eigenvalue at which B counts as much as A, for a change as wide as the domain."""
        rate, ratios = 2 / self.pencil.rows.tiling.size.max(), []
        for _, equation, slopes in self._equations():
            typical = [self.sizes[f] * sum(abs(c) * rate ** len(axes) for axes, c in d) for _, f, d in equation.reads]
            stiffness, mass = (typical @ abs(own) for own in slopes)
            if (felt := (mass > 0) & (stiffness > 0)).any():
                ratios.append(np.median(stiffness[felt] / mass[felt]))
        return float(min(ratios, default=1.0))

    def _equations(self) -> Iterator[tuple[Bundle, LocalEquation, tuple[np.ndarray, np.ndarray]]]:
        for bundle, slopes in zip(self.pencil.rows.bundles, self.pencil.slopes, strict=True):
            if bundle.kind in ("interior", "condition"):
                yield from ((bundle, *pair) for pair in zip(bundle.equations, slopes, strict=True) if pair[0].reads)

    @functools.cached_property
    def _systems(self) -> list[Frozen | None]:
        """None for equations that also read elsewhere, or are completed by those of another region."""
        rows, found = self.pencil.rows, list[Frozen | None]()
        for bundle, slopes, computed in zip(
            rows.bundles, self.pencil.slopes, self.pencil.at_zero.computed, strict=True
        ):
            if bundle.kind != "interior":
                continue
            functions = sorted({function for one in bundle.equations for _, function, _ in one.reads})
            elsewhere = any(read.site for one in bundle.equations if one.term for read in one.term.reads)
            if elsewhere or len(functions) != len(slopes):
                found.append(None)
                continue
            pairs = zip(bundle.equations, computed, strict=True)
            found += [None] * any(own[1 + len(one.reads) :][rows.varied].any() for one, own in pairs)
            owners, arrays = bundle.sides[0].owners, [np.array(pair) for pair in slopes]
            keys = np.vstack([owners, *(own.reshape(-1, bundle.count) for own in arrays)])
            kept = np.r_[True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)]
            arrays = [own[..., kept] for own in arrays]
            found.append(Frozen(bundle.equations, functions, arrays, owners[kept], bundle.sides[0].at[kept]))
        return found

    def _lowest(self, system: Frozen, axis: int, rates: np.ndarray) -> np.ndarray:
        return self._eigenvalues(system, axis, rates).real.min(axis=1)

    def _eigenvalues(self, system: Frozen, axis: int, rates: np.ndarray, drifts: bool = True) -> np.ndarray:
        """At each point, those of a wave along an axis. They are infinite where B feels none.

        `drifts` are the terms of odd order in the function of which an equation takes an even and higher one.
        """
        size, count = self.pencil.rows.tiling.size, len(system.functions)
        wave = 1j * np.where(np.arange(len(size)) == axis, rates[:, None], SKEW / size.max())
        symbols = np.zeros((2, len(rates), count, count), complex)
        for row, (equation, slopes) in enumerate(zip(system.equations, system.slopes, strict=True)):
            bent = {function for _, function, own in equation.reads if any(len(axes) in (2, 4) for axes, _ in own)}
            for index, (_, function, derivative) in enumerate(equation.reads):
                kept = (term for term in derivative if drifts or function not in bent or len(term[0]) % 2 == 0)
                factor = sum(factor * wave[:, list(axes)].prod(axis=1) for axes, factor in kept)
                symbols[:, :, row, system.functions.index(function)] += slopes[:, index] * factor
        shifted = symbols[0] - 1j * self.scale * symbols[1]
        regular = np.isfinite(shifted).all(axis=(1, 2)) & (np.linalg.slogdet(shifted).sign != 0)
        reciprocals = np.zeros((len(rates), count), complex)
        reciprocals[regular] = np.linalg.eigvals(np.linalg.solve(shifted[regular], symbols[1][regular]))
        finite = abs(reciprocals) > FINITE * abs(reciprocals).max(axis=1, keepdims=True)
        return np.where(finite, 1 / np.where(finite, reciprocals, 1) + 1j * self.scale, np.inf)

    def _shortest(self) -> Iterator[tuple[Frozen, int, np.ndarray]]:
        """Along each axis, the highest rate that each point's patch resolves."""
        half = self.pencil.rows.tiling.half
        for system in filter(None, self._systems):
            yield from ((system, axis, RADIANS / half[system.owners, axis]) for axis in range(half.shape[1]))

    @functools.cached_property
    def floor(self) -> float:
        """A shift below every eigenvalue."""
        lowest, size = np.inf, self.pencil.rows.tiling.size.max()
        bounded = all(self._systems) and not self._wall_rates
        bounded &= not any(slopes[1].any() for bundle, _, slopes in self._equations() if bundle.kind == "condition")
        for system, axis, rates in self._shortest():
            steps = np.log(rates.max() * size * STEPS) / np.log(STEPS)
            for rate in rates.max() / STEPS ** np.arange(np.ceil(steps) + 1):
                own = self._lowest(system, axis, np.minimum(rates, rate))
                lowest, bounded = min(lowest, own.min()), bounded and np.isfinite(own).all()
        lowest = min(lowest, 0.0)
        if bounded:
            return float(lowest - self.scale)
        fastest = max((rates.max() for _, rates, _ in self._wall_rates), default=0.0)
        order = max(len(axes) for _, one, _ in self._equations() for *_, own in one.reads for axes, _ in own)
        return float(lowest - FAR * self.scale * max(fastest * size / BEYOND, 1.0) ** order)

    @functools.cached_property
    def limit(self) -> float:
        """Where the eigenvalues of ever shorter waves stop rising: minus infinity if they fall, and mostly infinity."""
        found = np.inf
        for system, axis, rates in self._shortest():
            short, shorter = (self._lowest(system, axis, rates * factor) for factor in (BEYOND, STEPS * BEYOND))
            falls = (shorter < 2 * short) & (shorter < -BEYOND * self.scale)
            stays = abs(shorter - short) < 1e-2 * (abs(short) + self.scale)
            found = -np.inf if falls.any() else min(found, shorter.min(where=stays, initial=np.inf))
        return float(found)

    def swinging(self, top: float, swirls: bool) -> np.ndarray:
        """The complex eigenvalues of waves, whose real parts are below `top`. The nearest modes need not hold theirs.

        Along one line a drift can be scaled away. Elsewhere one counts if it `swirls` or most points have it, as a
        steep coefficient is a drift too.
        """
        tiling, found = self.pencil.rows.tiling, [np.empty(0, complex)]
        turns = len(tiling.size) > 1 or bool(self.pencil.rows.system.domain.periodic)
        for system, axis, rates in self._shortest():
            for rate in np.geomspace(1 / tiling.size[axis], rates.max(), TRIED_RATES):
                fitting = np.maximum(np.minimum(rates, rate), self._least_rates(system, axis))
                for drifts in (False, True)[: 1 + turns]:
                    values = self._eigenvalues(system, axis, fitting, drifts)
                    swings = np.where(values.real < top, abs(values.imag), 0.0)
                    order = np.argsort(swings.max(axis=1))
                    point = order[len(order) // 2 if drifts and not swirls else -1]
                    found.append(values[point, swings[point] > SWING * (top - values[point].real).clip(self.scale)])
        return np.concatenate(found)

    def _least_rates(self, system: Frozen, axis: int) -> np.ndarray:
        """No wave fits between a singular coefficient and an end that is nearer than its length."""
        tiling, at = self.pencil.rows.tiling, system.at[:, axis]
        ends = 1 / np.minimum(at - tiling.lower[:, axis].min(), tiling.upper[:, axis].max() - at)
        return 0 * ends if axis in self.pencil.rows.system.domain.periodic else ends

    def unresolved(self, top: float) -> np.ndarray:
        """For each patch, the axes along which a mode below `top` could be too short for it."""
        tiling = self.pencil.rows.tiling
        along = np.zeros(tiling.half.shape, bool)
        for system, axis, rates in self._shortest():
            lowest = self._lowest(system, axis, np.maximum(rates, self._least_rates(system, axis)))
            along[system.owners[lowest < top], axis] = True
        for bundle, rates, normals in self._wall_rates:
            for owners in (side.owners[bundle.rule.starts[:-1]] for side in bundle.sides):
                np.logical_or.at(along, owners, rates[:, None] * normals * tiling.half[owners] > RADIANS)
        return along

    @functools.cached_property
    def _wall_rates(self) -> list[tuple[Bundle, np.ndarray, np.ndarray]]:
        """For each condition that may bind a mode: on each piece its rate of decay, and the size of the normal."""
        found = []
        for bundle, equation, (slopes, _) in self._equations():
            if bundle.kind == "condition" and (rates := self._decay(bundle, equation, slopes)).any():
                normals = np.maximum.reduceat(abs(bundle.rule.points.normal), bundle.rule.starts[:-1])
                typical = np.array([np.median(rates[piece]) for piece in bundle.pieces])
                found.append((bundle, typical, np.where(normals.any(axis=1, keepdims=True), normals, 1.0)))
        return found

    def _decay(self, bundle: Bundle, equation: LocalEquation, slopes: np.ndarray) -> np.ndarray:
        """At each point, the highest rate at which a lower order matches the highest. A wall that repels has none."""
        orders = [max(len(axes) for axes, _ in derivative) for *_, derivative in equation.reads]
        felt, across = (
            np.zeros((max(orders) + 1, bundle.count)),
            np.zeros((max(orders) + 1, len(self.sizes), bundle.count)),
        )
        for (_, function, derivative), slope in zip(equation.reads, slopes, strict=True):
            for axes, factor in derivative:
                felt[len(axes)] += abs(factor * slope) * self.sizes[function]
                across[len(axes), function] += factor * slope * bundle.rule.points.normal[:, list(axes)].prod(axis=1)
        lower = ((felt[order] / felt[-1]) ** (1 / (len(felt) - 1 - order)) for order in range(len(felt) - 1))
        rates = np.nan_to_num(functools.reduce(np.maximum, lower, np.zeros(bundle.count)), posinf=0.0)
        if len(felt) == 2 and len(bundle.sides) == 1:  # a spring on one function, or a pressure beside the slopes
            rates[(np.count_nonzero(across[0], axis=0) == 1) & ((across[0] * across[1]).sum(axis=0) > 0)] = 0.0
        return rates
