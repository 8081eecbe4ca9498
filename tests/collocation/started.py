"""A problem as the trainer first sees it."""

from dataclasses import replace

import pinnc
from pinnc import codegen, model
from pinnc.plan import make_plan
from pinnc.train.start import begin


def started(text, *settings, shaken=0.0):
    """The task and the first approximation, whose weights may be shaken so that it is not constant."""
    problem = pinnc.parse(text)
    system = problem.derive(solver=dict(setting.split("=", 1) for setting in settings)).system
    plan = make_plan(system, model.resolve_settings(problem.statement.program, settings, system))
    task, approximation = begin(codegen.load(system), plan, plan.stages[-1], None)
    functions = {
        name: replace(fitted, weights=fitted.weights + shaken * task.rng.normal(size=fitted.weights.size))
        for name, fitted in approximation.functions.items()
    }
    return task, replace(approximation, functions=functions)
