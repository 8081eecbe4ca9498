"""What a verdict says of each law: the values that were visited, and how well the data determine it there."""

from dataclasses import replace

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.estimate import propagation
from pinnc.estimate.laws import along, size_of
from pinnc.estimate.visits import visited
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate
from pinnc.verdict import Verdict


def with_visited(verdict: Verdict, task: Task, solution: Approximation, known: bool = False) -> Verdict:
    """A law that the data hardly determine has not converged. If they are `known`, the laws have the visited values."""
    for law in task.system.laws:
        ends = law.visited if known else visited(task, (one for one in law.visits if one.trained), solution)
        verdict, points = replace(verdict, visited={**verdict.visited, law.name: ends}), along(task.domain, ends)
        values, (lower, upper) = evaluate(law.value, points, solution), (law.visits[0].lower, law.visits[0].upper)
        if verdict.converged and max(lower - ends[0], ends[1] - upper) > max(policy.TABLE_SLACKS) * (upper - lower):
            remark = f"the solution reads `{law.name}` a little beyond its range, which is {lower:g} to {upper:g}"
            verdict = replace(verdict, remarks=(*verdict.remarks, remark))
        if law.exact:
            exact = evaluate(law.exact, points, solution)
            verdict = replace(
                verdict, errors={**verdict.errors, law.name: size_of(values - exact) / (size_of(exact) or 1.0)}
            )
        if verdict.converged and verdict.deviations:
            errors = propagation.standard_errors(law.value, points, solution, verdict.deviations)
            if not size_of(errors) <= policy.UNDETERMINED * size_of(values):
                where = f"{law.visits[0].variable} = {points.at[errors.argmax(), 0]:.4g}"
                message = f"the data leave the law `{law.name}` undetermined, most of all near {where}"
                hint = f"measure more, or state a value of it, as in `{law.name}({ends[0]:.4g}) = ...`"
                verdict = replace(verdict, converged=False, message=message, hint=hint)
    return verdict
