"""Chains the stages for a problem with experiments. Each is lowered, derived and planned with its own constants."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import sympy

from pinnc import codegen, model, policy
from pinnc.components import stem
from pinnc.derive import printing
from pinnc.diagnostics import PinncError, SourceSpan, error
from pinnc.model.checks import check_conditions_in_time
from pinnc.model.experiments import differs, statement_in
from pinnc.model.faults import Faults
from pinnc.model.names import Names
from pinnc.model.problem import ScalarProblem
from pinnc.model.ties import tied_weights, ties_of
from pinnc.plan import make_plan
from pinnc.results.definitions import Definitions
from pinnc.results.statement import Statement
from pinnc.spec import Choice, Experiments, Plan, Settings
from pinnc.syntax import tree

if TYPE_CHECKING:
    from pinnc.results.solution import Solution
    from pinnc.train.experiments.experiment import Job

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Lowered:
    """`span` is that of the `experiment` statement."""

    sheet: Experiments
    problems: Sequence[ScalarProblem]
    span: SourceSpan

    @staticmethod
    def of(statement: Statement, first: ScalarProblem) -> Lowered:
        program, stated = statement.program, statement_in(statement.program)
        assert stated
        names, labels = Names(program, Faults()), statement.labels
        numbers = [*(one.symbol.name for one in first.unknowns), *first.reports]
        nodes = {name: names.declared[stem(name)].node for name in numbers}
        shared = (
            name
            for name, one in nodes.items()
            if not (one.of if isinstance(one, tree.Unknown) else differs(names, one))
        )
        sheet = Experiments(labels.name, labels.texts, frozenset([*shared, *(law.name for law in first.laws)]))
        found = Lowered(sheet, [first], stated.span)
        overrides = [{**statement.overrides, sheet.name: label} for label in sheet.labels]
        return replace(
            found, problems=found.each(lambda i: model.lower(program, statement.inputs, overrides[i]) if i else first)
        )

    def each(self, stage: Callable[[int], Result]) -> list[Result]:
        """A fault that the first experiment does not have is named with the one that does."""
        found = []
        for index in range(len(self.sheet.labels)):
            try:
                found.append(stage(index))
            except PinncError as fault:
                where = self.sheet.spelled(index)
                named = (
                    one if not index or where in one.message else replace(one, message=f"for {where}, {one.message}")
                    for one in fault.diagnostics
                )
                raise PinncError(*named) from None
        return found

    @property
    def choosing(self) -> str:
        return f"choose one with `--set {self.sheet.name}={self.sheet.labels[0]}`"

    def emit(self, systems: Sequence[ScalarProblem]) -> str:
        """One module for all, with a table of the numbers in which they differ."""
        observed = {(data.label, data.span.line): data for one in systems for data in one.observations}
        systems = [replace(one, observations=tuple(observed.values())) for one in systems]
        if len({codegen.generate(one, values=False) for one in systems}) > 1:
            raise error("the experiments differ in more than numbers, and need a module each", self.span, self.choosing)
        values = [{symbol.name: float(value) for symbol, value in one.parameters.items()} for one in systems]
        varied = [name for name in values[0] if any(own[name] != values[0][name] for own in values)]
        rows = (
            f"    {label!r}: { {name: own[name] for name in varied} },\n"
            for label, own in zip(self.sheet.labels, values, strict=True)
        )
        remark = "# NUMBERS are those of the first experiment. In each, these take their place."
        return f"{codegen.generate(systems[0])}\n\n{remark}\nEXPERIMENTS = {{\n{''.join(rows)}}}\n"


@dataclass(frozen=True, eq=False)
class Planned:
    """Each experiment's derived system, its plan, and whether it can join a fit with the others."""

    lowered: Lowered
    systems: Sequence[ScalarProblem]
    plans: Sequence[Plan]
    joins: Sequence[bool]
    tied: tuple[str, ...]  # the weights that conditions on laws fix

    @staticmethod
    def of(lowered: Lowered, derived: Sequence[tuple[ScalarProblem, Settings]]) -> Planned:
        systems, first = [system for system, _ in derived], lowered.problems[0]
        definitions = [Definitions.of(system, printing.spell) for system in systems]
        if any(one != definitions[0] for one in definitions):
            raise error("the experiments differ in their materials or their controls", lowered.span, lowered.choosing)
        is_fit = bool(
            (first.unknowns or first.laws) and not first.minimize and any(one.observations for one in systems)
        )
        plans = lowered.each(lambda index: make_plan(*derived[index]))
        tied = tied_weights(lowered.problems)
        joins = [
            bool(
                is_fit
                and plan.tiles
                and not (plan.tiles.windows or one.smoothings or _lacks_conditions(stated) or tied is None)
            )
            for plan, one, stated in zip(plans, systems, lowered.problems, strict=True)
        ]
        shared = {one.symbol.name: one.span for one in first.unknowns if one.symbol.name in lowered.sheet.shared}
        shared |= {law.name: law.span for law in first.laws}
        if shared and not all(joins):
            (name, span), cause = (
                next(iter(shared.items())),
                _obstacle(*derived[joins.index(False)], is_fit, tied is None),
            )
            own = f"for one in each experiment, write `unknown {name}({lowered.sheet.name})`; or " * (not first.laws)
            raise error(f"the experiments cannot share `{name}`: {cause}", span, own + lowered.choosing)
        return Planned(lowered, systems, plans, joins, tied or ())

    @property
    def notes(self) -> tuple[str, ...]:
        count = f"{len(self.plans)} experiment{'s' * (len(self.plans) > 1)}"
        return (
            (f"{count}, fitted together on patches",)
            if all(self.joins)
            else (f"{count}, one by one", *self.plans[0].notes)
        )

    def jobs(self, source: Solution | None, resumed: bool) -> list[Job]:
        """An experiment starts from the one with its label. Any other starts only from the shared unknowns."""
        from pinnc.results import recording
        from pinnc.train.experiments.experiment import Job
        from pinnc.train.experiments.ties import Ties

        sheet, found = self.lowered.sheet, []
        for label, system, plan, joins in zip(sheet.labels, self.systems, self.plans, self.joins, strict=True):
            earlier, start = source and recording.experiment_of(source, label), None
            if earlier:
                start = earlier.approximation if resumed else recording.starting_point(earlier, system)
            elif source and joins:
                known = {name: value for name, value in source.verdict.unknowns.items() if name in sheet.shared}
                start = replace(source.approximation, functions={}, numbers=known)
            causal, placed = partial(_causal, system), partial(recording.placed, system, tol=plan.settings.tol)
            loaded, lines = codegen.load(system), {one.span.line for one in ties_of(system)}
            ties = Ties(tuple(term for term in loaded.residuals if term.line in lines), self.tied)
            found.append(Job(loaded, plan, joins, causal, start, resumed, placed, ties))
        return found


