"""A verdict for people: its numbers with only the digits that mean something."""

import decimal
import math
from collections.abc import Iterator

from pinnc.components import modulus, other_part, whole_name
from pinnc.model.problem import ScalarProblem
from pinnc.results.reach import Reach
from pinnc.verdict import Verdict

UNJUDGED_DIGITS, MOST_DIGITS = 3, 15


def status(verdict: Verdict) -> str:
    return "converged" if verdict.converged else "not converged"


def estimate(verdict: Verdict) -> str:
    return f"error estimate {verdict.estimate:.1e}" if math.isfinite(verdict.estimate) else "no error estimate"


def described(verdict: Verdict, reach: Reach | None) -> Iterator[str]:
    """The lines that `pinnc solve` prints."""
    yield f"{status(verdict)} after {verdict.seconds:.1f} s and {verdict.steps} steps: {estimate(verdict)}"
    if reach:
        yield f"  {reach}"
    for name, value in (*verdict.unknowns.items(), *verdict.reports.items()):
        yield f"  {stated(verdict, name, value)}"
    if verdict.cost is not None:
        yield f"  {stated(verdict, 'cost', verdict.cost, ': ')}"
    for name, (low, high) in verdict.visited.items():
        yield f"  {name} is a law, visited from {low:.4g} to {high:.4g}: `eval` and `plot` give its values"
    for name, times in verdict.switches.items():
        digits = _digits(1.0, verdict.estimate) if math.isfinite(verdict.estimate) else UNJUDGED_DIGITS
        yield f"  {name} switches at {', '.join(_number(time, digits) for time in times) or 'no point'}"
    if verdict.misfit is not None:
        yield f"  misfit: {_number(verdict.misfit, UNJUDGED_DIGITS)}"
    for name, size in {whole_name(name): size for name, size in verdict.errors.items()}.items():
        yield f"  error of {name} against `exact`: {f'{size:.1e}' if math.isfinite(size) else 'not known'}"
    for remark in verdict.remarks:
        yield f"  {remark}"


def ranged(problem: ScalarProblem) -> Iterator[str]:
    """A line for each report that is no number."""
    reports = {function.group: function.applied.args for function, _ in problem.eliminated if function.role == "report"}
    for name, parameters in reports.items():
        yield f"  {name} is a function of {', '.join(map(str, parameters))}: `eval` and `plot` give its values"


def stated(verdict: Verdict, name: str, value: float, sign: str = " = ") -> str:
    """A bound, or a value whose last digit or two are in doubt, by its estimate or its standard error."""
    spread = verdict.standard_errors.get(name, math.nan)
    noise = f" +/- {spread:.2g}" if 0 < spread < math.inf else ""
    if name in verdict.zero_within:
        return _bounded(name, verdict.zero_within[name], noise)
    relative = verdict.estimates.get(name, verdict.estimate)
    doubt = relative * (modulus(name, verdict.unknowns) if name in verdict.unknowns else abs(value))
    if abs(value) <= doubt < math.inf and other_part(name) and relative < 1:  # a part of a complex number has no digit
        return _bounded(name, 2 * doubt, noise)
    digits = _digits(value, doubt) if math.isfinite(relative) else UNJUDGED_DIGITS
    if noise:
        digits = min(digits, _digits(value, spread) + 1)
    return f"{name}{sign}{_number(value, digits)}{noise}"


def _bounded(name: str, bound: float, noise: str) -> str:
    upwards = decimal.Context(1, decimal.ROUND_UP).create_decimal(repr(float(bound)))
    return f"|{name}| < {float(upwards):.0e}{noise}"


def _digits(value: float, doubt: float) -> int:
    """The significant digits down to the first one of the doubt."""
    if not (math.isfinite(value) and math.isfinite(doubt) and value and doubt):
        return MOST_DIGITS if value else 1
    return min(max(math.floor(math.log10(abs(value))) - math.floor(math.log10(doubt)) + 1, 1), MOST_DIGITS)


def _number(value: float, digits: int) -> str:
    """Zeros at the end are digits too."""
    return f"{value:#.{digits}g}".replace(".e", "e").removesuffix(".") if math.isfinite(value) else "not known"
