"""Gradient equations: projection onto bounds, shrinkage for `abs`, and the elimination of controls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sympy
from sympy import Expr

from pinnc.derive.algebra import collected, combined, shortest
from pinnc.derive.calculus import carriers, holds, is_data, partials, replaced_here
from pinnc.derive.cells import PlaceCell
from pinnc.derive.lagrangian import patch, primals, statements, substituted, symbol
from pinnc.derive.sites import exact, indicator
from pinnc.derive.walls import bodies, faces_forward, on_body
from pinnc.diagnostics import error
from pinnc.geometry import Except, Region
from pinnc.model.nodes import Abs, Along, At, Clip, Maximum, Over, is_normal, sign, substitute, walk
from pinnc.model.problem import Function, ScalarProblem, Unknown


@dataclass(frozen=True)
class Projection:
    """The optimality condition 0 in slope + weight*sign(value - kink) + (the normal cone of the bounds).

    For any positive `step` it says that `value` is a fixed point of a projected gradient step of length 1/step.
    """

    label: str
    value: Expr
    slope: Expr
    lower: Expr
    upper: Expr
    step: Expr = sympy.S.One
    weight: Expr = sympy.S.Zero
    kink: Expr = sympy.S.Zero

    @property
    def plain(self) -> bool:
        """Whether the condition is just `slope = 0`."""
        return self.weight == 0 and (self.lower, self.upper) == (-sympy.oo, sympy.oo)

    @property
    def image(self) -> Expr:
        pull = shortest(self.slope - self.step * (self.value - self.kink))
        shrunk = pull if self.weight == 0 else sign(pull) * Maximum(Abs(pull) - self.weight, 0)
        move = (-shrunk) / self.step if shrunk.could_extract_minus_sign() else -(shrunk / self.step)
        return Clip(self.kink + move, self.lower, self.upper)

    @property
    def residual(self) -> Expr:
        """`value - image`, in a form in which a small move is not lost in the rounding of the value."""
        least, most = ((self.slope + way * self.weight) / self.step for way in (-1, 1))
        move = least if self.weight == 0 else Clip(self.value - self.kink, least, most)
        return Clip(move, *(-end if end.is_infinite else self.value - end for end in (self.upper, self.lower)))

    @property
    def sides(self) -> tuple[Expr, Expr]:
        return (self.slope, sympy.S.Zero) if self.plain else (self.value, self.image)


def bounds(declared: Function | Unknown) -> tuple[Expr, Expr]:
    if isinstance(declared, Function):
        return declared.lower, declared.upper
    return exact(declared.lower), exact(declared.upper)


def is_bounded(declared: Function | Unknown) -> bool:
    return bounds(declared) != (-sympy.oo, sympy.oo)


def projection(
    problem: ScalarProblem, label: str, declared: Function | Unknown, gradient: Expr, cells: Sequence[PlaceCell]
) -> Projection:
    """The condition for one control or number, where `gradient` is the coefficient of its variation."""
    u, targets = symbol(declared), primals(problem)

    def least(data: Expr) -> float:
        return min(cell.values(data).min() for cell in cells)

    if any(holds(bound, targets) for bound in bounds(declared)):
        raise error(
            f"the bounds of `{u.name}` depend on what is solved for",
            declared.span,
            "state such a bound by itself, with `<=` or `>=`",
        )
    if (acting := patch(problem, declared)) != 1:
        gradient = replaced_here(gradient, {acting: sympy.S.One})
        gradient = on_body(problem, gradient, declared.region) if bodies(problem) else gradient  # type: ignore[union-attr]
    terms = collected(gradient, lambda node: any(holds(kink, [u]) for kink in node.atoms(sign)))
    kinks = [key for key, factor in terms.items() if isinstance(key, sign) and not holds(factor, [u])]
    found = Projection(label, u, gradient, *bounds(declared))
    if kinks:
        rate = partials(kinks[0].args[0], [u]).get(u, sympy.S.Zero)
        kink = shortest(u - kinks[0].args[0] / rate) if rate.is_Rational and rate != 0 else u
        weight = terms.pop(kinks[0]) * sympy.sign(rate)
        if len(kinks) > 1 or holds(kink, targets) or not is_data(problem, weight) or least(weight) < 0:
            raise error(
                f"the optimum cannot be derived at this kink in `{u.name}`",
                declared.span,
                f"the cost may hold one `abs({u.name} - ...)`, with a known centre and a weight that is not negative",
            )
        found = replace(found, slope=combined(terms), weight=weight, kink=kink)
    step = shortest(partials(found.slope, [u]).get(u, sympy.S.Zero))
    plain = problem.chart.unscaled(step)[1] if problem.chart else step  # a size is positive
    known = problem.written_out(plain).xreplace(problem.parameters)
    if (
        (least(plain) > 0 and cells[0].never_zero(plain))
        if is_data(problem, plain)
        else known.is_positive and not holds(plain, [u])
    ):
        return replace(found, step=step)
    return found


def eliminate(problem: ScalarProblem, control: Function, condition: Projection) -> ScalarProblem:
    """The problem without a control that its one gradient equation defines locally, or else the same problem."""
    u = control.applied
    earlier = {other.applied: value for other, value in problem.eliminated}
    definition = _once_on_seams(problem, substitute(condition.image, earlier))
    others = tuple(equation for equation in problem.equations if equation.label != condition.label)
    uses = [
        statement.expression
        for statement in (*statements(problem), *problem.reports.values(), problem.cost)
        if statement
    ]
    uses = [use for use in uses if holds(use, [u])]
    if (
        holds(definition, [u])
        or definition.has(Over, Along)
        or any(read.axes for use in uses for read in problem.reads(use) if read.function == control.name)
        or (any(map(is_normal, definition.free_symbols)) and _has_other_normals(problem, control, uses))
    ):
        return problem
    without = substituted(replace(problem, equations=others), {u: definition})
    return replace(
        without,
        functions=tuple(function for function in problem.functions if function != control),
        eliminated=(*without.eliminated, (control, patch(problem, control) * definition)),
        guesses={name: guess for name, guess in problem.guesses.items() if name != control.name},
    )


def _once_on_seams(problem: ScalarProblem, definition: Expr) -> Expr:
    """Bodies are closed. Where a definition has a term for each, a point that two share takes that of the first."""
    own = {body: step for body in bodies(problem) if definition.has(step := indicator(problem, body))}
    steps: dict[Expr, Region] = {}
    for index, (body, step) in enumerate(own.items()):
        for other in list(own)[:index]:
            if not problem.domain.overlap(body, other):
                steps[step] = Except(steps.get(step, body), other)
    return definition.xreplace({step: indicator(problem, part) for step, part in steps.items()})


def _has_other_normals(problem: ScalarProblem, control: Function, uses: list[Expr]) -> bool:
    """Whether a control is read at another place, or from the other side of an interface."""
    u, nodes = control.applied, [node for use in uses for node in walk(use) if isinstance(node, At | Over)]
    regions = [control.region, *(node.region for node in nodes if isinstance(node, Over) and holds(node, [u]))]
    regions += [equation.region for equation in problem.equations if equation.region and holds(equation.residual, [u])]
    elsewhere = any(isinstance(node, At) and carriers(node, [u]) for node in nodes)
    return elsewhere or not all(faces_forward(problem, region) for region in regions)
