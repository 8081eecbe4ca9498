"""The strategy on patches: continue from rest on narrow networks, then split and widen until the gaps are small."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from pinnc import policy
from pinnc.collocation.arcs import ArcRows
from pinnc.collocation.csa import rate_and_blend
from pinnc.collocation.decades import noise_profile, toward_data
from pinnc.collocation.levels import Level, Linearization
from pinnc.collocation.patch_rows import PatchRows, State
from pinnc.collocation.patch_scales import first_sizes, rest_levels
from pinnc.collocation.projections import projection_steps, with_price_sizes
from pinnc.collocation.task import Task
from pinnc.collocation.tiles import Residuals, finest, graded, refined, strains, thin_axes
from pinnc.diagnose.evidence import UNTESTED
from pinnc.diagnose.outcome import Outcome
from pinnc.estimate.assessment import Assessment
from pinnc.estimate.findings import Finding, attempted, named, near
from pinnc.estimate.patch_ladder import PatchLadder
from pinnc.estimate.patch_modes import is_saddle
from pinnc.estimate.stability import may_branch, stability, trivial_members, unstable
from pinnc.geometry.elimination import TooIntricate
from pinnc.geometry.pieces import Pieces
from pinnc.geometry.tiling import Tiling, grid
from pinnc.linear.cholesky import Indefinite
from pinnc.networks.approximation import Approximation, Fitted
from pinnc.networks.architectures import initial_weights
from pinnc.networks.evaluation import boxes_of, evaluate
from pinnc.networks.patches import width
from pinnc.runtime.monitor import Monitor, OutOfTime
from pinnc.spec import Plan, System, Tiles
from pinnc.train.continuation import Continuation, Stuck
from pinnc.train.control.path import Lost, Path
from pinnc.train.control.sharpening import Sharpening
from pinnc.train.control.start import descended, resumed_smoothings
from pinnc.train.design import best_design
from pinnc.train.newton import Newton, TooLarge
from pinnc.train.refinement import Refinement, Step

SADDLE = Finding(
    "saddle",
    "this is a saddle of the cost, not a minimum",
    "if the cost has no lower bound, add a bound or a term that grows; if it has one, give another `guess`",
)
NULL_MODE = Finding(
    "null mode",
    "no single solution can be confirmed: the functions can change, and all still holds to rounding",
    "look for a missing condition or a resonance; without `network = patches` the message says more",
)
FAR_OFF = Finding("stuck", "training failed: finer patches leave the equations far from holding", "give a `guess`")
SINGULAR = Finding(
    "singular",
    "an integral cannot be confirmed, as the solution is singular within a billionth of the domain",
    "see that the integral is finite; if so, substitute for the coordinate there",
)
BROKE_DOWN = Finding("broke down", "training failed: the equations have no finite value or factor", "give a `guess`")


def blank_functions(plan: Plan, rng: np.random.Generator) -> dict[str, Fitted]:
    networks = {name: replace(network, pieces=()) for name, network in plan.networks.items()}
    return {name: Fitted(network, initial_weights(network, rng)) for name, network in networks.items()}


def _under_guesses(system: System) -> System:
    """With the unknowns and multipliers held, and without the equations that would choose them."""
    numbers = tuple(
        replace(one, role="param") if one.role in ("unknown", "multiplier") else one for one in system.numbers
    )
    residuals = tuple(term for term in system.residuals if term.region is not None or system.observations)
    return replace(system, numbers=numbers, residuals=residuals, projections=())


def _junctions(level: Level) -> dict[str, float]:
    return level.rows.arcs.numbers if isinstance(level.rows, ArcRows) else {}


class PatchStrategy:
    def __init__(
        self,
        system: System,
        plan: Plan,
        tiles: Tiles,
        start: Approximation | None,
        resumed: Approximation | None,
        monitor: Monitor,
    ) -> None:
        self.system, self.plan, self.tiles, self.start, self.monitor = system, plan, tiles, start, monitor
        settings, rng = plan.settings, np.random.default_rng(plan.settings.seed)
        self.pieces, self.degrees = Pieces(system.domain, system.bodies), policy.DEGREES[system.domain.axes]
        self.newton = Newton(monitor, rate_and_blend(settings.weights, every_step=False))
        blank = blank_functions(plan, rng)
        unknowns = [number for number in system.numbers if number.is_trained]
        earlier = {one.name: start.numbers[one.name] for one in unknowns if start and one.name in start.numbers}
        self.blank = Approximation(blank, {number.name: number.value for number in system.numbers} | earlier)
        self.blank = self.blank.with_numbers(
            {name: policy.OFF for one in system.smoothings for name in (one.number, one.step) if name}
        )
        sizes = {one.name: max(abs(self.blank.numbers[one.name]), one.least_size) or 1.0 for one in unknowns}
        self.ladder = PatchLadder(Task(system, settings, plan.stages[-1], rng, sizes))
        self.level: Level | None = None
        self.assessment: Assessment | None = None
        self.done, self.balance, self.rng, self.resumed = False, policy.BALANCE, rng, resumed
        if system.laws and system.domain.axes == 1:  # a law has weak modes, and a line has no corner to leak at
            self.balance /= policy.LIGHTER
        aim = policy.AIMED_BIAS * max(settings.tol, policy.NOISY_DEFECT)
        path = Path(system, self.newton, self.ladder, self._approximation, self._split, self._tell, aim)
        self.sharpening = Sharpening(path, tiles) if system.smoothings else None

    def run(self) -> Outcome:
        finding, exhausted = None, False
        try:
            level = self._first_level()
            finding = self._climb(self.sharpening.begun(level) if self.sharpening else level)
        except Lost:
            finding = Finding("stuck", f"training failed from the start{self._worst_equation()}", "give a `guess`")
        except OutOfTime:
            exhausted = True
        except TooLarge as fault:
            finding, exhausted = fault.finding, True
        except Stuck as stuck:
            self.level, where = stuck.level, f"at {100 * stuck.load:.3g}% of the way from rest"
            hint = "give a `guess`; or weaken the load, in case the problem is past a fold"
            finding = Finding("stuck", f"training failed {where}{self._worst_equation()}", hint)
        except (Indefinite, TooIntricate, np.linalg.LinAlgError):
            finding = BROKE_DOWN
        kept = self._approximation(self.level) if self.level else self.blank
        task = self.ladder.task.sized_for(kept)
        hopeless = bool(finding and self.done)
        finding = (self.sharpening and not self.done and self.sharpening.finding()) or finding
        return Outcome(
            task,
            kept,
            self.assessment,
            self.done,
            hopeless,
            lambda: finding,
            self._worst_equation,
            self.plan.unseen,
            exhausted=exhausted,
            final=self.plan.settings.network.name == "patches"
            or bool(self.system.smoothings)
            or self._is_beyond_one_network,
            switches=self.level.rows.arcs.switches if self.level and isinstance(self.level.rows, ArcRows) else {},
        )

    @property
    def _is_beyond_one_network(self) -> bool:
        """Where patches have got near a solution on facets, one network has no better chance."""
        return self.system.domain.has_facets() and any(rung.change < policy.ROUGH for rung in self.ladder.rungs)

    def _first_level(self) -> Level:
        """After a descent on the cost, where a solve with smoothings left off, or else by continuation from rest."""
        system, rows = self.system, self._first_rows()
        found = None
        if system.primal and not system.linear:
            tiling = graded(self.pieces, grid(*map(np.array, self.tiles.edges)), self.plan.stages[-1].foci)
            found = descended(system, self.tiles, tiling, self.blank, self.start, self.monitor, self.rng)
        if found:
            self.start, self.blank = found, self.blank.with_numbers(found.numbers)
            rows = self._rows(next(f.patches.tiling for f in found.functions.values() if f.patches), rows.degree)
            return self._scaled_start(rows)
        if self.resumed and (numbers := resumed_smoothings(system, self.resumed)):
            self.blank = self.blank.with_numbers(numbers)
            return self._scaled_start(rows)
        # The size of a lone function scales all rows alike, so no solve need find it. In a solid one pays for its cSA.
        is_lone = system.linear and rows.shape[1] == 1 and not (rows.varied or system.observations)
        if is_lone and not (system.smoothings or rows.is_solid):
            return self._at_rest(rows)
        optimizes = system.projects_numbers or (system.curvature and any(n.role == "unknown" for n in rows.unknowns))
        with contextlib.suppress(Stuck):
            if not self.start and noise_profile(rows).min() < 1:  # at rest, the small data would be missed by decades
                for nearer in toward_data(system, self._start_at(_under_guesses(system), rows)):
                    self._start_at(nearer, rows, policy.FIRST_DATA_WEIGHT)
            elif optimizes and not (self.start or system.linear):
                # At rest the cost's slope in a number means nothing, and a step would throw its guess away.
                held = self._start_at(_under_guesses(system), rows)
                if system.bounds_all_numbers and not system.smoothings:
                    self.start = best_design(self.ladder.task, held, partial(self._held_at, rows))
                    self.blank = self.blank.with_numbers(self.start.numbers)
        first = self._scaled_start(rows)
        return first if self.start and system.projects_numbers else self._followed(first)  # no path crosses a kink

    def _held_at(self, like: PatchRows, numbers: Mapping[str, float]) -> Approximation:
        self.blank = self.blank.with_numbers(numbers)
        return self._start_at(_under_guesses(self.system), like)

    def _scaled_start(self, rows: PatchRows) -> Level:
        """At rest, with steps for the projections that suit it."""
        if not self.system.projections:
            return self._at_rest(rows)
        start = self._approximation(self._at_rest(rows))
        task = with_price_sizes(self.ladder.task, start)
        self.blank = self.blank.with_numbers(projection_steps(task, start))
        return replace(self._at_rest(rows), number_sizes=task.number_sizes)

    def _followed(self, first: Level) -> Level:
        def at_rest(rows: PatchRows) -> Level:
            return replace(self._at_rest(rows), objective_weight=first.objective_weight)

        return Continuation(self.newton, at_rest, self._split, self._tell).followed(first)

    def _start_at(self, system: System, like: PatchRows, weight: float = 0.0) -> Approximation:
        """Moves the start to the solution of a simpler system."""
        first = replace(self._at_rest(self._rows(like.tiling, like.degree, system)), objective_weight=weight)
        self.start = self._approximation(self.newton.solved(self._followed(first), policy.LINEAR)[0])
        self.blank = self.blank.with_numbers(self.start.numbers)
        return self.start

    def _first_rows(self) -> PatchRows:
        """An earlier solution's patches are a little coarsened, so that a chain of solves does not only grow."""
        axes, functions = (
            self.system.domain.axes,
            self.start.functions.values() if self.start and not self.start.window_tolerance else (),
        )
        earlier = next((fitted.patches for fitted in functions if fitted.patches), None)
        boxes = boxes_of(self.start, self.system.domain) if self.start and earlier else None
        # The corners get their last grading on the second rung, so that the first gap is a cheap one.
        foci = (*self.plan.stages[-1].foci, *(replace(one, width=4 * one.width) for one in self.tiles.foci))
        tiling = graded(self.pieces, grid(*map(np.array, self.tiles.edges)), foci, boxes)
        reads = (read for term in self.system.residuals for read in term.reads)
        order = max((len(along) for read in reads for along, _ in read.derivative), default=0)
        least = self.plan.settings.network.arguments.get("width") or 0
        degree = (self._least_degree if self.system.linear else self.degrees.first) + 2 * max(order - 2, 0)
        degree += self.degrees.step * (axes == 2 and bool(self.system.smoothings))  # or the smooth parts would be split
        while width(axes, degree) < least or (
            earlier and width(axes, degree + self.degrees.step) < earlier.weights.shape[1]
        ):
            degree += 1
        return self._rows(tiling, degree)

    @property
    def _least_degree(self) -> int:
        digits = -math.log10(max(self.plan.settings.tol, policy.NOISY_DEFECT))
        first, step, a_digit, most = self.degrees
        return int(np.clip(first + step * round(a_digit * (digits - 2) / step), first, most - 2 * step))

    def _rows(self, tiling: Tiling, degree: int, system: System | None = None) -> PatchRows:
        return PatchRows(
            system or self.system, self.pieces, tiling, degree, self.blank.numbers, self.tiles.interfaces, self.balance
        )

    def _at_rest(self, rows: PatchRows) -> Level:
        """At the earlier solution or the guess, for each function that has one, and else at a constant."""
        system, points, values = self.system, rows.interior.rule.points, np.zeros(rows.interior.lives.shape)
        if not system.linear:  # a coefficient may vanish at zero, or have no value there
            values += rest_levels(rows, rows.evaluate(State(np.zeros(rows.shape), self.blank.numbers)))[:, None]
        for own, name in zip(values, system.functions, strict=True):
            if self.start and name in self.start.functions:
                old = self.start.ordered(system.numbers).with_numbers(self.start.numbers)
                own[:] = evaluate(system.outputs[name].term, points, old)
            elif name in system.guesses:
                own[:] = np.nan_to_num(evaluate(system.guesses[name], points, self.blank), posinf=0.0, neginf=0.0)
        rest = rows.evaluate(State(rows.fitted(values) if values.any() else np.zeros(rows.shape), self.blank.numbers))
        return Level(rows, rest, first_sizes(rows, rest), policy.FIRST_DATA_WEIGHT).at(rest)

    def _split(self, level: Level, residuals: Residuals, times: np.ndarray, widening: int = 0) -> PatchRows:
        return self._stepped(level, residuals, Step(times, widening))

    def _stepped(self, level: Level, residuals: Residuals, step: Step) -> PatchRows:
        rows, degree = level.rows, level.rows.degree + step.widening
        along = thin_axes(rows, level.state.weights, level.weighing.scales, residuals)
        tiling = refined(self.pieces, rows.tiling, along, step.times, residuals.centres)
        tiling = graded(self.pieces, tiling, self.tiles.foci if self.ladder.rungs else ())
        degrees = step.degrees(rows, tiling)
        wider = np.mean([width(self.system.domain.axes, own) for own in degrees.tolist()]) / rows.widths.mean()
        self.newton.afford(rows, len(tiling) / len(rows.tiling), float(wider))
        return rows.retiled(tiling, degree, self.balance, degrees)

    def _refinement(self) -> Refinement:
        return Refinement(self.ladder, self.degrees, self._least_degree, bool(self.tiles.foci), bool(self.sharpening))

    def _climb(self, level: Level) -> Finding | None:
        ladder, tol, refinement, goal = self.ladder, self.plan.settings.tol, self._refinement(), policy.LINEAR
        junctions: dict[str, float] = {}
        while True:
            self.level, linearization, left = self.newton.solved(level, goal)
            level, residuals = self.level, self.level.residuals()
            if not math.isfinite(defect := float(np.linalg.norm(residuals.norms))):
                return BROKE_DOWN
            strain = strains(level.rows, residuals)
            moved = max(
                (abs(value - junctions.get(name, value)) for name, value in _junctions(level).items()), default=0
            )
            ladder.add(self._approximation(level), defect, max(left, strain.max(), moved), linearization)
            junctions = _junctions(level)
            if self.sharpening and self.sharpening.station and len(ladder.rungs) == 1:
                ladder.follows(self.sharpening.station.bias.steps)
            if min(rung.defect for rung in ladder.rungs) > 1 and len(ladder.rungs) > 2:
                return FAR_OFF
            # Rungs would agree on an integral, whatever lies in a patch that none can split.
            if self.system.integrals and (level.rows.tiling.half[residuals.marked()] <= finest(self.pieces)).any():
                self.assessment = self.monitor.estimate = None
                return SINGULAR
            stale = False
            # What is plainly far off is not worth the further tests.
            if refinement.widened and ladder.rungs[-1].change < max(policy.LINEAR, tol):
                assessment = ladder.assessed(level)
                if self.sharpening:
                    assessment, stale = self.sharpening.assessed(assessment, level)
                self.assessment = assessment
                self.done = assessment.confirmed and assessment.isolated and assessment.estimate < tol
            if self.assessment and self.assessment.confirmed:
                self.monitor.estimate = self.assessment.estimate
            self._tell(f"refining, {len(level.rows.tiling)} patches of {level.rows.shape[2]} units", level)
            if self.done:
                return attempted(partial(self._second_order, linearization), UNTESTED)
            mode = ladder.rungs[-1].mode
            if ladder.is_singular or not (mode.resolved or self.balance > 1):
                return NULL_MODE
            in_vain = ladder.is_at_rounding or (self.sharpening and not stale and self.sharpening.finding())
            if ladder.has_stalled or (in_vain and self.assessment):
                return None
            if not mode.resolved:  # lighter balance rows leave more digits for the weakest mode
                self.balance = max(self.balance / policy.LIGHTER, 1.0)
            # Where noisy data cause the defect themselves, patches would split around every measurement.
            unpulled = min(max(defect * linearization.unpulled(level), policy.HARMLESS_PULL), defect)
            del linearization
            if self.sharpening and stale:
                level, refinement = self.sharpening.resumed(level), self._refinement()
                ladder.rungs.clear()
                continue
            step = refinement.step(level.rows, residuals)
            step = step._replace(times=np.maximum(step.times, strain > tol / policy.JUDGING))
            try:
                rows = self._stepped(level, residuals, step)
            except (OutOfTime, TooLarge):  # a smaller step may still fit
                rows = self._stepped(level, residuals, step._replace(times=1 * residuals.marked(policy.FEW_MARKED)))
            refinement.taken(level.rows, residuals, rows)
            goal = max(min(ladder.expected / 100, 1e-3), tol / 30)
            # The pull of data on the equations goes with its square, and should stay below their own defect.
            pull = min(level.objective_weight / 2, max(math.sqrt(unpulled), policy.LEAST_DATA_WEIGHT))
            level = level.on(rows, projection_steps(ladder.task, ladder.rungs[-1].approximation))
            level = replace(level, objective_weight=pull, number_sizes=ladder.task.number_sizes)

    def _second_order(self, linearization: Linearization) -> Finding | None:
        """Whether the solution is a saddle of its cost, or constant and unstable."""
        task, last = self.ladder.task, self.ladder.rungs[-1]
        if isinstance(linearization.level.rows, ArcRows):
            return SADDLE if self.sharpening and self.sharpening.at_saddle else None
        if self.system.curvature and is_saddle(linearization, task, last.approximation, task.rng):
            return SADDLE
        for own, names in trivial_members(task, last.approximation, last.gaps) if may_branch(task) else ():
            if stability(own, last.approximation).stable is False:
                return unstable(own, names)
        return None

    def _approximation(self, level: Level) -> Approximation:
        rows, functions = level.rows, {}
        means = np.vecdot(rows.values(level.state.weights), rows.interior.measures)
        for index, (name, scale) in enumerate(zip(self.system.functions, level.sizes, strict=True)):
            fitted = replace(self.blank.functions[name], patches=rows.patchwork(level.state, index))
            functions[name] = fitted.rescaled(float(means[index]), float(scale))
        return Approximation(functions, level.state.numbers).ordered(self.system.numbers)

    def _stated(self, level: Level) -> list[tuple]:
        """Each stated equation, with its points and its scaled residuals."""
        pairs = zip(level.rows.bundles, level.scaled(), strict=True)
        stated = ((bundle, scaled) for bundle, scaled in pairs if bundle.kind in ("interior", "condition"))
        return [
            (one.term, bundle.rule.points.at, own)
            for bundle, scaled in stated
            for one, own in zip(bundle.equations, scaled.T, strict=True)
        ]

    def _tell(self, stage: str, level: Level) -> None:
        self.level, shown = level, self._approximation(level)
        self.monitor.tell(stage, {term.label: float(own @ own) for term, _, own in self._stated(level)}, shown, shown)

    def _worst_equation(self) -> str:
        if self.level is None:
            return ""
        term, at, own = max(self._stated(self.level), key=lambda found: np.linalg.norm(found[2]))
        return f"; {named(term)} holds worst{near(self.system, term, at[np.argmax(np.abs(own))])}"
