"""The strategy for modes: find them afresh on each rung of patches, and refine on the residuals of all."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pinnc import policy
from pinnc.collocation.dispersion import Dispersion
from pinnc.collocation.levels import Level
from pinnc.collocation.patch_rows import PatchRows, State
from pinnc.collocation.patch_scales import first_sizes
from pinnc.collocation.pencil import Pencil
from pinnc.collocation.tiles import Residuals, by_patch, strains
from pinnc.diagnose.outcome import Outcome
from pinnc.estimate.final import report_quadrature
from pinnc.estimate.findings import Finding
from pinnc.estimate.gaps import Gap
from pinnc.estimate.patch_ladder import Rung
from pinnc.networks.approximation import Approximation
from pinnc.runtime.monitor import Monitor, OutOfTime
from pinnc.spec import Modes, Plan, System, Tiles
from pinnc.train.modes import findings
from pinnc.train.modes.rungs import Spectrum
from pinnc.train.modes.search import NoSpectrum, Search
from pinnc.train.newton import TooLarge
from pinnc.train.patches import FAR_OFF, PatchStrategy

MARK = " of mode "  # no user's name holds a space


class ModeStrategy(PatchStrategy):
    """The eigenvalues are parameters of its system. The ladder has the gaps of all modes, by marked names."""

    def __init__(
        self,
        system: System,
        modes: Modes,
        plan: Plan,
        tiles: Tiles,
        start: Approximation | None,
        monitor: Monitor,
        whole: Callable[[Sequence[Approximation]], Approximation],
    ) -> None:
        numbers = tuple(replace(one, role="param") if one.role == "unknown" else one for one in system.numbers)
        super().__init__(replace(system, numbers=numbers, linear=True), plan, tiles, start, None, monitor)
        self.modes, self.whole, self.count, self.wanted = modes, whole, len(modes.entries), len(modes.entries)
        self.spectrum: Spectrum | None = None
        self.reach = 0  # the modes that must be found, for the farthest to lie beyond any complex one
        self.sizes = np.ones(len(system.functions))
        self.solutions = [self.blank.with_numbers(dict.fromkeys(modes.entries, math.nan))] * self.count
        self.accuracy = float(np.clip(plan.settings.tol * policy.ITERATED, *policy.ITERATION_ERRORS))

    def outcomes(self) -> list[Outcome]:
        """Of each mode, with its own gaps and those of all eigenvalues."""
        outcome, found = self.run(), []
        for index, solution in enumerate(self.solutions):
            if assessment := outcome.assessment:
                named = ((name.partition(MARK), gap) for name, gap in assessment.gaps.items())
                gaps = {name: gap for (name, _, number), gap in named if number in ("", str(index))}
                further = (report_quadrature(outcome.task, solution),)
                assessment = replace(assessment, gaps=gaps, further_errors=further, compared=None)
            found.append(replace(outcome, approximation=solution, assessment=assessment, worst_equation=lambda: ""))
        return found

    def _first_level(self) -> Level:
        pencil = self._pencil(self._first_rows())
        return pencil.level(0.0, first_sizes(pencil.rows, pencil.at_zero))

    def _pencil(self, rows: PatchRows) -> Pencil:
        return Pencil(rows, self.blank.numbers, self.modes.eigenvalue)

    def _climb(self, level: Level) -> Finding | None:
        ladder, tol, refinement, first = self.ladder, self.plan.settings.tol, self._refinement(), level.sizes
        rows, self.sizes, searches = level.rows, first, 0
        while True:
            dispersion = Dispersion(self._pencil(rows), first)
            if isinstance(spectrum := self._found(dispersion), Finding):
                return spectrum
            self.sizes = self._sizes(spectrum, first)
            along, is_continuous = dispersion.unresolved(spectrum.top), dispersion.limit < spectrum.top
            if along.any() or is_continuous or not spectrum.is_above_its_shift:
                self._show(spectrum, f"searching for modes, {len(rows.tiling)} patches", ())
                if (searches := searches + 1) > policy.MOST_SEARCHES / (1 + 3 * is_continuous):
                    below = int(
                        (spectrum.values + policy.LINEAR * spectrum.distances < (limit := dispersion.limit)).sum()
                    )
                    return findings.continuous(limit, below) if limit < math.inf else findings.UNRESOLVED
                rows, refinement = self._halved(rows, along), self._refinement()
                self.spectrum = self.assessment = None
                ladder.rungs.clear()
                continue
            level, residuals = self._add(spectrum)
            last = ladder.rungs[-1]
            if not min(rung.defect for rung in ladder.rungs) < 1 and len(ladder.rungs) > 2:
                return FAR_OFF
            if spectrum.before and (finding := findings.complex_eigenvalue(spectrum)):
                return finding
            if refinement.widened and last.change < max(policy.LINEAR, tol):
                assessment = ladder.assessed(level)
                # A null mode would leave residuals of about the defect, however the patches change its amplification.
                self.assessment = assessment = replace(
                    assessment, isolated=last.bound < policy.LINEAR or assessment.isolated
                )
                # A multiple eigenvalue that reaches the last guard may have further copies.
                complete = spectrum.judged < len(spectrum.values) or len(spectrum.values) <= self.wanted
                self.done = complete and assessment.confirmed and assessment.isolated and assessment.estimate < tol
                self.monitor.estimate = assessment.estimate if assessment.confirmed else None
            if self.done:
                return None
            if ladder.is_singular or not (last.mode.resolved or self.balance > 1):
                return findings.UNDETERMINED
            if ladder.has_stalled or (ladder.is_at_rounding and self.assessment):
                return None
            if not last.mode.resolved:
                self.balance = max(self.balance / policy.LIGHTER, 1.0)
            self.wanted, step = min(spectrum.judged, self.count + policy.MOST_COPIES), refinement.step(rows, residuals)
            try:
                rows = self._stepped(level, residuals, step)
            except (OutOfTime, TooLarge):  # a smaller step may still fit
                rows = self._stepped(level, residuals, step._replace(times=1 * residuals.marked(policy.FEW_MARKED)))
            refinement.taken(level.rows, residuals, rows)

    def _found(self, dispersion: Dispersion) -> Spectrum | Finding:
        """The first shift stays from rung to rung, so that their amplifications compare."""
        if not all(np.isfinite(np.square(pair)).all() for own in dispersion.pencil.slopes for pair in own):
            return findings.OVERFLOW
        if dispersion.limit == -math.inf:
            return findings.UNBOUNDED
        search, before = Search(self.newton, self.rng, self.accuracy, dispersion.pencil, self.sizes), self.spectrum
        shift, is_near = before.found.shifts[0] if before else dispersion.floor, bool(before)
        while True:
            try:
                found = search.lowest(shift, is_near, max(self.wanted, self.reach))
            except NoSpectrum:
                return findings.NO_SPECTRUM
            if len(found.eigenvalues) < self.count:
                return findings.too_few(len(found.eigenvalues))
            spectrum = Spectrum(
                dispersion.pencil, self.modes, found, max(search.weakest), self.plan.settings.tol, before
            )
            if found.reaches(swinging := dispersion.swinging(spectrum.top, self.tiles.swirls)):
                return spectrum
            if self.reach >= self.count + policy.MOST_COPIES:
                self._show(spectrum, f"searching for modes, {len(spectrum.pencil.rows.tiling)} patches", ())
                return findings.swinging(swinging)
            shift, is_near, self.reach = found.shifts[0], True, max(self.wanted, self.reach) + policy.MOST_COPIES // 3

    def _halved(self, rows: PatchRows, along: np.ndarray) -> PatchRows:
        tiling = rows.tiling.split(along)[0]
        tiling = tiling.only(self.pieces.filled(tiling))
        self.newton.afford(rows, len(tiling) / len(rows.tiling))
        return rows.retiled(tiling, rows.degree, self.balance)

    def _sizes(self, spectrum: Spectrum, first: np.ndarray) -> np.ndarray:
        """Of each function, over all modes. One that vanishes in them keeps a size from its equations."""
        pencil, found = spectrum.pencil, np.empty(len(first))
        squares = (abs(pencil.values(spectrum.weights[: self.count])) ** 2).mean(axis=0)
        found[pencil.parts] = np.sqrt(np.vecdot(squares, pencil.rows.interior.measures[pencil.parts[0]]))
        return np.maximum(found, policy.LEAST_MODE_SIZE * first * (found / first).max())

    def _solutions(self, pencil: Pencil, weights: np.ndarray, eigenvalues: np.ndarray) -> Iterator[Approximation]:
        rows, entries = pencil.rows, dict(zip(self.modes.entries, eigenvalues.tolist(), strict=False))
        for own, eigenvalue in zip(pencil.real(weights), entries.values(), strict=False):
            functions = {
                name: replace(self.blank.functions[name], patches=rows.patchwork(State(own, {}), i)).rescaled(0.0, size)
                for i, (name, size) in enumerate(zip(self.system.functions, self.sizes.tolist(), strict=True))
            }
            yield Approximation(functions, {**self.blank.numbers, **entries, self.modes.eigenvalue: eigenvalue})

    def _show(self, spectrum: Spectrum, stage: str, scaled: Sequence[np.ndarray]) -> None:
        """What cannot be told from zero is given its bound, so that a root of it has a value and a doubt."""
        rows = spectrum.pencil.rows
        values = np.where(spectrum.vanishes, abs(spectrum.values) + spectrum.errors, spectrum.values)
        self.solutions = list(self._solutions(spectrum.pencil, spectrum.weights, values))
        losses = {
            one.term.label: float(own @ own)
            for bundle, columns in zip(rows.bundles, scaled, strict=False)
            for one, own in zip(bundle.equations, columns.T, strict=True)
            if one.term and bundle.kind != "total"
        }
        self.monitor.tell(stage, losses, self.solutions[0], self.whole(self.solutions))

    def _add(self, spectrum: Spectrum) -> tuple[Level, Residuals]:
        """Makes it a rung. The level is at a sum of the modes, which has the finest detail of each."""
        pencil, rows, shifts = spectrum.pencil, spectrum.pencil.rows, spectrum.found.shifts
        residuals = by_patch(rows, scaled := pencil.scaled(shifts, spectrum.sources, spectrum.weights, self.sizes))
        self._show(spectrum, f"refining, {len(rows.tiling)} patches of {rows.shape[2]} units", scaled)
        left = max(spectrum.left, strains(rows, residuals).max())
        rung = Rung(self.solutions[0], float(np.linalg.norm(residuals.norms)), left, spectrum.weakest)
        if before := spectrum.before:
            gaps = self._gaps(spectrum, before)
            functions = (gap for name, gap in gaps.items() if name.partition(MARK)[0] in self.system.outputs)
            rung, before.before = replace(rung, gaps=gaps, change=max(gap.relative for gap in functions)), None
        self.ladder.rungs.append(rung)
        self.spectrum, summed = spectrum, np.tensordot(self.rng.uniform(0.5, 1, spectrum.judged), spectrum.weights, 1)
        return pencil.level(shifts[0], self.sizes, summed), residuals

    def _gaps(self, spectrum: Spectrum, before: Spectrum) -> Mapping[str, Gap]:
        """A function's error is measured beside the size of the modes, since it may be constant or 0 in one of them."""
        ladder, gaps = self.ladder, {name: spectrum.gap(index) for index, name in enumerate(self.modes.entries)}
        typical = {name: gap.typical for name, gap in gaps.items()} | {self.modes.eigenvalue: spectrum.typical}
        ladder.task = replace(ladder.task, rng=np.random.default_rng(self.plan.settings.seed), number_sizes=typical)
        ladder.task = ladder.task.sized_for(self.solutions[0])
        norms = ladder.norms(self.solutions[0], spectrum.pencil.rows)
        signs = np.where(before.values[: self.count] < spectrum.values[: self.count], -1, 1)
        values = spectrum.values[: self.count] + signs * [gap.error for gap in gaps.values()]
        values = np.where(spectrum.vanishes[: self.count], 0.0, values)
        earlier = self._solutions(before.pencil, spectrum.earlier(), values)
        for index, pair in enumerate(zip(earlier, self.solutions, strict=True)):
            for name, gap in norms.gaps(*pair).items():
                if name in self.system.outputs:
                    gap = replace(gap, size=max(gap.size, gap.typical))
                elif name in self.modes.shared and gap.negligible:
                    gap = replace(gap, negligible=1.0)
                gaps[f"{name}{MARK}{index}"] = gap
        return gaps
