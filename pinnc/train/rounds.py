"""Training in rounds: within one the points and weights are fixed, and between two they and the scales may change."""

import math
from dataclasses import dataclass, field, replace

from pinnc import policy
from pinnc.collocation.csa import rate_and_blend
from pinnc.collocation.penalties import has_stated_weights, is_minimized
from pinnc.collocation.points import Peaks, draw, draw_refined, emphasized, with_fresh_conditions, with_worst
from pinnc.collocation.rows import Block, Rows
from pinnc.collocation.scales import rescaled
from pinnc.collocation.task import Task
from pinnc.collocation.two_scale import continued
from pinnc.networks.approximation import Approximation, Fitted
from pinnc.networks.architectures import widened
from pinnc.runtime.monitor import Monitor
from pinnc.spec import Stage
from pinnc.train.optimizers import Optimizer

TURNS = 32


@dataclass
class Training:
    """The state between rounds. `defects` are those of this stage's rounds, on points not yet trained on."""

    task: Task
    approximation: Approximation
    monitor: Monitor
    blocks: list[Block] = field(default_factory=list)
    defects: list[float] = field(default_factory=list)
    kept: Approximation | None = None  # a judged one, which checkpoints prefer
    peaks: Peaks = field(default_factory=dict)  # a judge starts from these, and keeps its own
    tightening: bool = False  # whether the weight of the bounds is still rising
    _refined_at: int = 0

    @property
    def weights(self) -> int:
        return sum(fitted.layout.size for fitted in self.approximation.functions.values())

    def enter(self, stage: Stage) -> None:
        self.approximation = continued(self.approximation, stage.parameters)
        self.task = replace(self.task, stage=stage).sized_for(self.approximation)
        self.blocks, self.defects, self.peaks = [], [], {}

    def widen(self, factor: float) -> None:
        """Every network whose size the user has left open."""
        functions, settings = dict(self.approximation.functions), self.task.settings
        for name, fitted in self.approximation.functions.items():
            if settings.networks.get(name, settings.network).name != "auto":
                continue
            wide = replace(fitted.network, width=math.ceil(factor * fitted.network.width))
            weights = widened(fitted.weights, fitted.network, wide, self.task.rng)
            functions[name] = Fitted(wide, weights, fitted.offset, fitted.scale)
        self.approximation = replace(self.approximation, functions=functions)

    def round(self, optimizer: Optimizer, steps: int, label: str, reserve: float) -> None:
        """`reserve` is the work that must still fit in the time afterwards."""
        since, monitor, settings = self.monitor.seconds, self.monitor, self.task.settings
        rows = Rows(self.task, self._points(optimizer), self.approximation, settings.precision)
        residual = rows.residual(self.approximation)
        self.defects.append(rows.defect(residual))
        if not optimizer.reweights:
            rate, blend = rate_and_blend(settings.weights, every_step=False)
            rows.reweight(emphasized(rows.blocks, rows.by_block(residual.scaled), rate, blend))
        self.approximation = optimizer.run(rows, self.approximation, steps, lambda: not monitor.can_train(reserve))
        self.blocks = list(rows.blocks)
        monitor.steps += optimizer.taken
        residual = rows.residual(self.approximation)
        if work := optimizer.work(rows.batch.size, self.weights):
            monitor.spent(work, since)
        if optimizer.adapts:
            self.task, self.approximation = rescaled(rows, residual.approximation)
            if self.task is not rows.task:  # defects under other scales do not compare
                self.defects = self.defects[-1:]
        if is_minimized(self.task.system):
            self._reweigh(rows.defect(residual), rows.excess(residual))
        elif self.task.has_objectives and self.task.system.residuals:
            # The objectives pull on the equations with their weight squared, which should stay below the defect.
            least = policy.LEAST_LAW_WEIGHT if self.task.system.laws else policy.LEAST_OBJECTIVE_WEIGHT
            weight = max(math.sqrt(rows.defect(residual)), least)
            self.task = replace(self.task, objective_weight=min(self.task.objective_weight, weight))
        monitor.tell(label, rows.losses(residual), self.approximation, self.kept or self.approximation)

    def _reweigh(self, defect: float, excess: float) -> None:
        """The bias of the equations follows the defect down, and that of the bounds falls in stages."""
        task = self.task
        if not has_stated_weights(task):
            weight = max(math.sqrt(policy.BIAS_SHARE * defect), policy.LEAST_TRAINED_COST_WEIGHT)
            self.tightening = excess > policy.TRAINED_EXCESS and task.penalty < policy.MOST_BOUND_WEIGHT
            penalty = task.penalty * (2 if self.tightening else 1)
            self.task = replace(task, objective_weight=min(policy.FIRST_COST_WEIGHT, weight), penalty=penalty)

    def _points(self, optimizer: Optimizer) -> list[Block]:
        task, settings, rows = self.task, self.task.settings, optimizer.rows_for(self.weights)
        if settings.refine.name == "auto" and settings.points.name == "auto" and optimizer.adapts:
            blocks, self.peaks = draw_refined(task, self.approximation, rows, self.peaks)
            return blocks
        if not self.blocks:
            self.blocks, self._refined_at = draw(task, rows, as_set=True), self.monitor.steps
        elif is_minimized(task.system) and optimizer.adapts:  # it would learn to exploit one rule of quadrature
            kept = [block for block in self.blocks if block.role == "residual"]
            self.blocks = kept + draw(task, rows, as_set=True)[len(kept) :]
        if settings.refine.name == "auto":
            self.blocks = with_fresh_conditions(task, self.blocks, TURNS if optimizer.reweights else 1)
        if settings.refine.name == "none" or (settings.refine.name == "auto" and settings.points.name == "fixed"):
            return self.blocks
        every, added = settings.refine.arguments.get("every", 1000), settings.refine.arguments.get("add", 200)
        if self.monitor.steps < self._refined_at + every:
            return self.blocks
        self._refined_at = self.monitor.steps
        blocks, self.peaks = with_worst(task, self.blocks, self.approximation, added, self.peaks)
        return blocks

    def has_stalled(self, rounds: int, gain: float) -> bool:
        """Whether the last so many rounds failed to beat the earlier ones by this factor."""
        earlier = self.defects[1:-rounds]
        return bool(earlier) and not min(self.defects[-rounds:]) < min(earlier) / gain
