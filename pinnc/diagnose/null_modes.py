"""Puts into words a change in the solution that the problem does not notice."""

import math
from dataclasses import replace

import numpy as np

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.estimate.correction import Correction
from pinnc.estimate.findings import Finding, listed, place, quoted
from pinnc.estimate.isolation import Mode
from pinnc.estimate.ladder import Judgement
from pinnc.geometry import Boundary, Face, Points, Slice
from pinnc.networks.approximation import Fitted
from pinnc.networks.evaluation import evaluate
from pinnc.spec import System

NOTICED = 0.03  # of a mode, whose norm is 1
SAME = 1e-2
PROBE = 1e-4
BRANCHING = Finding(
    "branching",
    "the solution lies where an equation has no slope, as a root has none at zero, so other solutions may branch off",
    "start a little away from that value, or smooth the term",
    patience=2,
)


def null_mode(judgement: Judgement) -> Finding:
    norms, change, system = judgement.norms, judgement.mode.change, judgement.norms.task.system
    placed = dict(zip(norms.outputs, norms.functions.placed, strict=True))
    shares = {name: float(np.linalg.norm(change[one.rows])) for name, one in placed.items()}
    moves = dict(zip(norms.unknowns, change[norms.functions.size :], strict=False))
    moved = {name: move * norms.task.number_sizes[name] for name, move in moves.items() if abs(move) > NOTICED}
    if laws := [name for name, share in norms.in_laws(change).items() if share > NOTICED]:
        others = [*laws[1:], *moved, *(name for name in shares if shares[name] > NOTICED)]
        message = f"the data do not determine the law `{laws[0]}`"
        message += f": a change in {quoted(others)} makes up for one in it" if others else ""
        return Finding(
            "not isolated", message, f"state one value of it, as in `{laws[0]}(VALUE) = ...`, or observe more"
        )
    if moved:
        message, hint = _among_unknowns(judgement, moved, [name for name in shares if shares[name] > NOTICED])
        return Finding("not isolated", message, hint)
    name = max(shares, key=shares.__getitem__)
    message, hint = _in_function(judgement, name, placed[name].points)
    if system.observations:
        hint += ", or observe a quantity that shows it"
    return Finding("not isolated", message, hint)


def instability(judgement: Judgement, mode: Mode) -> Finding:
    where = judgement.norms.peak(mode.change)
    message = f"the tiniest residual may grow into a large change in {where}, so no solution can be confirmed"
    hint = (
        "if a mode grows by many decades, shorten the time or solve for a logarithm; "
        "if the highest derivative's coefficient vanishes, a condition may be missing"
    )
    return Finding("unstable", message, hint, patience=2)


def idle_unknown(judge: Correction) -> Finding | None:
    """An unknown in which no residual has a slope, although a finite move changes some."""
    base, space = judge.before.approximation, judge.space
    for unknown, column in space.unknown_columns().items():
        name, along = unknown.name, np.eye(1, space.size, column)[0]
        tiny, *finite = (judge.check.residual(space.corrected(base, size * along)).scaled for size in (1e-9, 0.1, -0.1))
        if np.array_equal(tiny, judge.before.scaled) and any(np.linalg.norm(one - tiny) > PROBE for one in finite):
            message = f"training failed: `{name}` only moves a switch, so the equations have no slope in it"
            return Finding("idle", message, "smooth the switch with `tanh`, or make it the limit of an integral", 2)
    return None


def free_level(judge: Correction) -> str | None:
    """A function to which a large constant can be added with no effect at all, however weak, on any term."""
    for name, fitted in judge.before.approximation.functions.items():
        level = abs(fitted.offset) + fitted.scale
        raised = (_changed(judge, name, replace(fitted, offset=fitted.offset + shift * level)) for shift in (1e3, -1e3))
        if all(change <= policy.ROUNDING * level / fitted.scale for change in raised):
            return name
    return None


def _changed(judge: Correction, name: str, fitted: Fitted) -> float:
    """By how much the scaled residuals change if this stands for the function."""
    base = judge.before.approximation
    other = judge.check.residual(replace(base, functions={**base.functions, name: fitted}))
    return float(np.linalg.norm(other.scaled - judge.before.scaled))


