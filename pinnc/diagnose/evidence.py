"""Gathers the evidence of an ill-posed problem from one judgement to the next, and ends the solve once it is clear."""

import math
from dataclasses import dataclass, field
from typing import NoReturn

from pinnc import policy
from pinnc.diagnose.null_modes import BRANCHING, idle_unknown, instability, null_mode
from pinnc.diagnose.shocks import shock
from pinnc.diagnose.stagnation import stagnation
from pinnc.diagnose.undefined import undefined
from pinnc.estimate.findings import Finding, Hopeless, attempted
from pinnc.estimate.ladder import Judgement
from pinnc.estimate.saddles import saddle
from pinnc.networks.approximation import Approximation
from pinnc.networks.batch import Batch
from pinnc.spec import System

UNTESTED = Finding("untested", "the last tests of the solution broke down", "try another `--seed`")


@dataclass
class Evidence:
    """`finding` is what the last judgement showed, and `streak` counts those in a row that showed it."""

    system: System
    finding: Finding | None = None
    streak: int = 0
    defect: float = math.inf
    hopeless: bool = False
    _is_minimum: bool = field(default=False, init=False)

    def end(self, finding: Finding) -> NoReturn:
        self.finding, self.hopeless = finding, True
        raise Hopeless

    def weigh(self, judgement: Judgement, done: bool) -> None:
        """Raises `Hopeless` once the evidence is clear. A solution that is otherwise `done` must be a minimum."""
        found = attempted(lambda: self._found(judgement, done), UNTESTED if done else None)
        defect = judgement.mode.defect
        same = found and self.finding and found.cause == self.finding.cause and not defect < self.defect / 2
        self.finding, self.streak, self.defect = found, self.streak + 1 if same else 1, defect
        if found and self.streak >= found.patience:
            self.end(found)

    def cause(self, best: Judgement | None, batch: Batch, approximation: Approximation) -> Finding | None:
        """What the judgements found, on evidence that may not have been enough to stop for."""
        if best and best.confirmed and best.isolated and math.isfinite(best.estimate) and not self.hopeless:
            return None
        return (self.finding if self.hopeless or self.streak > 1 else None) or undefined(
            self.system, batch, approximation
        )

    def _found(self, judgement: Judgement, done: bool) -> Finding | None:
        judge, mode = judgement.judge, judgement.mode
        if not math.isfinite(judge.before.loss + mode.amplification):
            return undefined(self.system, judge.check.batch, judge.before.approximation)
        if judgement.reliable and not math.isfinite(judgement.estimate):
            norms = judgement.norms
            batches = [*(total.batch for total in norms.task.totals), *norms.numbers.values(), norms.functions]
            solution = norms.task.settled(judgement.approximation)
            return next(filter(None, (undefined(self.system, batch, solution) for batch in batches)), None)
        if not done and (found := idle_unknown(judge)):
            return found
        if judgement.hidden:
            return instability(judgement, judgement.hidden)
        if judgement.steep and mode.defect < policy.SOLVED:
            return BRANCHING
        if mode.is_null and min(mode.defect, judge.defect) < policy.SOLVED and judgement.reliable:
            return null_mode(judgement)
        accurate = done or (judgement.reliable and judgement.isolated and judgement.estimate < policy.ACCURATE)
        if done or (accurate and not self._is_minimum):
            found = saddle(judgement)
            self._is_minimum = found is None
            return found
        return None if accurate else shock(judgement) or stagnation(judgement)
