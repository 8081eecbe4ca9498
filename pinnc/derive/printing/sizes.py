"""What `derive` says of a size that varies: the map to the fixed domain, and the transversality condition."""

import itertools
from collections.abc import Iterator

import sympy
from sympy import Expr

from pinnc.derive.algebra import cancelled, expanded, shortest
from pinnc.derive.calculus import partials
from pinnc.derive.lagrangian import lagrangian, primals
from pinnc.derive.printing.equations import Line
from pinnc.derive.printing.spelling import Speller
from pinnc.derive.sites import exact
from pinnc.geometry import Slice, Whole
from pinnc.model.chart import Chart
from pinnc.model.mapping import Change
from pinnc.model.nodes import Along, At, Clip, Maximum, Minimum, Over, differentiate, substitute, switches, walk
from pinnc.model.problem import Equation, ScalarProblem
from pinnc.syntax import tree


def sections(speller: Speller) -> dict[str, list[Line]]:
    return {"Free final time": list(_free_time(speller)), "Solved on a fixed domain": list(_stretches(speller))}


def _fresh(problem: ScalarProblem, stem: str) -> sympy.Symbol:
    taken = {*problem.names, *(one.group for one in problem.functions)}
    names = (stem + "0" * count for count in itertools.count())
    return sympy.Symbol(next(name for name in names if name not in taken), real=True)


def _stretches(speller: Speller) -> Iterator[Line]:
    problem = speller.problem
    chart, renamed = problem.chart or Chart.plain(), {}
    for x, (_, _, span) in chart.stretches.items():
        axis = problem.coordinates.index(x)
        fixed = _fresh(problem, "tau" if x == problem.time else f"xi{axis + 1}" if problem.domain.space > 1 else "xi")
        statement = tree.Equation(None, speller.spelled(x), "=", speller.spelled(chart.position(x, fixed)), None, None)
        ends = f"{problem.domain.lower[axis]:g} to {problem.domain.upper[axis]:g}"
        yield Line("", statement, f"line {span.line}; {fixed} runs from {ends}")
        renamed[x] = fixed
    for function in problem.functions:
        if (form := chart.forms.get(function.applied)) and problem.shown(function) != function.applied:
            change = Change(chart, problem.domain, problem.coordinates)
            rest = _fresh(problem, "".join(filter(str.isalnum, function.name)) + "rest")
            value = form.base + rest * change.ends.weighted(sympy.S.One, function.applied, ()).xreplace(renamed)
            statement = tree.Equation(None, speller.spelled(function.applied), "=", speller.spelled(value), None, None)
            yield Line("", statement, f"{rest} is trained and judged")


def _free_time(speller: Speller) -> Iterator[Line]:
    """Along a solution dH/dt is H's own rate, so the mean of H + (t - t0)*H_t is H at the end.

    That mean is the integral in the gradient of the final time. Where it is not, nothing is said.
    """
    problem = speller.problem
    stated, chart, t = problem.unmapped, problem.chart, problem.time
    if not (stated and chart and problem.cost and t in chart.stretches) or problem.space or problem.objectives:
        return
    start, length, _ = chart.stretches[t]
    if not start.is_number or len(length.free_symbols) != 1 or (hamiltonian := _hamiltonian(stated)) is None:
        return
    (final,) = length.free_symbols
    equation = next((one for one in problem.equations if one.label == f"gradient {final}"), None)
    if equation is None or len(integrals := (slope := _slope(equation, final)).atoms(Over)) != 1:
        return
    (integral,), rate = integrals, differentiate(length, final)
    mean = (hamiltonian + (t - start) * _own_rate(stated, hamiltonian, t)) / length
    controls = {function.applied: value for function, value in problem.eliminated}
    expected = substitute(problem.written_out(rate * mean), controls)
    explicit = substitute(problem.written_out(differentiate(hamiltonian, final)), controls)
    factor = differentiate(slope.xreplace({integral: (mark := sympy.Dummy())}), mark)
    found = problem.written_out(factor * integral.integrand)
    step = cancelled(expanded(expected + explicit) / expanded(found))  # of the projection on the bounds
    if integral.region != Whole() or step == 0 or not step.free_symbols <= {final, *problem.parameters}:
        return
    name, end = _fresh(problem, "H"), Slice(0, float(problem.domain.upper[0]))
    rest = step * slope.xreplace({integral: sympy.S.Zero}) + problem.over(differentiate(hamiltonian, final), Whole())
    here = {
        read: read.body for read in walk(rest, closed=(Over,)) if _is_at(read, t, start + length * exact(end.value))
    }
    left = speller.spelled(name + shortest(rest.xreplace(here) / rate))
    yield Line("Hamiltonian", tree.Let(tree.Name(name.name), (), speller.expression(hamiltonian)))
    statement = tree.Equation(None, left, "=", tree.Number("0"), *speller.regions.clauses(end))
    yield Line("transversality", statement, f"what `{equation.label}` comes to, unless {final} is at a bound")


def _is_at(read: sympy.Basic, t: sympy.Symbol, time: Expr) -> bool:
    return isinstance(read, At) and expanded(read.place[t] - time) == 0


def _slope(equation: Equation, final: sympy.Symbol) -> Expr:
    """The derivative of the Lagrangian, out of `T = max(T - slope, 0)`."""
    if equation.lhs == final and isinstance(equation.rhs, Clip | Maximum | Minimum):
        return final - next(part for part in equation.rhs.args if part.has(Over) or part is equation.rhs.args[-1])
    return equation.residual


def _hamiltonian(stated: ScalarProblem) -> Expr | None:
    """L - sum(x'*dL/dx') for the Lagrangian's density L, if that is local, continuous and linear in the rates."""
    integrals = sympy.Add(*(term.expression for term in lagrangian(stated).terms))
    shares = {one: sympy.Dummy() for one in integrals.atoms(Over) if one.region == Whole()}
    marked = integrals.xreplace(shares)
    density = sympy.Add(*(differentiate(marked, mark) * one.integrand for one, mark in shares.items()))
    written = stated.written_out(density)
    if written.has(At, Along, Over, *shares.values()) or switches(written):
        return None
    rates = {read: slope for read, slope in partials(density, primals(stated)).items() if read.is_Derivative}
    hamiltonian = density.xreplace(dict.fromkeys(rates, sympy.S.Zero))
    plain = all(read.derivative_count == 1 and not slope.has(*rates) for read, slope in rates.items())
    return shortest(hamiltonian) if plain else None


def _own_rate(stated: ScalarProblem, hamiltonian: Expr, t: sympy.Symbol) -> Expr:
    """With every function held still."""
    rate = differentiate(stated.written_out(hamiltonian), t)
    return rate.xreplace(dict.fromkeys(rate.atoms(sympy.Derivative), sympy.S.Zero))
