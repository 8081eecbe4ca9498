"""The first approximation: networks at the right scale, fitted to a guess or an earlier solution if there is one."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from pinnc.geometry import Points
from pinnc.networks.approximation import Approximation, Fitted
from pinnc.networks.architectures import initial_weights
from pinnc.networks.evaluation import evaluate
from pinnc.spec import Network, Plan, Settings, Stage, System
from pinnc.train.collocation import draw
from pinnc.train.linear import triangle
from pinnc.train.optimizers.gauss_newton import GaussNewton
from pinnc.train.rows import Block, Rows
from pinnc.train.scales import balanced, mean_and_variation, rescaled
from pinnc.train.space import span_at
from pinnc.train.task import Task

PILOT_COLUMNS = 600
PILOT_STEPS = 8


def begin(system: System, plan: Plan, stage: Stage, earlier: Approximation | None) -> tuple[Task, Approximation]:
    rng = np.random.default_rng(plan.settings.seed)
    known = {} if earlier is None else earlier.functions
    numbers = {number.name: number.value for number in system.numbers} | dict(stage.parameters)
    unknowns = [number for number in system.numbers if number.role in ("unknown", "multiplier")]
    for number in unknowns:
        value = (earlier.numbers if earlier else {}).get(number.name, number.value)
        numbers[number.name] = float(np.clip(value, number.lower, number.upper))
    functions = {name: Fitted(network, initial_weights(network, rng)) for name, network in plan.networks.items()}
    kept = {name: known[name] for name in functions if name in known and _fits(known[name].network, plan, name)}
    approximation = Approximation(functions | kept, numbers)
    sizes = {number.name: abs(numbers[number.name]) or 1.0 for number in unknowns}
    task = Task(system, plan.settings, stage, rng, sizes).sized_for(approximation)

    targets: dict[str, Callable[[Points], np.ndarray]] = {}
    for name in functions.keys() - kept:
        if earlier and name in known:
            old = earlier.ordered(system.numbers).with_numbers(earlier.numbers)
            targets[name] = functools.partial(evaluate, system.outputs[name].term, approximation=old)
        elif name in system.guesses:
            targets[name] = functools.partial(evaluate, system.guesses[name], approximation=approximation)
    approximation = _fitted_to(targets, task, approximation) if targets else approximation
    if len(kept) == len(functions):
        return task.sized_for(approximation), approximation
    return _scaled_by_pilot(task, approximation, {*kept, *targets})


def _fits(network: Network, plan: Plan, name: str) -> bool:
    """Whether saved weights can be taken as they are. The trainer may have widened an automatic network."""
    planned, automatic = plan.networks[name], plan.settings.networks.get(name, plan.settings.network).name == "auto"
    return replace(network, spread=planned.spread, width=planned.width if automatic else network.width) == planned


def _fitted_to(
    targets: Mapping[str, Callable[[Points], np.ndarray]], task: Task, approximation: Approximation
) -> Approximation:
    """Each of these functions trained by itself to match its target."""
    functions = dict(approximation.functions)
    alone = replace(task, system=replace(task.system, numbers=()), settings=Settings(), totals=())
    for name, target in sorted(targets.items()):
        term, count = task.system.outputs[name].term, 1500
        points = task.sample(term.region, count)
        values = np.nan_to_num(target(points), posinf=0.0, neginf=0.0)
        mean, variation = mean_and_variation(values, np.ones(len(values)))
        scale = max(variation, 1e-2 * abs(mean)) or 1.0
        single = Approximation({name: replace(functions[name], offset=mean, scale=scale)}, approximation.numbers)
        ones = np.ones(len(values))
        rows = Rows(alone, [Block(term, points, "residual", ones / len(ones), values, ones)], single)
        functions[name] = GaussNewton().run(rows, single, 30, lambda: False).functions[name]
    return replace(approximation, functions=functions)


def _scaled_by_pilot(task: Task, approximation: Approximation, given: set[str]) -> tuple[Task, Approximation]:
    """Finds the size of everything from a few linear solves in a random network's tangent space.

    A linear solve is blind to units, as training is not. Only the sizes are kept.
    """
    spans, stand_ins = [], {name: _small(f, task) for name, f in approximation.functions.items() if name not in given}
    pilot = replace(approximation, functions={**approximation.functions, **stand_ins})
    for name, fitted in pilot.functions.items():
        anchor, last = initial_weights(fitted.network, task.rng), fitted.layout.last
        anchor[last] = task.rng.normal(size=last.stop - last.start) / math.sqrt(fitted.network.width)
        spans.append(span_at(name, fitted, anchor, max(PILOT_COLUMNS // len(approximation.functions), 100), task.rng))
    settings = task.settings
    task = replace(task, settings=replace(settings, balance=Settings().balance)).sized_for(pilot)
    if len(stand_ins) > 1:
        pilot = balanced(Rows(task, draw(task, 500), pilot), pilot, list(stand_ins))
        task = task.sized_for(pilot)
    for _ in range(PILOT_STEPS):
        space = task.space(spans)
        rows = Rows(task, draw(task, 2 * space.size), pilot)
        if not math.isfinite(loss := rows.residual(pilot).loss):
            pilot = _raised(pilot, given)
            continue
        linearized = triangle([rows], pilot, space)
        trials = (space.corrected(pilot, linearized.damped(damping).step) for damping in (1e-4, 1e-2, 1.0))
        pilot = next((trial for trial in trials if rows.residual(trial).loss < loss), pilot)
        task, pilot = rescaled(rows, pilot)
        if task is rows.task:
            break
    functions = {
        name: fitted.rescaled(found.offset, found.scale)
        if name in given
        else replace(fitted, offset=found.offset, scale=found.scale)
        for (name, fitted), found in zip(approximation.functions.items(), pilot.functions.values(), strict=True)
    }
    approximation = replace(approximation, functions=functions)
    return replace(task, settings=settings).sized_for(approximation), approximation


def _small(fitted: Fitted, task: Task) -> Fitted:
    if fitted.layout.size <= 4 * PILOT_COLUMNS:
        return fitted
    network = replace(fitted.network, architecture="mlp", width=24, depth=2)
    return Fitted(network, initial_weights(network, task.rng))


def _raised(approximation: Approximation, given: set[str]) -> Approximation:
    """Zero is a poor start for an equation with `log(u)` or `1/u`."""
    functions = {
        name: fitted if name in given else replace(fitted, offset=10 * fitted.offset or 1.0, tangents=())
        for name, fitted in approximation.functions.items()
    }
    return replace(approximation, functions=functions)
