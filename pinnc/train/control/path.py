"""Follows a solution on patches as its smoothings fall, splitting the patches where it sharpens."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.arcs import ArcRows
from pinnc.collocation.levels import Level, Linearization
from pinnc.collocation.patch_rows import PatchRows, Weighing
from pinnc.collocation.tiles import Residuals, beyond
from pinnc.estimate.bias import Bias, bias, is_on
from pinnc.estimate.patch_ladder import PatchLadder
from pinnc.linear.cholesky import Indefinite
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate
from pinnc.spec import System
from pinnc.train.newton import Newton

MAGNIFIED = 1e4  # by which the effect of a penalty that is still off is, until it shows above rounding
log = logging.getLogger(__name__)


class Lost(Exception):
    """Newton's method finds no solution with less smoothing."""


@dataclass(frozen=True, eq=False)
class Station:
    """A solution on the path. Each of its `tangents` is the step for a smoothing to vanish, were it linear in that."""

    level: Level
    solution: Approximation
    tangents: Mapping[str, np.ndarray]
    bias: Bias
    before: tuple[Approximation, Bias] | None


@dataclass
class Path:
    """The patches of each station must be fine enough that their error does not pass for the next step's bias."""

    system: System
    newton: Newton
    ladder: PatchLadder
    approximation: Callable[[Level], Approximation]
    split: Callable[[Level, Residuals, np.ndarray], PatchRows]
    tell: Callable[[str, Level], None]
    aim: float
    amplification: float = 1.0  # the error over the defect, as splitting has shown it

    def begun(self, level: Level) -> Level:
        """Gives each price that is still off a first value, at which its control just reaches its bounds."""
        prices: dict[str, float] = {}
        for one in (one for one in self.system.smoothings if one.control):
            points = level.rows.points_on(one.excess.region)
            pull = float(evaluate(one.excess, points, self.approximation(level)).max()) or 1.0
            prices |= {one.number: min(level.state.numbers[one.number], pull)} | ({one.step: pull} if one.step else {})
        return level.on(level.rows, prices)

    def station(self, level: Level, expected: float, before: Station | None) -> tuple[Station, Linearization]:
        """Solved from this start, and refined for the bias that is `expected`, or for the one found if that is less."""
        expected, rougher = min(expected, policy.ROUGH / 3), None
        for _ in range(policy.PATH_SPLITS):
            # A junction that is slightly off is mended by a spike in the singular arc, which would pass for bias.
            goal = policy.PATH_ACCURACY * (policy.REGRET if isinstance(level.rows, ArcRows) else expected)
            level, linearization, left = self.newton.solved(level, goal)
            if not (left < policy.ROUGH and all(np.isfinite(miss).all() for miss in level.misses)):
                break
            if started := dict(self._switched_on(level, linearization)):
                level, rougher = level.on(level.rows, started), None
                continue
            solution, residuals = self.approximation(level), level.residuals()
            norms, defect = self.ladder.norms(solution, level.rows), float(np.linalg.norm(residuals.norms))
            if before and not rougher and level.rows.has_ramps and defect > policy.STUCK_DEFECT:
                break  # a false valley, which a shorter step avoids and no patch would mend
            if rougher:
                change = max(gap.relative for gap in norms.gaps(rougher[0], solution).values())
                shown = change / max(rougher[1] - defect, rougher[1] / 3)
                self.amplification = float(np.clip(shown, self.amplification / 3, self.amplification * 10))
            earlier = (_aligned(before, level.rows), before.bias) if before else None
            found = bias(norms, level.rows.points_on, solution, earlier)
            expected = min(expected, max(found.relative, self.aim))
            log.debug("defect %.1e, bias %.1e, at %s", defect, found.relative, solution.numbers)
            self.tell(f"sharpening, {len(level.rows.tiling)} patches", level)
            # A bias that hardly falls is more often the patches' own error, which only a finer solution shows.
            doubtful = not rougher and before and before.bias.steps and found.power < policy.DOUBTFUL_POWER
            if left < expected and defect < self._allowed(expected) and not (doubtful and found.relative > self.aim):
                on = [one.number for one in self.system.smoothings if is_on(one, solution.numbers)]
                tangents = {name: _tangent(level, linearization, name) for name in on}
                return Station(level, solution, tangents, found, earlier), linearization
            del linearization
            level, rougher = self._refined(level, residuals, expected), (solution, defect)
        raise Lost

    def advanced(self, station: Station, only_prices: bool) -> Station:
        """With smoothings that are less by a factor that about halves their layers, or as much as can be followed."""
        level, powers, error, power = station.level, station.bias.powers, station.bias.relative, station.bias.power
        factor, residuals = policy.SHARPER * (1 + (policy.DOUBTFUL_POWER < power < 0.5)), level.residuals()
        last = float(np.float64(policy.PROGRESS * error / self.aim) ** (1 / max(power, policy.LEAST_POWER)))
        factor = max(factor, last) if last < policy.LONGER * factor else factor
        while factor > policy.LEAST_SHARPER:
            expected = max(min(error / factor ** max(power, 0.4), policy.ROUGH / 3), self.aim)
            falling = (one for one in self.system.smoothings if one.control or not only_prices)
            on = (one.number for one in falling if is_on(one, level.state.numbers))
            shares = {name: factor ** -(1 + (powers.get(name, 1.0) < policy.LEAST_POWER)) for name in on}
            step = np.zeros(level.rows.pattern.columns[-1].stop) + sum(station.tangents.get(name, 0) for name in shares)
            start = _along(level, step * (1 - 1 / factor), shares)
            coming = residuals._replace(norms=residuals.norms * factor**0.5)  # a layer sharpens where it is
            if np.linalg.norm(coming.norms) > self._allowed(expected):
                start = self._refined(start, coming, expected)
            try:
                return self.station(start, expected, station)[0]
            except (Lost, Indefinite):
                factor **= 0.4
        raise Lost

    def measured_again(self, station: Station, level: Level) -> Station:
        """The station with a finer solution, and with its bias from a step on those same patches."""
        assert station.before
        solution, (earlier, before) = self.approximation(level), station.before
        on = [one.number for one in self.system.smoothings if is_on(one, solution.numbers)]
        rougher = level.on(level.rows, {name: earlier.numbers[name] for name in on})
        earlier = self.approximation(self.newton.solved(rougher, policy.PATH_ACCURACY * self.aim)[0])
        found = bias(self.ladder.norms(solution, level.rows), level.rows.points_on, solution, (earlier, before))
        return Station(level, solution, {}, found, (earlier, before))

    def _switched_on(self, level: Level, linearization: Linearization) -> Iterator[tuple[str, float]]:
        """For each bound that is exceeded while its penalty is off, a smoothing that takes off most of the excess."""
        for one in self.system.smoothings:
            if not one.control and (value := level.state.numbers[one.number]) >= policy.OFF:
                tangent, points = _tangent(level, linearization, one.number), level.rows.points_on(one.excess.region)
                here = evaluate(one.excess, points, self.approximation(level))
                weights = points.weight * np.maximum(here, 0)
                for gain in MAGNIFIED ** np.arange(20) if tangent.any() and weights.any() else ():
                    nearby = self.approximation(_along(level, gain * tangent, {}))
                    fall = float(weights @ (here - evaluate(one.excess, points, nearby)) / (weights @ here))
                    if abs(fall) > MAGNIFIED**-2:
                        yield from [(one.number, value * fall / gain / policy.SHARPER)] * (fall > 0)
                        break

    def _allowed(self, expected: float) -> float:
        """The defect. No step follows the last station, so the ladder can be left to refine that."""
        share = policy.PATH_RESOLUTION[self.system.domain.axes > 1] * (
            policy.LAST_STATION if expected <= self.aim else 1
        )
        return share * expected / self.amplification

    def finer(self, level: Level, widen: bool = True) -> Level:
        """On arcs. Each is smooth, and small patches would only magnify the rounding in a singular one."""
        rows, residuals, degrees = level.rows, level.residuals(), policy.DEGREES[1]
        if widen and rows.degree + degrees.step < degrees.most:
            return level.on(rows.retiled(rows.tiling, rows.degree + degrees.step, rows.balance))
        return level.on(self.split(level, residuals, 1 * residuals.marked()))

    def _refined(self, level: Level, residuals: Residuals, expected: float) -> Level:
        """Splits the worst patches, until the others leave room for what is left in those."""
        if isinstance(level.rows, ArcRows):
            return self.finer(level)
        marked = beyond(residuals.norms, self._allowed(expected) / 2) | residuals.marked(policy.FEW_MARKED)
        marked &= residuals.norms > policy.MARKED / 2 * residuals.norms.max()
        twice = residuals.singular & (residuals.norms > np.linalg.norm(residuals.norms) / 3)
        return level.on(self.split(level, residuals, marked * (1 + twice)))


