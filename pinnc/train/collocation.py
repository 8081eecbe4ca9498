"""Draws the points of every term, and refines them where the residual is large."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pinnc.geometry import Points
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import part, unweighted
from pinnc.spec import Samples, Term
from pinnc.train.csa import reweight
from pinnc.train.rows import Block, Rows
from pinnc.train.task import Task

POOL = 2  # fresh candidates for each point
JITTER = 0.2
DECADES = 2
CONDITION_WEIGHT = 1.0


def draw(task: Task, rows: int, all_data: bool = False, as_set: bool = False) -> list[Block]:
    """About so many rows, spread evenly but for the stage's foci. `as_set` obeys the user's `points`."""
    system = task.system
    terms = [*system.residuals, *(objective.term for objective in system.objectives)]
    interior = max(rows // max(sum(term.kind == "interior" for term in terms), 1), 64)
    fixed = task.settings.points.arguments if as_set else {}

    def points(term: Term) -> Points:
        return task.sample(term.region, int(fixed.get(term.kind) or _count(task, term, interior)))

    blocks = [_residual(task, term, points(term)) for term in system.residuals]
    for objective in system.objectives:
        drawn = points(objective.term)
        zeros = np.zeros(len(drawn.at))
        role = "penalty" if objective.penalty else "squared" if objective.squared else "plain"
        blocks.append(Block(objective.term, drawn, role, 2 * drawn.weight, zeros, zeros + 1))
    return blocks + [_data(task, data, math.inf if all_data else interior) for data in system.observations]


def _count(task: Task, term: Term, interior: int) -> int:
    """A region of lower dimension gets about the same spacing as the interior."""
    if term.kind == "interior" or term.region is None:
        return interior
    power = (task.domain.dimension(term.region) + len(task.domain.ranges)) / task.domain.axes
    return math.ceil(min(interior / 2, (8 if term.kind == "boundary" else 5) * interior**power))


def _residual(task: Task, term: Term, points: Points) -> Block:
    fixed, count = task.settings.balance.arguments, len(points.at)
    default = 1.0 if term.kind == "interior" or task.settings.balance.name == "fixed" else CONDITION_WEIGHT
    weight = fixed.get(term.label, fixed.get(term.label.partition("[")[0], fixed.get(term.kind, default)))
    return Block(term, points, "residual", np.full(count, weight / count), np.zeros(count), np.ones(count))


def _data(task: Task, data: Samples, most: float) -> Block:
    """The measurements, or a random share of them that stands for all."""
    count = len(data.values)
    weights = np.ones(count) if data.noise is None else data.noise**-2.0
    block = Block(data.term, unweighted(task.domain, data.points), "squared", weights, data.values, np.ones(count))
    return block if count <= most else _kept(block, task.rng.choice(count, int(most), replace=False))


def _kept(block: Block, chosen: np.ndarray) -> Block:
    some = block.part(chosen)
    return replace(some, weights=some.weights * block.count / some.count)


def draw_refined(task: Task, approximation: Approximation, rows: int, all_data: bool = False) -> list[Block]:
    """About so many rows. Half of each residual's points are spread evenly, and half follow its size.

    Those are chosen among fresh points and among points near the last choice, so that over the rounds they close in
    on a feature far thinner than the even spacing.
    """
    blocks = draw(task, rows, all_data)
    places = [index for index, block in enumerate(blocks) if block.role == "residual" and block.count >= 32]
    if not places:
        return blocks
    pools = Rows(task, [_pool(task, blocks[index]) for index in places], approximation)
    scaled = pools.by_block(pools.residual(approximation).scaled)
    for index, pool, residuals in zip(places, pools.blocks, scaled, strict=True):
        block, half = blocks[index], blocks[index].count // 2
        sizes = np.nan_to_num(np.abs(residuals), posinf=0.0) + 1e-300
        chosen = part(pool.points, np.argsort(task.rng.exponential(size=pool.count) / sizes)[:half])
        task.crowded[block.term] = chosen
        blocks[index] = _residual(task, block.term, _joined(task.sample(block.term.region, block.count - half), chosen))
    return blocks


def _pool(task: Task, block: Block) -> Block:
    """Fresh candidates, and as many again scattered around the last choice at distances of every scale."""
    domain, term, fresh = task.domain, block.term, task.sample(block.term.region, POOL * block.count)
    if term.region is None or (last := task.crowded.get(term)) is None:
        return _residual(task, term, fresh)
    parents = part(last, task.rng.integers(len(last.at), size=block.count))
    # A step toward another point of the region stays on it, if the region is flat.
    toward = fresh.at[task.rng.integers(len(fresh.at), size=block.count)] - parents.at
    moved = parents.at + toward * JITTER * task.rng.normal(size=toward.shape) * 10 ** -task.rng.uniform(
        0, DECADES, toward.shape
    )
    kept = np.flatnonzero(domain.contains(term.region, moved, 1e-14))
    normals = parents.normal[kept] if term.kind == "interior" else domain.normals(term.region, moved[kept])
    return _residual(task, term, _joined(fresh, Points(moved[kept], normals, parents.weight[kept])))


def _joined(first: Points, second: Points) -> Points:
    return Points(*map(np.concatenate, zip(first, second, strict=True)))


def with_worst(task: Task, blocks: Sequence[Block], approximation: Approximation, added: int) -> list[Block]:
    """Residual-based refinement: each interior residual gains the worst of many fresh points."""
    grown = []
    for block in blocks:
        if is_interior(block):
            fresh = Rows(task, [_residual(task, block.term, task.sample(block.term.region, 20 * added))], approximation)
            worst = fresh.blocks[0].part(np.argsort(-np.abs(fresh.residual(approximation).scaled))[:added])
            points = _joined(block.points, worst.points)
            block = replace(_residual(task, block.term, points), emphasis=np.r_[block.emphasis, worst.emphasis])
        grown.append(block)
    return grown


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
