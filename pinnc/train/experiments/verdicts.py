"""One verdict from those of all experiments. It has converged only if each of them has."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pinnc.runtime.monitor import Monitor
from pinnc.spec import Experiments
from pinnc.verdict import Deviations, Verdict

BY_NAME = ("estimates", "unknowns", "reports", "errors", "standard_errors", "zero_within", "switches", "visited")
MOST_REMARKS = 6
MOST_COVARIED = 1000  # unknowns, whose covariance is formed: it grows with their square


def merged(verdicts: Sequence[Verdict | None], sheet: Experiments, monitor: Monitor) -> Verdict:
    """None stands for an experiment that was not begun. Costs, misfits and degrees of freedom are summed."""
    known = {index: one for index, one in enumerate(verdicts) if one}
    tables: dict[str, Any] = {key: _table({i: getattr(one, key) for i, one in known.items()}, sheet) for key in BY_NAME}
    tables["reports"] |= {sheet.titled("cost", index): one.cost for index, one in known.items() if one.cost is not None}
    for key in ("cost", "misfit", "degrees_of_freedom"):
        parts = [part for one in known.values() if (part := getattr(one, key)) is not None]
        tables[key] = sum(parts) if parts else None
    degrees, fits = tables.pop("degrees_of_freedom"), [one.model_fits for one in known.values()]
    message, hint = _explained(verdicts, sheet, monitor)
    covaried = len(tables["unknowns"]) <= MOST_COVARIED and all(one and one.deviations for one in verdicts)
    return Verdict(
        all(one and one.converged for one in verdicts),
        max(one.estimate if one else math.inf for one in verdicts),
        message=message,
        hint=hint,
        steps=monitor.steps,
        seconds=monitor.seconds,
        degrees_of_freedom=degrees and round(degrees, 6),
        model_fits=min((one for one in fits if one is not None), default=None),
        remarks=tuple(_remarks(known, sheet)),
        deviations=_of_unknowns(list(known.values()), sheet) if covaried else None,
        experiments=tuple(one and replace(one, collocation=None, message=one.message or message) for one in verdicts),
        **tables,
    )


def _table(tables: Mapping[int, Mapping[str, Any]], sheet: Experiments) -> dict[str, Any]:
    """By name, and then by experiment. A shared name gets the largest of its values, which are all but equal."""
    found = {}
    for name in dict.fromkeys(name for table in tables.values() for name in table):
        values = {index: table[name] for index, table in tables.items() if name in table}
        if name in sheet.shared:
            found[name] = max(values.values())
        else:
            found |= {sheet.titled(name, index): value for index, value in values.items()}
    return found


def _explained(verdicts: Sequence[Verdict | None], sheet: Experiments, monitor: Monitor) -> tuple[str, str]:
    """By the worst experiment, which is named unless all fail alike."""
    if left := verdicts.count(None):
        cause = "the solve was interrupted" if monitor.interrupted() else "the time ran out"
        hint = "continue with `--resume`, or give it more `--time`"
        return f"{cause} before {left} of the {len(verdicts)} experiments were begun", hint
    failed = {index: one for index, one in enumerate(verdicts) if one and one.message and not one.converged}
    if not failed:
        return "converged", ""
    index, worst = max(failed.items(), key=lambda pair: pair[1].estimate)
    if len(failed) == len(verdicts) and all(one.message == worst.message for one in failed.values()):
        return worst.message, worst.hint
    others = f" ({len(failed) - 1} more did not converge either)" * (len(failed) > 1)
    return f"for {sheet.spelled(index)}, {worst.message}{others}", worst.hint


def _remarks(known: Mapping[int, Verdict], sheet: Experiments) -> Iterator[str]:
    """Each once, with the first experiment that has it, unless all do."""
    holders = defaultdict(list)
    for index, one in known.items():
        for remark in one.remarks:
            holders[remark].append(index)
    for remark, (first, *others) in list(holders.items())[:MOST_REMARKS]:
        where = f"for {sheet.spelled(first)}{f' and {len(others)} more' * bool(others)}, "
        yield where * (1 + len(others) < len(known)) + remark
    if len(holders) > MOST_REMARKS:
        yield f"there are {len(holders) - MOST_REMARKS} more such remarks, on other experiments"


def _of_unknowns(verdicts: Sequence[Verdict], sheet: Experiments) -> Deviations:
    """For their covariance. An experiment's last deviations are common to all, if they share anything."""
    names = list(verdicts[0].unknowns)
    own, first = len(set(names) - sheet.shared), verdicts[0].deviations
    shared = first.count - own if first and (own < len(names) or verdicts[0].visited) else 0
    count, numbers = own * len(verdicts) + shared, dict[str, np.ndarray]()
    for index, verdict in enumerate(verdicts):
        deviations = verdict.deviations
        assert deviations
        moves = np.reshape([deviations.numbers[name] for name in names], (len(names), deviations.count))
        alone, common = np.split(moves, [deviations.count - shared], axis=1)
        if not shared:  # there may be many more of them than unknowns
            alone = np.transpose(np.linalg.qr(np.vstack([alone.T, np.zeros((own, own))]), mode="r"))
        rows = np.zeros((len(names), count))
        rows[:, own * index : own * (index + 1)], rows[:, count - shared :] = alone, common
        numbers |= {sheet.titled(name, index): row for name, row in zip(names, rows, strict=True)}
    return Deviations(count, numbers, {})