def _causal(system: ScalarProblem) -> Plan | None:
    """A plan for windows of time, if they could solve it with its unknowns known."""
    known = {**system.parameters, **{one.symbol: sympy.Rational(one.guess) for one in system.unknowns}}
    plan = make_plan(replace(system, parameters=known, unknowns=(), observations=()), Settings(tol=policy.LINEAR))
    return plan if plan.tiles and plan.tiles.windows else None


def _lacks_conditions(problem: ScalarProblem) -> bool:
    """Whether data stand in for some of those in time."""
    if problem.time is not None:
        check_conditions_in_time(replace(problem, observations=()), faults := Faults())
    return problem.time is not None and bool(faults.found)


def _obstacle(system: ScalarProblem, settings: Settings, is_fit: bool, is_tied: bool) -> str:
    if not is_fit:
        return "only a fit to an `observe`, with no `minimize`, can find it"
    if is_tied and (ties := ties_of(system)):
        laws = ", or keep to three linear conditions on each law's values and slopes" * bool(system.laws)
        return f"line {ties[-1].span.line} holds no field; build it into a `let`, as in `b = 1 - a`{laws}"
    if _lacks_conditions(system):
        return "each needs all of its conditions in time, in which an `unknown` of its own may stand for a value"
    try:
        make_plan(system, Settings(network=Choice("patches"), tol=settings.tol))
    except PinncError as fault:
        return f"they are fitted on patches, and {fault.diagnostics[0].message}"
    return "they are fitted on patches, which " + (
        "cannot follow a `min`" if system.smoothings else "take no such solver settings"
    )
