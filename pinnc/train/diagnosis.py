"""Why a solve did not converge, in the user's terms, and what to try."""

from collections.abc import Mapping

import numpy as np

from pinnc.train.strategy import Strategy


def diagnose(strategy: Strategy, estimates: Mapping[str, float]) -> tuple[str, str]:
    judgement = strategy.best
    if judgement is None:
        return "the solve ended before its error could be estimated", "give it more time with `--time`"
    if not judgement.isolated:
        return "the solution is not isolated: others nearby satisfy the problem as well", "look for a missing condition"
    judge, names = judgement.judge, strategy.training.task.system.coordinates
    losses = judge.check.losses(judge.before)
    block, scaled = max(
        zip(judge.check.blocks, judge.check.by_block(judge.before.scaled), strict=True),
        key=lambda pair: losses[pair[0].term.label] if pair[0].role in ("residual", "penalty") else -1.0,
    )
    point = block.points.at[np.argmax(np.abs(scaled))]
    place = ", ".join(f"{name} = {value:.4g}" for name, value in zip(names, point, strict=True))
    worst = max(estimates, key=estimates.__getitem__)
    message = f"the error in {worst} is about {estimates[worst]:.1e}; `{block.term.label}` holds worst, near {place}"
    return message, "give it more time with `--time`, or ask for less with `--tol`"
