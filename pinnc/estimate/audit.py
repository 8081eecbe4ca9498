"""An audit of the residuals by quadrature, which shares no point and no weight with training or the corrections.

Least squares may leave a residual whose mean is not zero, as at a shock, a corner or a narrow source. That acts like a
load on the whole solution, and a richer correction may leave just the same.
"""

import math
from typing import NamedTuple

import numpy as np

from pinnc.collocation.rows import Block, Rows
from pinnc.estimate.correction import Correction

NODES = 3000


class Balance(NamedTuple):
    leak: float  # the norm of the means of the scaled residuals that a correction leaves
    ratio: float  # the share of their L2 norm that it leaves


def balance(judge: Correction) -> Balance:
    task, blocks = judge.check.task, []
    for term in task.system.residuals:
        if term.region is not None:
            rule = task.domain.quadrature(term.region, NODES // (1 if term.kind == "interior" else 3), task.stage.foci)
            ones = np.ones(len(rule.at))
            blocks.append(Block(term, rule, "residual", rule.weight / rule.weight.sum(), 0 * ones, ones))
    if not blocks:
        return Balance(0.0, 0.0)
    rows = Rows(task, blocks, judge.before.approximation)
    before, after = (rows.residual(one.approximation) for one in (judge.before, judge.after))
    means = [np.sqrt(block.weights) @ own for block, own in zip(blocks, rows.by_block(after.scaled), strict=True)]
    return Balance(math.hypot(*means), rows.defect(after) / (rows.defect(before) or math.inf))
