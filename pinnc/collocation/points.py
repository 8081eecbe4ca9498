"""Draws the points of every term, and refines them where the residual is large."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import TypeAlias

import numpy as np

from pinnc.collocation.csa import reweight
from pinnc.collocation.penalties import has_stated_weights, is_minimized
from pinnc.collocation.rows import Block, Role, Rows
from pinnc.collocation.splines import bendings
from pinnc.collocation.task import Task
from pinnc.components import stem
from pinnc.geometry import Points, Whole
from pinnc.geometry.points import joined
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import part, unweighted
from pinnc.spec import Samples, Term

Peaks: TypeAlias = Mapping[Term, Points]  # where each residual was last found to be large, the largest first

NO_PEAKS: Peaks = MappingProxyType({})
LEAST_NODES = {False: 100, True: 500}  # of the rule for a roughness; a judge's tangents would hide between fewer
JITTER = (-2.7, -0.7)  # the decades of a candidate's distance from its parent


def draw(task: Task, rows: int, all_data: bool = False, as_set: bool = False) -> list[Block]:
    """About so many rows, spread evenly but for the stage's foci. `as_set` obeys the user's `points`."""
    system = task.system
    terms = [*task.system.residuals, *(objective.term for objective in system.objectives)]
    shares = len(system.functions) if is_minimized(system) else sum(term.kind == "interior" for term in terms)
    interior = max(rows // max(shares, 1), 64)
    fixed = task.settings.points.arguments if as_set else {}
    # At random points a minimizer is off by the root of weights over points, so a cost gets Gauss rules. Its parts
    # share them, as they may cancel. Their size varies, so that no error stays hidden between the nodes.
    nodes = round(fixed.get("interior", interior) * task.rng.uniform(1.0, 1.25)) if is_minimized(system) else 0

    def points(term: Term) -> Points:
        return task.sample(term.region, int(fixed.get(term.kind) or _count(task, term, interior)))

    blocks = [_residual(task, term, task.with_details(term.region, points(term))) for term in task.system.residuals]
    for objective in system.objectives:
        drawn = gauss_rule(task, objective.term, nodes) if nodes else points(objective.term)
        role: Role = "penalty" if objective.penalty else "squared" if objective.squared else "plain"
        blocks.append(integral(task, objective.term, role, drawn))
    for name in (name for group in task.smoothed for name in group):
        parts = list(bendings(system, name, task.bending))
        for term, factor in parts:
            rule = task.domain.quadrature(term.region or Whole(), max(interior // len(parts), LEAST_NODES[task.strict]))
            zeros = np.zeros(len(rule.at))
            blocks.append(Block(term, rule, "smooth", factor * rule.weight / rule.weight.sum(), zeros, zeros + 1))
    return blocks + [_data(task, data, math.inf if all_data else interior) for data in system.observations]


def integral(task: Task, term: Term, role: Role, points: Points) -> Block:
    """Twice the integral of an objective; or the mean of a penalty, if its weight is not the user's."""
    factor = 1 / points.weight.sum() if role == "penalty" and not has_stated_weights(task) else 2
    zeros = np.zeros(len(points.at))
    return Block(term, points, role, factor * points.weight, zeros, zeros + 1)


def gauss_rule(task: Task, term: Term, interior: int) -> Points:
    """A Gauss rule for the term, which is about as fine as one of so many nodes in the interior."""
    if term.region is None:
        return task.sample(None, 1)
    return task.domain.quadrature(term.region, _count(task, term, interior), task.stage.foci)


def _count(task: Task, term: Term, interior: int) -> int:
    """A region of lower dimension gets about the same spacing as the interior.

    In many dimensions nearly every point is close to the boundary, so the conditions say most, and get most points.
    """
    if task.is_vast:
        inner = sum(one.kind == "interior" for one in task.system.residuals)
        share = np.clip(1.5 * inner / max(len(task.system.residuals) - inner, 1), 0.1, 1.0)
        return math.ceil(interior * (0.5 if term.kind == "interior" else share))
    if term.kind == "interior" or term.region is None:
        return interior
    power = (task.domain.dimension(term.region) + len(task.domain.ranges)) / task.domain.axes
    return math.ceil(min(interior / 2, (8 if term.kind == "boundary" else 5) * interior**power))


def _residual(task: Task, term: Term, points: Points) -> Block:
    fixed, count = task.settings.balance.arguments if task.literal else {}, len(points.at)
    weight = fixed.get(term.label, fixed.get(stem(term.label), fixed.get(term.kind, 1.0)))
    return Block(term, points, "residual", np.full(count, weight / count), np.zeros(count), np.ones(count))


def _data(task: Task, data: Samples, most: float) -> Block:
    """The measurements, or a random share of them that stands for all."""
    count = len(data.values)
    block = Block(data.term, unweighted(task.domain, data.points), "squared", data.weights, data.values, np.ones(count))
    return block if count <= most else _kept(block, task.rng.choice(count, int(most), replace=False))


def _kept(block: Block, chosen: np.ndarray) -> Block:
    some = block.part(chosen)
    return replace(some, weights=some.weights * block.count / some.count)


