"""Lowers the smoothings until their bias is small, and does without a price as soon as the arcs of its control show."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.arcs import ArcRows, Arcs
from pinnc.collocation.levels import Level
from pinnc.collocation.sides import Side
from pinnc.estimate.assessment import Assessment
from pinnc.estimate.bias import bias, is_on
from pinnc.estimate.findings import Finding
from pinnc.estimate.patch_modes import is_saddle
from pinnc.linear.cholesky import Indefinite
from pinnc.spec import Tiles
from pinnc.train.control import junctions
from pinnc.train.control.junctions import Run
from pinnc.train.control.path import Lost, Path, Station

log = logging.getLogger(__name__)


@dataclass
class Sharpening:
    """`station` is the last that was reached. Its bias holds for any finer solution that is close to it."""

    path: Path
    tiles: Tiles
    station: Station | None = None
    at_saddle: bool = False  # no such test follows a junction, so it is made while the controls still have a price
    ended: bool = False  # whether the path can be followed no further

    def begun(self, level: Level) -> Level:
        station, linearization = self.path.station(self.path.begun(level), 1.0, None)
        if self.path.system.curvature and any(one.branches for one in self.path.system.smoothings):
            self.at_saddle = is_saddle(
                linearization, self.path.ladder.task, station.solution, self.path.ladder.task.rng
            )
        del linearization
        return self._followed(station)

    def resumed(self, level: Level) -> Level:
        """From a finer solution, which has shown that the smoothings must fall further."""
        assert self.station
        if not self.station.bias.known:
            self.station = self.path.station(level, 1.0, None)[0]
        return self._followed(self.station)

    def _followed(self, station: Station) -> Level:
        self.station = self._sharpened(station)
        self.ended = not self.station.bias.relative < self.path.aim
        return self.station.level

    def assessed(self, assessment: Assessment, level: Level) -> tuple[Assessment, bool]:
        """With the bias; and whether the path must be resumed before that counts."""
        assert self.station
        path, solution = self.path, self.path.approximation(level)
        norms = path.ladder.norms(solution, level.rows)
        alone = bias(norms, level.rows.points_on, solution, None)
        on = {one.number for one in path.system.smoothings if is_on(one, solution.numbers)}
        if not on or alone.powers.keys() - on:  # a bound whose penalty is off may now be exceeded
            self.station = replace(self.station, bias=alone)
        elif self.station.before and assessment.estimate < path.ladder.task.settings.tol:
            moved = max(gap.relative for gap in norms.gaps(self.station.solution, solution).values())
            if moved > max(self.station.bias.relative, path.aim) * policy.MOST_DRIFT:
                self.station = path.measured_again(self.station, level)
        found = self.station.bias
        found = replace(found, known=found.known and self._regret(level) < self._allowed)
        return found.added_to(assessment), not (self.ended or self.station.bias.relative < path.aim)

    def finding(self) -> Finding | None:
        return self.station.bias.finding(self.path.system) if self.station else None

    def _sharpened(self, station: Station) -> Station:
        """The first station whose bias is under the aim, or else the last that can be reached."""
        path, before, vain = self.path, dict[str, list[Run]](), 0
        switched = [one for one in path.system.smoothings if one.branches and is_on(one, station.solution.numbers)]
        for count in range(policy.MOST_STATIONS):
            tiling = station.level.rows.tiling
            now = {one.control: junctions.runs(path.system, one, station.solution, tiling) for one in switched}
            for arcs in self._candidates(station, now, before) if before else ():
                if sharp := self._on_arcs(station.level, arcs):
                    return sharp
            on = any(is_on(one, station.solution.numbers) for one in path.system.smoothings)
            found = station.bias
            small = all(gap.relative < path.aim for name, gap in found.errors.items() if name not in found.lasting)
            vain = vain + 1 if found.unkept(path.system) or (small and found.lasting) else 0
            if (found.relative < path.aim and not vain) or not on or vain > policy.STALLED_RUNGS // 2:
                break
            try:
                self.station, before = station, now
                # Arcs are found more easily while the pointwise bounds are still soft.
                station = path.advanced(station, only_prices=bool(switched) and count < policy.SOFT_STATIONS)
            except Lost:
                break
        return station

    def _candidates(self, station: Station, now: dict[str, list[Run]], before: dict[str, list[Run]]) -> list[Arcs]:
        assert station.before
        system, numbers, earlier = self.path.system, station.solution.numbers, station.before[0].numbers
        switched, found = [one for one in system.smoothings if one.control in now], list[Arcs]()
        fall = min(earlier[one.number] / numbers[one.number] for one in switched)
        touching = junctions.contacts(system, station.solution, station.level.rows.tiling)
        for crossing in (False, True):
            own = [junctions.without_ramps(s, now[s.control], before[s.control], fall, crossing) for s in switched]
            if all(runs for runs, _ in own):
                runs, reach = dict(zip(now, (runs for runs, _ in own), strict=True)), max(ramp for _, ramp in own) / 2
                placed = touching
                for one in switched:
                    placed = junctions.before_arcs(placed, one, runs[one.control])
                arcs = junctions.arranged(runs, placed, self.tiles.marks, reach)
                found += [arcs] * (len(arcs.free) <= policy.MOST_JUNCTIONS and arcs not in found)
        return found

    def _on_arcs(self, level: Level, arcs: Arcs) -> Station | None:
        """The solution with no price at all, if it meets the sharp conditions at every point."""
        log.debug("trying %s", arcs)
        system, rows = self.path.system, level.rows
        prices = {one.number: 0.0 for one in system.smoothings if one.control in arcs.branches}
        numbers = {**level.state.numbers, **prices, **arcs.numbers}
        tiling = junctions.fitting(self.tiles.edges[0], arcs)
        on = ArcRows(system, rows.pieces, tiling, rows.degree, numbers, rows.interfaces, arcs)
        smooth = [index for index, name in enumerate(system.functions) if name not in arcs.branches]
        while len(on.tiling) < len(rows.tiling) and (coarse := _misfits(level, on)[:, smooth] > policy.REFIT).any():
            on = on.retiled(on.tiling.split(np.max(coarse, axis=1, keepdims=True))[0], on.degree, on.balance)
        try:
            if not (solved := self._without_regret(level.on(on, numbers))):
                return None
            sharp = self._sharpened(self.path.station(solved, 1.0, None)[0])
            solved = self._without_regret(sharp.level) if sharp.bias.relative < self.path.aim else None
        except (Lost, Indefinite, np.linalg.LinAlgError) as fault:
            log.debug("these arcs fail: %r", fault)
            return None
        return replace(sharp, level=solved, tangents={}) if solved else None

    def _without_regret(self, level: Level) -> Level | None:
        """Solved, and refined for as long as that lowers the regret. Wrong arcs leave one that stays."""
        before = np.inf
        for _ in range(policy.PATH_SPLITS):
            level, _, left = self.path.newton.solved(level, self._allowed / 10)
            regret = self._regret(level) if left < policy.NEAR and np.isfinite(level.misses[-1]).all() else np.inf
            log.debug("%d patches: regret %.1e", len(level.rows.tiling), regret)
            stays = policy.CONTRACTION * before < regret < before / policy.CONTRACTION
            if regret < self._rounding or (regret < self._allowed and before < np.inf and not stays):
                return level
            if not regret < policy.CONTRACTION * before:
                return None
            # Wider networks could mimic a junction that is still misplaced.
            level, before = self.path.finer(level, widen=regret < policy.ACCURATE), regret
        return None

    @property
    def _allowed(self) -> float:
        return max(policy.REGRET, self._rounding)

    @property
    def _rounding(self) -> float:
        """A regret that may stay. A stiff penalty magnifies rounding, and leaves a bias in any case."""
        penalized = any(not one.control for one in self.path.system.smoothings)
        return max(policy.REGRET, self.path.aim / 10) if penalized else policy.LASTING_REGRET

    def _regret(self, level: Level) -> float:
        """By which other arcs would do better. Each arc's own branch says nothing of that."""
        if not isinstance(rows := level.rows, ArcRows):
            return 0.0
        return junctions.regret(self.path.system, self.path.approximation(level), rows.tiling, list(rows.arcs.branches))


def _misfits(level: Level, rows: ArcRows) -> np.ndarray:
    """By which other patches would miss each function, as a share of its size: (patches, functions)."""
    at, carried = level.rows.interior.side.at, level.rows.carried(level.state.weights, rows)
    owners, found = rows.tiling.owners(at), np.zeros(rows.shape[:2])
    values = Side.of(rows.local, at, owners).read(carried.view(complex))
    np.maximum.at(found, owners, np.abs(values - level.rows.values(level.state.weights)).T / level.sizes)
    return found