def _aligned(station: Station, rows: PatchRows) -> Approximation:
    """With its controls' junctions where these rows have theirs. How far they have moved shows in the states."""
    own, functions = station.level.rows, dict(station.solution.functions)
    if isinstance(own, ArcRows) and isinstance(rows, ArcRows):
        for name in own.arcs.branches:
            patches = functions[name].patches
            functions[name] = replace(
                functions[name], patches=patches and replace(patches, tiling=own.stretched(rows.arcs))
            )
    return replace(station.solution, functions=functions)


def _tangent(level: Level, linearization: Linearization, name: str) -> np.ndarray:
    """In the level's own weighing."""
    loads = level.rows.responses(level.evaluated, {name: -level.state.numbers[name]})
    weighing = linearization.weighing
    step = linearization.factor.step(linearization.level.rows.residual(loads, weighing))
    return step * _units(level, weighing) / _units(level, level.weighing)


def _units(level: Level, weighing: Weighing) -> np.ndarray:
    return np.r_[(weighing.scales[..., None] * level.rows.used)[level.rows.used], weighing.number_sizes]


def _along(level: Level, step: np.ndarray, shares: Mapping[str, float]) -> Level:
    state = level.rows.moved(level.state, step, level.weighing)
    numbers = {name: state.numbers[name] * share for name, share in shares.items()}
    return level.at(level.rows.evaluate(state._replace(numbers={**state.numbers, **numbers})))