def draw_refined(
    task: Task, approximation: Approximation, rows: int, near: Peaks, all_data: bool = False
) -> tuple[list[Block], Peaks]:
    """About so many rows. Half of each residual's points are even, and half, its new peaks, follow its size."""
    blocks = draw(task, rows, all_data)
    refinable = [block for block in blocks if is_refinable(block)]
    wanted = {block.term: block.count // 2 for block in refinable}
    peaks = where_large(task, approximation, wanted, near, pool=4, power=1)
    for term, chosen in peaks.items():
        index = next(index for index, block in enumerate(blocks) if block.term is term)
        even = task.with_details(term.region, task.sample(term.region, blocks[index].count - wanted[term]))
        blocks[index] = _residual(task, term, joined([even, chosen]))
    return blocks, peaks


def where_large(
    task: Task, approximation: Approximation, wanted: Mapping[Term, int], near: Peaks, pool: int, power: float
) -> Peaks:
    """So many points of each term, from `pool` times as many, with chances that go with a power of the residual.

    The candidates are fresh points and points `near` the last choice, so that over several calls they close in on a
    feature far thinner than the even spacing.
    """
    if not wanted:
        return {}
    blocks = [_candidates(task, term, pool * count, near.get(term)) for term, count in wanted.items()]
    candidates, peaks = Rows(task, blocks, approximation), {}
    scaled = candidates.by_block(candidates.residual(approximation).scaled)
    for block, residuals in zip(candidates.blocks, scaled, strict=True):
        sizes = np.log(np.nan_to_num(np.abs(residuals), posinf=0.0) + 1e-300)
        order = np.argsort(-power * sizes - task.rng.gumbel(size=block.count))
        peaks[block.term] = part(block.points, order[: wanted[block.term]])
    return peaks


def _candidates(task: Task, term: Term, count: int, last: Points | None) -> Block:
    domain, fresh = task.domain, task.with_details(term.region, task.sample(term.region, count))
    # In many dimensions, steps toward larger residuals end in corners that hold nothing of the domain.
    if term.region is None or last is None or task.is_vast:
        return _residual(task, term, fresh)
    parents = part(last, (len(last.at) * task.rng.random(count // 2) ** 3).astype(int))  # the first were the worst
    # Steps of every scale toward other points of the region: they stay on it, if it is flat.
    toward = fresh.at[task.rng.integers(len(fresh.at), size=count // 2)] - parents.at
    toward *= 10 ** task.rng.uniform(*JITTER, toward.shape)
    # Others go as far as to another parent, so that they shrink with the crowd, however small that gets.
    toward[::2] = (task.rng.permutation(parents.at) - parents.at)[::2] / 2
    moved = parents.at + toward * task.rng.normal(size=toward.shape)
    kept = np.flatnonzero(domain.contains(term.region, moved, 1e-14))
    normals = parents.normal[kept] if term.kind == "interior" else domain.normals(term.region, moved[kept])
    return _residual(task, term, joined([fresh, Points(moved[kept], normals, parents.weight[kept])]))


def more_like(blocks: Sequence[Block], added: Mapping[Term, Points]) -> list[Block]:
    """Blocks for further points, each of which weighs as much as a point of its term does in `blocks`."""
    return [
        Block(block.term, points, block.role, block.weights[0] * ones, 0 * ones, ones)
        for block in blocks
        if (points := added.get(block.term)) is not None
        for ones in [np.ones(len(points.at))]
    ]


def with_worst(
    task: Task, blocks: Sequence[Block], approximation: Approximation, added: int, near: Peaks
) -> tuple[list[Block], Peaks]:
    """Residual-based refinement: each interior residual gains the worst of many fresh points."""
    wanted = {block.term: added for block in blocks if is_interior(block)}
    worst = where_large(task, approximation, wanted, near, pool=20, power=10)
    grown = list(blocks)
    for index, block in enumerate(blocks):
        if block.term in worst:
            emphasis = np.r_[block.emphasis, np.ones(added)]
            grown[index] = replace(
                _residual(task, block.term, joined([block.points, worst[block.term]])), emphasis=emphasis
            )
    return grown, worst


def with_fresh_conditions(task: Task, blocks: Sequence[Block], turns: int) -> list[Block]:
    """Conditions have no cSA weights that tie them to their points, so they need not be fitted on the same few."""

    def fresh(block: Block) -> Block:
        sets = [task.sample(block.term.region, block.count // block.turns) for _ in range(turns)]
        return replace(_residual(task, block.term, joined(sets)), turns=turns)

    return [fresh(block) if is_refinable(block) and not is_interior(block) else block for block in blocks]


def is_refinable(block: Block) -> bool:
    return block.role == "residual" and block.count >= 32


def is_interior(block: Block) -> bool:
    return block.role == "residual" and block.term.kind == "interior"


def emphasized(blocks: Sequence[Block], scaled: Sequence[np.ndarray], rate: float, blend: float) -> list[Block]:
    """The blocks after one cSA step."""
    return [
        replace(block, emphasis=reweight(block.emphasis, residuals / np.sqrt(block.emphasis), rate, blend))
        if is_interior(block) and np.isfinite(residuals).all()
        else block
        for block, residuals in zip(blocks, scaled, strict=True)
    ]
