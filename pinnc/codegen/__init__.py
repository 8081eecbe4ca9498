"""From a derived `ScalarProblem` to a readable JAX module, and from that very text to the records that are trained."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import sympy

from pinnc import spec
from pinnc.codegen.laws import visits_and_laws
from pinnc.codegen.loading import loaded
from pinnc.codegen.module import Module
from pinnc.diagnostics import SourceSpan, error
from pinnc.geometry import Whole
from pinnc.model.fixing import drifts
from pinnc.model.linearity import is_linear
from pinnc.model.nodes import Clip, Largest, Maximum, Minimum, unfold_fluxes
from pinnc.model.problem import Equation, Function, Measured, ScalarProblem, Smoothed, Stated

__all__ = ["generate", "generate_expressions", "load", "load_expressions"]


def generate(problem: ScalarProblem, values: bool = True) -> str:
    """The source of a module that imports only JAX and NumPy. The same problem always gives the same text."""
    module = Module(problem)
    return module.text(_whole_system(module)) if values else _without_values(module, _whole_system(module))


def _without_values(module: Module, system: spec.System) -> str:
    """Terms are given their numbers. So problems that differ only in those run one text, and are compiled once."""
    return module.text(replace(system, numbers=tuple(replace(one, value=0.0) for one in system.numbers)))


def load(problem: ScalarProblem, fineness: int = 1) -> spec.System:
    """Runs the text that `generate` gives, and wraps its functions. `fineness` multiplies inner integrals' nodes."""
    module = Module(problem, fineness)
    system = _whole_system(module)
    finer = (lambda: load(problem, 2 * fineness)) if module.has_inner_integrals else None
    primal = problem.primal and (lambda stated=problem.primal: spec.Primal(load(stated[0]), stated[1]))
    return replace(
        loaded(system, _without_values(module, system), module.host),
        finer=finer,
        primal=primal,
        linear=is_linear(problem),
    )


def load_expressions(problem: ScalarProblem, expressions: Mapping[str, sympy.Expr]) -> spec.System:
    """A system with no equations, whose `reports` are the expressions, with the integrals that they need.

    Its numbers begin with the same parameters and unknowns as those of `load`. A term has no region if its expression
    has no free coordinate.
    """
    module = Module(problem)
    system = _expressions(module, expressions)
    return loaded(system, _without_values(module, system), module.host)


def generate_expressions(problem: ScalarProblem, expressions: Mapping[str, sympy.Expr]) -> str:
    """The text that `load_expressions` runs, if that needs nothing of pinnc."""
    module = Module(problem)
    text = module.text(_expressions(module, expressions))
    if module.host:
        message = "a standalone module cannot tell which points lie in a solid, curved or very large shape of a file"
        raise error(message, problem.source.name, "export a grid or a `.vtu` file, or use `Solution.function`")
    return text


def _expressions(module: Module, expressions: Mapping[str, sympy.Expr]) -> spec.System:
    reports = {label: _value(module, "expression", label, value, label) for label, value in expressions.items()}
    return _system(module, 0, residuals=(), outputs={}, reports=reports)


def _whole_system(module: Module) -> spec.System:
    problem = module.problem
    labels = {one.label for one in (problem.unsplit or problem).equations if one.kind == "stated"}
    residuals = tuple(
        replace(
            module.term("residual", one.label, one.residual, one.region, one.span, one.origin),
            constrains=_constrains(one, labels),
        )
        for one in problem.equations
    )
    objectives = tuple(
        spec.Objective(
            module.term("objective", one.label, one.integrand, one.region, one.span), one.squared, one.penalty
        )
        for one in problem.objectives
    )
    observations = tuple(_samples(module, "observed", measured) for measured in problem.observations)
    trained = len(module.integrals)

    def stated(kind: str, label: str, value: Stated) -> spec.Term:
        return _value(module, kind, label, value.expression, value.span)

    def closed_form(kind: str, name: str, value: Stated) -> spec.Term:
        return module.term(kind, name, unfold_fluxes(value.expression), outputs[name].term.region, value.span)

    outputs = {
        function.name: spec.Output(
            module.term("output", function.name, function.applied, function.region, function.span),
            function.role,
            tuple(map(problem.coordinates.index, function.applied.args)),
            _drifts(module, function),
            function.whole,
            _shown(module, function),
        )
        for function in (*problem.functions, *(function for function, _ in problem.eliminated))
    }
    visits, laws = visits_and_laws(module)
    return _system(
        module,
        trained,
        residuals=residuals,
        objectives=objectives,
        observations=observations,
        outputs=outputs,
        cost=problem.cost and stated("cost", "cost", problem.cost),
        reports={name: stated("report", name, report) for name, report in problem.reports.items()},
        guesses={name: closed_form("guess", name, guess) for name, guess in problem.guesses.items()},
        exact={
            name: _samples(module, "measured", known)
            if isinstance(known, Measured)
            else closed_form("exact", name, known)
            for name, known in problem.exact.items()
        },
        curvature=tuple(
            module.term("curvature", one.label, one.integrand ** (2 if one.squared else 1), one.region, one.span)
            for one in problem.curvature
        ),
        smoothings=tuple(_smoothing(module, one) for one in problem.smoothings),
        projections=tuple(_projections(module)),
        visits=visits,
        laws=laws,
        modes=_modes(module),
    )


