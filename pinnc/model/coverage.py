"""With several bodies, what a file easily leaves out: an equation on one of them, or the conditions between two."""

import numpy as np

from pinnc.geometry import Either, Interface, Region, Where, Whole
from pinnc.model.bodies import described, lies_in, shape_name, shape_of
from pinnc.model.faults import Faults
from pinnc.model.nodes import Along, At, Over, walk
from pinnc.model.problem import Equation, Function, ScalarProblem
from pinnc.model.regions import is_interior

SAMPLES = 64  # on each body, at which equations and fields are counted


def check_coverage(problem: ScalarProblem, faults: Faults) -> None:
    fields = [one for one in problem.functions if one.role == "field" and set(problem.space) <= set(one.applied.args)]
    bodies = list(dict.fromkeys(one.region for one in fields if isinstance(one.region, Where)))
    if not bodies:
        return
    _check_controls(problem, bodies, faults)
    interior = [one for one in problem.equations if is_interior(one.region)]
    readers = {field: own for field in fields if (own := [one for one in interior if one.residual.has(field.applied)])}
    for field, equations in readers.items():
        if not lies_in(problem.domain, field.region, Either(tuple(one.region or Whole() for one in equations))):
            _add_missing(field, equations, bodies, faults)
            return
    if not problem.observations and not problem.minimize:  # else data or a cost may take an equation's place
        _check_count(problem, readers, interior, bodies, faults)
        for body in bodies:
            _check_outline(problem, body, [field for field in readers if field.region == body], interior, faults)


def _check_controls(problem: ScalarProblem, bodies: list[Where], faults: Faults) -> None:
    """A control is 0 outside its patch, so a term that a field confines to another body would be lost in silence."""
    uses = [(one.residual, one.region, one.span) for one in problem.equations]
    if cost := problem.minimize:
        uses += [(node.integrand, node.region, cost.span) for node in walk(cost.expression) if isinstance(node, Over)]
    for control in (one for one in problem.functions if one.role == "control" and is_interior(one.region)):
        for expression, region, span in uses:
            body = next((body for body in bodies if body == region), None)
            here = control.applied in walk(expression, closed=(At, Over, Along))
            if body and here and not problem.domain.overlap(body, control.region):
                message = f"`{control.group}` does not act on {described(body)}, to which this is confined"
                faults.add(message, span, "keep it apart from the fields of other bodies, as in `int(A^2) + int(u^2)`")
                return


def _add_missing(field: Function, equations: list[Equation], bodies: list[Where], faults: Faults) -> None:
    message = f"`{field.group}` has no equation on a part of where it lives"
    for equation in equations:
        if body := next((body for body in bodies if body == equation.region != field.region), None):
            name = shape_name(body) if described(body).startswith("`") else "SHAPE"
            hint = f"guard what lives there with `if(inside({name}), ..., 0)`, or declare `{field.group}` `on {name}`"
            faults.add(f"{message}: this one holds only on {described(body)}", equation.span, hint)
            return
    faults.add(message, equations[0].span, "add one for the rest, or declare the field `on` a smaller shape")


def _check_count(
    problem: ScalarProblem,
    readers: dict[Function, list[Equation]],
    interior: list[Equation],
    bodies: list[Where],
    faults: Faults,
) -> None:
    """A field may be in another's equation where it lacks its own."""
    domain, rng = problem.domain, np.random.default_rng(0)
    regions: list[Region] = [Whole(), *bodies]
    at = np.vstack([domain.sample(region, SAMPLES, rng).at for region in regions])
    living = {field: domain.contains(field.region, at) for field in readers}
    holding = {equation: domain.contains(equation.region or Whole(), at) for equation in interior}
    short = np.sum(list(holding.values()), axis=0) < np.sum(list(living.values()), axis=0)
    for field, equations in readers.items():
        lacking = [one for one in equations if (short & living[field] & ~holding[one]).any()]
        if lacking and not short[living[field]].all():
            _add_missing(field, lacking, bodies, faults)
            return


def _check_outline(
    problem: ScalarProblem, body: Where, fields: list[Function], interior: list[Equation], faults: Faults
) -> None:
    """An equation of second order needs a condition all around its body, and `boundary` is only the domain's."""
    domain, names = problem.domain, {field.name for field in fields}
    reads = (read for one in interior if one.region == body for read in problem.reads(one.residual))
    elliptic = [r.function for r in reads if r.function in names and sum(a < domain.space for a in r.axes) > 1]
    stated = [
        one for one in problem.equations if one not in interior and one.residual.has(*(f.applied for f in fields))
    ]
    outline = Interface(shape_of(body))
    if not elliptic or domain.is_empty(outline) or any(one.residual.has(At, Over, Along) for one in stated):
        return
    covering = tuple(one.region for one in stated if one.region and domain.overlap(outline, one.region))
    if not covering or not lies_in(domain, outline, Either(covering)):
        field = next(field for field in fields if field.name == elliptic[0])
        hint = "add conditions `on interface(A, B)`; `boundary` is only that of the whole domain"
        place = f"{'on a part of ' * bool(covering)}where {described(body)} ends inside the domain"
        faults.add(f"`{field.group}` has no condition {place}", field.span, hint)
