"""What a problem must be to have modes: steady, and linear and homogeneous in its fields."""

import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import sympy
from sympy.functions.elementary.piecewise import ExprCondPair

from pinnc.components import other_part, part_names, whole_name
from pinnc.diagnostics import SourceSpan
from pinnc.model.faults import Faults
from pinnc.model.nodes import Along, At, Flux, Over, differentiate, substitute, unfold_fluxes, walk
from pinnc.model.problem import Equation, ScalarProblem, Unknown
from pinnc.model.scope import Spectrum
from pinnc.syntax import tree

Degrees = frozenset[tuple[float, float]]  # of each term of a sum: in the fields, and in some numbers
_CONSTANT = frozenset({(0.0, 0.0)})
_BY_GUESS = "or state the eigenvalue as an `unknown`, with a `guess` and a condition such as `int(u^2) = 1`"


def refuse_beside_modes(program: tree.Program, spectrum: Spectrum, faults: Faults) -> None:
    for span, what, hint in _strangers(program, spectrum):
        faults.add(f"a problem with an `eigenvalue` cannot have {what}", span, hint)
    faults.stop_if_any()


def _strangers(program: tree.Program, spectrum: Spectrum) -> Iterator[tuple[SourceSpan, str, str]]:
    for one in (part for line in program.statements for part in (line, *getattr(line, "functions", ()))):
        match one:
            case tree.Time():
                yield one.span, "a `time`", f"remove it, and write `-{spectrum.own}*u` for `u_t` or `u_tt`"
            case tree.Minimize() | tree.Control() | tree.Adjoint() | tree.Equation(relation="<=" | ">="):
                yield one.span, "a cost, a control or a bound", f"remove it; {_BY_GUESS}"
            case tree.Observe():
                yield one.span, "an `observe`", f"remove it; {_BY_GUESS}"
            case tree.Unknown() | tree.Law():
                yield one.span, "another unknown", f"give it a value; {_BY_GUESS}"
            case tree.RangedParam() | tree.Experiment():
                yield one.span, "a ranged `param` or an `experiment`", f"solve for each `--set {one.name.text}=VALUE`"
            case tree.Guess():
                yield one.span, "a `guess`", "remove it: modes need none"
            case tree.Exact() | tree.ExactFrom() if len(spectrum.entries) > 1:
                yield one.span, "one `exact` for several modes", "remove it, and compare by `eval`"


def with_spectrum(problem: ScalarProblem, spectrum: Spectrum, faults: Faults) -> ScalarProblem:
    """The eigenvalues become unknown numbers, once each equation is seen to be `A u = eigenvalue*B u`."""
    degrees = _degrees(problem, {spectrum.own})
    for equation in problem.equations:
        if fault := _fault(equation, degrees(equation.residual), spectrum):
            faults.add(fault[0], equation.span, fault[1])
    faults.stop_if_any()
    _check_phases(problem, faults)
    slopes = (differentiate(unfold_fluxes(one.residual), spectrum.own) for one in problem.equations)
    multiplied = {read.function for slope in slopes for read in problem.reads(slope)}
    groups = {one.group for one in problem.functions if one.name in multiplied}
    if not groups:
        hint = f"put it in one, as in `-lap(u) = {spectrum.own}*u`"
        faults.add(f"the eigenvalue `{spectrum.own}` is in no equation", spectrum.span, hint)
    faults.stop_if_any()
    return replace(
        problem,
        unknowns=tuple(Unknown(one, 0.0, spectrum.span) for one in dict.fromkeys((spectrum.own, *spectrum.entries))),
        spectrum=replace(spectrum, normed=frozenset(one.name for one in problem.functions if one.group in groups)),
    )