def _modes(module: Module) -> spec.Modes | None:
    problem, change = module.problem, module.problem.change()
    if not (spectrum := problem.spectrum):
        return None
    measure = change(problem.girth) * sympy.Mul(*map(change.scale, problem.space)) if change else problem.girth

    def factor(function: Function) -> sympy.Expr:
        """On what is trained, along a line."""
        return problem.shown(function).xreplace({function.applied: sympy.S.One})

    return spec.Modes(
        spectrum.own.name,
        tuple(entry.name for entry in spectrum.entries),
        {
            one.name: module.term("measure", one.name, measure * factor(one) ** 2, Whole(), spectrum.span)
            for one in problem.functions
            if (one.whole or one.name) in spectrum.normed
        },
        tuple(name for name, report in problem.reports.items() if not problem.differs_by_mode(report.expression)),
    )


def _shown(module: Module, function: Function) -> spec.Term | None:
    if (whole := module.problem.shown(function)) == function.applied:
        return None
    return module.term("whole", function.name, whole, function.region, function.span)


def _drifts(module: Module, function: Function) -> tuple[tuple[spec.Term, spec.Term], ...]:
    def term(kind: str, x: sympy.Symbol, expression: sympy.Expr) -> spec.Term:
        return module.term(kind, f"{x} for {function.name}", expression, function.region, function.span)

    found = drifts(module.problem, function) if function.role != "adjoint" else []
    return tuple((term("slope along", x, slope), term("position", x, position)) for x, slope, position in found)


def _smoothing(module: Module, one: Smoothed) -> spec.Smoothing:
    def term(label: str, expression: sympy.Expr) -> spec.Term:
        return module.term("smoothed", label, unfold_fluxes(expression), one.region, one.span)

    branches = (
        spec.Branch(term(f"branch {number} of {one.control}", expression), level)
        for number, (expression, level) in enumerate(one.branches, 1)
    )
    name, step = one.number.name, one.step.name if one.step else ""
    return spec.Smoothing(name, term(f"excess {name}", one.excess), one.control, step, one.equation, tuple(branches))


def _projections(module: Module) -> Iterator[spec.Projected]:
    """Each step divides a slope, which is clipped between distances of the value."""
    steps = [one.symbol for one in module.problem.unknowns if one.role == "step"]
    for equation, step in ((one, step) for one in module.problem.equations for step in steps if one.residual.has(step)):
        move = value = equation.residual
        while isinstance(move, Clip | Minimum | Maximum):
            value, *_, move = sorted(move.args, key=lambda part: part.has(step))
        numbers = [
            one.symbol.name for one in module.problem.unknowns if equation.region is None and value.has(one.symbol)
        ]
        parts = {"slope": move.xreplace({step: sympy.S.One}), "value": value}
        slope, value = (
            module.term(kind, f"in {equation.label}", unfold_fluxes(part), equation.region, equation.span)
            for kind, part in parts.items()
        )
        yield spec.Projected(equation.label, step.name, slope, value, *numbers)


def _constrains(equation: Equation, stated: set[str]) -> bool:
    """The stated equations do, with their jump conditions. So does slackness: it holds a met bound, or else a price."""
    return equation.kind in ("stated", "slackness", "continuity") or equation.balances in stated


def _system(module: Module, trained: int, **terms: Any) -> spec.System:
    """The record of all that was written. The first `trained` integrals are those that trained terms use."""
    problem = module.problem
    return spec.System(
        domain=problem.domain,
        coordinates=tuple(coordinate.name for coordinate in problem.coordinates),
        labels=problem.labels,
        functions=tuple(function.name for function in problem.functions),
        numbers=tuple(module.numbers),
        integrals=tuple(
            spec.Integral(term.label, term, index < trained, isinstance(node, Largest))
            for index, (node, term) in enumerate(module.integrals.items())
        ),
        **terms,
    )


def _value(module: Module, kind: str, label: str, expression: sympy.Expr, where: SourceSpan | str) -> spec.Term:
    """A term that is only evaluated, so that a derivative across a jump means the one on either side."""
    region = Whole() if expression.free_symbols & set(module.problem.coordinates) else None
    return module.term(kind, label, unfold_fluxes(expression), region, where)


def _samples(module: Module, kind: str, measured: Measured) -> spec.Samples:
    term = module.term(kind, measured.label, unfold_fluxes(measured.expression), Whole(), measured.span)
    return spec.Samples(term, measured.points, measured.values, measured.noise)
