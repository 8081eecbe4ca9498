"""The first approximation: networks at the right scale, fitted to a guess or an earlier solution if there is one."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from pinnc import policy
from pinnc.collocation.penalties import has_stated_weights, is_minimized, with_own_weights
from pinnc.collocation.rows import Block, Rows
from pinnc.collocation.scales import level_and_scale
from pinnc.collocation.splines import smoothed
from pinnc.collocation.task import Task
from pinnc.collocation.two_scale import continued, first_weights
from pinnc.geometry import Points
from pinnc.networks.approximation import Approximation, Fitted
from pinnc.networks.evaluation import evaluate
from pinnc.spec import Plan, Settings, Stage, System
from pinnc.train.envelopes import with_envelopes
from pinnc.train.optimizers.gauss_newton import GaussNewton
from pinnc.train.pilot import piloted

# Each attempt's first level, and its share of a Newton step. A full step may overshoot onto a flat stretch.
ATTEMPTS = [(0.0, 1.0), (0.0, 0.4), *((sign * 2.0**power, 0.7) for power in range(5) for sign in (1, -1))]


def begin(
    system: System, plan: Plan, stage: Stage, earlier: Approximation | None, has_time: Callable[[], bool] = lambda: True
) -> tuple[Task, Approximation]:
    rng = np.random.default_rng(plan.settings.seed)
    numbers = {number.name: number.value for number in system.numbers} | dict(stage.parameters)
    known = {} if earlier is None else continued(earlier, numbers).functions
    unknowns = [number for number in system.numbers if number.is_trained]
    for number in unknowns:
        value = (earlier.numbers if earlier else {}).get(number.name, number.value)
        numbers[number.name] = float(np.clip(value, number.lower, number.upper))
    functions = {name: Fitted(network, first_weights(network, rng)) for name, network in plan.networks.items()}
    kept = {name: known[name] for name in functions if name in known and _fits(known[name], plan, name)}
    approximation = Approximation(functions | kept, numbers)
    sizes = {number.name: max(abs(numbers[number.name]), number.least_size) or 1.0 for number in unknowns}
    task = Task(system, plan.settings, stage, rng, sizes, smoothed=smoothed(system))
    if is_minimized(system) and not has_stated_weights(task):
        task = with_own_weights(task)
    task = task.sized_for(approximation)

    targets: dict[str, Callable[[Points], np.ndarray]] = {}
    for name in functions.keys() - kept:
        if earlier and name in known:
            old = earlier.ordered(system.numbers).with_numbers(earlier.numbers)
            targets[name] = functools.partial(evaluate, system.outputs[name].term, approximation=old)
        elif name in system.guesses:
            targets[name] = functools.partial(evaluate, system.guesses[name], approximation=approximation)
    if len(kept) < len(functions):
        approximation = with_envelopes(task, approximation, set(kept), has_time)
    approximation = _fitted_to(targets, task, approximation) if targets else approximation
    if len(kept) == len(functions):
        return task.sized_for(approximation), approximation
    return _scaled_by_pilot(task, approximation, {*kept, *targets})


def _fits(fitted: Fitted, plan: Plan, name: str) -> bool:
    """Whether saved weights can be taken as they are. The trainer may have widened an automatic network."""
    planned, automatic = plan.networks[name], plan.settings.networks.get(name, plan.settings.network).name == "auto"
    width = planned.width if automatic else fitted.network.width
    return not fitted.patches and replace(fitted.network, spread=planned.spread, width=width, envelope=None) == planned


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
        mean, scale = level_and_scale(functions[name], points.at, values, least=1e-2)
        single = Approximation({name: replace(functions[name], offset=mean, scale=scale or 1.0)}, approximation.numbers)
        ones = np.ones(len(values))
        rows = Rows(alone, [Block(term, points, "residual", ones / len(ones), values, ones)], single)
        functions[name] = GaussNewton().run(rows, single, 30, lambda: False).functions[name]
    return replace(approximation, functions=functions)


def _scaled_by_pilot(task: Task, approximation: Approximation, given: set[str]) -> tuple[Task, Approximation]:
    """Only the pilot's sizes are kept."""
    task, pilot, _ = piloted(task, approximation, given)
    functions = {
        name: fitted.rescaled(found.offset, found.scale)
        if name in given
        else replace(fitted, offset=found.offset, scale=found.scale)
        for (name, fitted), found in zip(approximation.functions.items(), pilot.functions.values(), strict=True)
    }
    approximation = replace(approximation, functions=functions)
    return task.sized_for(approximation), approximation


def begin_again(task: Task, stuck: Approximation, has_time: Callable[[], bool]) -> tuple[Task, Approximation] | None:
    """A start outside a false valley of the loss: the first of several bold pilots that solves the equations."""
    rng, numbers = task.rng, {number.name: number.value for number in task.system.numbers} | dict(task.stage.parameters)
    blank = _blank(stuck, rng)
    for level, share in ATTEMPTS[: None if task.domain.axes == 1 else 3]:
        if not has_time():
            break
        raised = {name: replace(f, offset=level * rng.uniform(1, 2)) for name, f in blank.items()}
        start = Approximation(raised | {name: f for name, f in blank.items() if f.network.envelope}, numbers)
        found, pilot, defect = piloted(task, start, set(), bold=share)
        if defect < policy.ROUGHLY_SOLVED:
            return adopted(found, pilot, stuck)
    return None


def _blank(like: Approximation, rng: np.random.Generator) -> dict[str, Fitted]:
    """New weights. Under an envelope the offset stays, as no weight can make up for it."""
    return {
        name: Fitted(f.network, first_weights(f.network, rng), f.offset if f.network.envelope else 0.0)
        for name, f in like.functions.items()
    }


def adopted(task: Task, pilot: Approximation, like: Approximation) -> tuple[Task, Approximation]:
    """New networks of the same shapes as those of `like`, trained to match a pilot."""
    blank = _blank(like, task.rng)
    targets = {name: functools.partial(evaluate, task.system.outputs[name].term, approximation=pilot) for name in blank}
    fitted = _fitted_to(targets, task, Approximation(blank, pilot.numbers))
    functions = {name: fitted.functions[name].rescaled(f.offset, f.scale) for name, f in pilot.functions.items()}
    fitted = replace(fitted, functions=functions)
    return task.sized_for(fitted), fitted