def _fault(equation: Equation, degrees: Degrees, spectrum: Spectrum) -> tuple[str, str] | None:
    name, residual = spectrum.own, equation.residual
    if spectrum.is_vector and residual.has(*spectrum.entries):
        return "an equation cannot read another mode's eigenvalue", f"write `{name}` alone, for each mode's own"
    if any(fields > 1 for fields, _ in degrees):
        hint = "remove it: modes are normalized already" if equation.region is None else f"linearize it; {_BY_GUESS}"
        return "this is not linear in the fields, as an equation for modes must be", hint
    if any(fields < 1 for fields, _ in degrees):
        hint = "remove the term that holds no field: loads and given values do not change the modes"
        return "this is not homogeneous, as an equation for modes must be", hint
    if any(own > 1 for _, own in degrees):
        hint = f"make what multiplies the field, such as `{name}^2`, the eigenvalue, and `report` `{name}`; {_BY_GUESS}"
        return f"this is not linear in the eigenvalue `{name}`", hint
    if any(isinstance(node, Over) for node in walk(differentiate(unfold_fluxes(residual), name))):
        return f"the eigenvalue `{name}` cannot multiply an integral", f"remove that term; {_BY_GUESS}"
    return None


def _check_phases(problem: ScalarProblem, faults: Faults) -> None:
    """A mode times a complex number must be the same mode, or it is not clear how many there are."""
    parts = {one.name: one.applied for one in problem.functions if other_part(one.name)}
    for field in (one for one in problem.functions if parts and one.name not in parts):
        faults.add("the fields of a mode must be all real or all complex", field.span, "add `in complex`")
    faults.stop_if_any()
    pairs = zip(*[iter(parts.values())] * 2, strict=True)
    turned = {old: new for real, imaginary in pairs for old, new in ((real, -imaginary), (imaginary, real))}
    residuals = {one.label: unfold_fluxes(one.residual) for one in problem.equations if parts}
    for one in (one for one in problem.equations if parts and one.label != part_names(whole_name(one.label))[1]):
        other = residuals.get(other_part(one.label) or "")
        if other is None or sympy.expand_mul(substitute(residuals[one.label], turned) + other) != 0:
            hint = "leave out `re`, `im` and `conj` of the fields; or state their parts as real fields"
            faults.add("this is not linear over the complex numbers, as an equation for modes must be", one.span, hint)


def refuse_bare_eigenvalue(problem: ScalarProblem, faults: Faults) -> None:
    """An `unknown` in a linear, homogeneous problem: zero solves that, whatever the unknown is."""
    if (
        len({whole_name(one.symbol.name) for one in problem.unknowns}) != 1
        or problem.minimize
        or problem.observations
        or problem.time is not None
    ):
        return
    unknown, degrees = problem.unknowns[0], _degrees(problem, ())
    if problem.equations and all(degrees(one.residual) == {(1, 0)} for one in problem.equations):
        name = whole_name(unknown.symbol.name)
        hint = f"for the five lowest modes write `eigenvalue {name}[5]`; for one, add a `guess` and `int(u^2) = 1`"
        faults.add(f"zero solves this problem, whatever `{name}` is", unknown.span, hint)


def _degrees(problem: ScalarProblem, numbers: Collection[sympy.Symbol]) -> Callable[[sympy.Basic], Degrees]:
    """Zero has no terms, and what is no polynomial has an infinite degree."""
    fields = {one.applied for one in problem.functions}

    def opaque(parts: list[Degrees]) -> Degrees:
        held = (any(term[index] for part in parts for term in part) for index in (0, 1))
        return frozenset({tuple(math.inf if own else 0.0 for own in held)})  # type: ignore[arg-type]

    def product(parts: list[Degrees]) -> Degrees:
        def times(first: Degrees, second: Degrees) -> Degrees:
            return frozenset((min(a + c, 2), min(b + d, 2)) for (a, b), (c, d) in itertools.product(first, second))

        return functools.reduce(times, parts)

    @functools.cache
    def degrees(node: sympy.Basic) -> Degrees:
        if node in fields or node in numbers:
            return frozenset({(1, 0) if node in fields else (0, 1)})
        if problem.parameters.get(node, node) == 0:
            return frozenset()
        parts = list(map(degrees, node.args))
        match node:
            case sympy.Add() | sympy.Piecewise():
                return frozenset().union(*parts)
            case sympy.Mul():
                return product(parts)
            case sympy.Derivative() | At() | Over() | Along() | Flux() | ExprCondPair():
                return product([parts[0], opaque(parts[1:])])
        return opaque(parts) if parts else _CONSTANT

    return degrees