def _among_unknowns(judgement: Judgement, moved: dict[str, float], functions: list[str]) -> tuple[str, str]:
    system, names = judgement.norms.task.system, [*moved, *functions]
    subject = "the data" if system.observations else "the equations"
    remedy = "observe another quantity" if system.observations else "add a condition"
    first = next(iter(moved))
    hint = f"give `{first}` a value with `param`, or {remedy}"
    if len(names) == 1:
        return f"{subject} do not determine `{first}`: other values near it do as well", f"{hint}, or another guess"
    message = f"{subject} cannot separate {quoted(names)}"
    if len(moved) == 2 and not functions:
        (a, da), (b, db) = moved.items()
        x, y = (judgement.judge.before.approximation.numbers[name] for name in moved)
        slopes = {f"{a}*{b}": (y, x), f"{a}/{b}": (y, -x), f"{a} + {b}": (1, 1), f"{a} - {b}": (1, -1)}
        kept = [text for text, (p, q) in slopes.items() if abs(p * da + q * db) < 1e-4 * abs(p * da)]
        if len(kept) == 1:  # at a = b a product and a sum look alike
            return f"{message}: they fix only `{kept[0]}`", hint
    return f"{message}: a change in one is made up for by the {'other' if len(names) == 2 else 'others'}", hint


def _in_function(judgement: Judgement, name: str, points: Points) -> tuple[str, str]:
    task, judge = judgement.norms.task, judgement.judge
    system, output = task.system, task.system.outputs[name]
    base = judge.before.approximation
    probed = judge.space.corrected(base, PROBE * judgement.mode.step)

    def mode(at: Points) -> np.ndarray:
        return evaluate(output.term, at, probed, task.bases) - evaluate(output.term, at, base, task.bases)

    change, space = mode(points), [axis for axis in output.axes if axis < task.domain.space]
    corner = task.domain.lower if task.domain.contains(Boundary(), task.domain.lower[None])[0] else points.at[0]
    if free_level(judge) == name and (
        _is_multiple(change, np.ones(len(change)))
        or (space and _is_multiple(change, mode(points._replace(at=_moved(points.at, corner, space)))))
    ):
        others = [system.coordinates[axis] for axis in output.axes if axis not in space]
        added = "constant" if _is_multiple(change, np.ones(len(change))) else f"function of {listed(others)}"
        fixed = output.axes if added == "constant" else space
        condition = f"{name}({place(system, corner, fixed)}) = 0"
        return f"any {added} can be added to `{name}`", f"add a condition like `{condition}`"
    reads = (read for term in system.residuals for read in term.reads if read.function == name)
    # An equation of first order needs no condition where the flow leaves.
    diffuses = any(sum(axis in space for axis in axes) > 1 for read in reads for axes, _ in read.derivative)
    if diffuses and (bare := _bare_faces(task, name)):
        message = f"`{name}` has no condition on {listed(bare[:4])}, and can change while all the rest holds"
        return message, f"add a condition there, such as `{name} = 0` or `dn({name}) = 0`"
    own = base.functions.get(name)
    doubled = _changed(judge, name, replace(own, offset=2 * own.offset, scale=2 * own.scale)) if own else math.inf
    homogeneous = doubled <= 2 * judgement.mode.defect + policy.ROUNDING
    if homogeneous and _is_multiple(change, evaluate(output.term, points, base, task.bases)):
        return f"any multiple of `{name}` is a solution too", f"fix its size with a condition like `int({name}^2) = 1`"
    peak = place(system, points.at[np.argmax(np.abs(change))], output.axes)
    message = (
        f"no single solution can be confirmed: `{name}` can change, most of all near {peak}, "
        "and all still holds to rounding"
    )
    return message, f"if a condition is missing, add one such as a value for `{name}({peak})`"


def _moved(at: np.ndarray, to: np.ndarray, axes: list[int]) -> np.ndarray:
    moved = at.copy()
    moved[:, axes] = to[axes]
    return moved


def _is_multiple(values: np.ndarray, of: np.ndarray) -> bool:
    return bool(abs(values @ of) > (1 - SAME**2) * np.linalg.norm(values) * np.linalg.norm(of))


def _bare_faces(task: Task, name: str) -> list[str]:
    """The faces, or parts of them, on which no condition reads this function or one that shares an equation."""
    system, rng = task.system, np.random.default_rng(0)
    terms = [*system.residuals, *(objective.term for objective in system.objectives if objective.penalty)]
    conditions = [term for term in terms if term.kind == "boundary"]
    own = [term for term in conditions if any(read.function == name for read in term.reads)] or conditions
    bare = []
    for face in task.domain.faces():
        at = task.domain.sample(face.region, 64, rng).at
        count = len(at)
        for term in own:
            at = at[~task.domain.contains(term.region or Boundary(), at)] if len(at) else at
        if len(at):
            bare.append(_face(task.system, face, at, len(at) == count))
    return bare


def _face(system: System, face: Face, bare: np.ndarray, whole: bool) -> str:
    if isinstance(face.region, Slice) and whole:
        return f"`{place(system, bare[0], [face.region.axis], 8)}`"
    middle = bare[np.argmin(np.linalg.norm(bare - bare.mean(axis=0), axis=1))]
    return f"the boundary around {place(system, middle, range(system.domain.space), 3)}"
