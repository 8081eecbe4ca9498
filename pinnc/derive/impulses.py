"""Which functions an impulse makes jump. That follows from which derivatives in time each equation reads.

A function's top derivative is its highest in time. The Dirac term of a loaded equation goes to the top derivatives in
it, and from there to the other equations that hold them.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import sympy

from pinnc.derive.algebra import collected, combined
from pinnc.derive.calculus import CARRIERS, ELSEWHERE, jet
from pinnc.derive.sites import restricted
from pinnc.diagnostics import PinncError, SourceSpan, error
from pinnc.geometry import Slice, Whole
from pinnc.model.nodes import Along, Largest, Over, walk
from pinnc.model.problem import Equation, Partial, ScalarProblem


@dataclass(frozen=True)
class Impulse:
    """What happens at an instant at which some equations are loaded."""

    axis: int
    leading: Mapping[str, sympy.Expr]  # of each equation that the load reaches: its terms with a derivative in time
    orders: Mapping[str, int]  # of each function's top derivative
    jumping: tuple[str, ...]  # the functions that jump, or whose derivative below the top one does

    def is_continuous(self, read: Partial) -> bool:
        return read.axes.count(self.axis) < max(self.orders.get(read.function, 0), 1) - (read.function in self.jumping)


class Couplings:
    """The structure in time of `equations`, which hold no `Delta`. It is the same at every instant."""

    def __init__(self, problem: ScalarProblem, equations: Iterable[Equation]) -> None:
        self.problem, self.axis = problem, problem.domain.space
        self.equations = {e.label: e for e in equations}
        self.inside = [label for label, e in self.equations.items() if e.region == Whole() or restricted(e.region)]
        self.reads = {label: problem.reads(e.residual) for label, e in self.equations.items()}
        every = sorted((r.axes.count(self.axis), r.function) for label in self.inside for r in self.reads[label])
        self.orders = {name: order for order, name in every}
        self.tops = {label: self._tops(self.reads[label]) for label in self.inside}
        self.of_values = functools.cache(self._of_values)

    def _tops(self, reads: Iterable[Partial]) -> set[str]:
        return {r.function for r in reads if r.axes.count(self.axis) >= max(self.orders.get(r.function, 0), 1)}

    def _reach(self, loaded: tuple[str, ...]) -> tuple[list[str], set[str], set[str]]:
        """The equations that the load reaches, the functions of their top derivatives, and those that may jump."""
        reached = _connected(loaded, self.tops)
        functions = set().union(*(self.tops[label] for label in reached))
        return reached, functions, functions - _held([self.tops[label] for label in reached if label not in loaded])

    def _of_values(self, loaded: tuple[str, ...]) -> Impulse | None:
        """None if the load concerns no function of first order, so that only derivatives jump."""
        concerned = self._reach(loaded)[2].union(*(self.tops[label] for label in loaded))
        return self.spread(loaded) if any(self.orders[name] == 1 for name in concerned) else None

    def spread(self, loaded: tuple[str, ...]) -> Impulse:
        reached, functions, jumping = self._reach(loaded)
        span = self.equations[loaded[0]].span
        if len(reached) != len(functions):
            raise unbalanced(span)
        leading = {label: self._leading(self.equations[label].residual) for label in reached}
        direct = Impulse(self.axis, leading, self.orders, tuple(sorted(jumping)))
        self._require_pointwise(jumping)
        return Impulse(self.axis, leading, self.orders, (*direct.jumping, *self._followers(direct, span)))

    def _leading(self, residual: sympy.Expr) -> sympy.Expr:
        def leads(node: sympy.Expr) -> bool:
            return any(self.problem.time in jet(part)[1] for part in walk(node, closed=CARRIERS))

        return combined({key: factor for key, factor in collected(residual, leads).items() if key != 1})

    def _followers(self, direct: Impulse, span: SourceSpan) -> list[str]:
        """The functions with no derivative in time that jump with the others, each by an equation of its own."""
        slaves = {
            label: {r.function for r in self.reads[label] if not self.orders[r.function]}
            for label in self.inside
            if not self.tops[label]
        }
        broken = [label for label in slaves if not all(map(direct.is_continuous, self.reads[label]))]
        reached = _connected(broken, slaves)
        followers = set().union(*(slaves[label] for label in reached))
        if len(reached) > len(followers):
            raise unbalanced(span)
        return sorted(followers)

    def _require_pointwise(self, jumping: set[str]) -> None:
        """A jump is worked out point by point, so no top derivative may tie one point to another."""
        for label, equation in self.equations.items():
            if isinstance(equation.region, Slice) and equation.region.axis == self.axis:
                continue
            far = sympy.Tuple(*(n for n in walk(equation.residual, closed=ELSEWHERE) if isinstance(n, ELSEWHERE)))
            mixed = [r for r in self.reads[label] if label not in self.tops or set(r.axes) != {self.axis}]
            timed = self.problem.reads(far) if equation.region else ()
            for name in sorted(self._tops([*mixed, *timed]) & jumping):
                message = f"an impulse makes `{name}` jump, so its rate here is infinite, and ties points together"
                raise error(message, equation.span, "spread the impulse over a short time, with `if(...)`")


def require_forward(problem: ScalarProblem, name: str, span: SourceSpan) -> None:
    """Refuses a jump in a problem that cannot be solved from one instant to the next."""
    obstacles = {
        "`minimize`": problem.minimize or problem.cost,
        "`observe`": problem.observations,
        "an `unknown`": problem.unknowns,
        "a ranged parameter": problem.domain.ranges,
    }
    for obstacle in (words for words, present in obstacles.items() if present):
        message = f"this makes `{name}` itself jump, which cannot be combined with {obstacle}"
        raise error(message, span, "spread the impulse, or a value in the cost, over a short time, with `if(...)`")


def require_summable(problem: ScalarProblem, jumps: Iterable[Equation]) -> None:
    """Refuses a report that integrates the rate of a function that jumps, as no rule would hold its Dirac terms."""
    jumping, time = {read.function for one in jumps for read in problem.reads(one.residual)}, problem.domain.space
    for report in problem.reports.values() if jumping else ():
        for node in walk(problem.written_out(report.expression)):
            instant = isinstance(node, Over) and isinstance(node.region, Slice) and node.region.axis == time
            spatial = isinstance(node, Along) and node.variable in problem.space
            if isinstance(node, Over | Along) and not (instant or spatial or isinstance(node, Largest)):
                for read in problem.reads(node.integrand):
                    if read.function in jumping and time in read.axes:
                        hint = "write the rate out from its equation, or take a difference of values"
                        raise error(f"this integrates the rate of `{read.function}`, which jumps", report.span, hint)


def ambiguous(span: SourceSpan) -> PinncError:
    hint = "let it depend only on what is continuous; for `u' = c*u*delta(t - a)`, solve for `log(u)`"
    return error("this impulse is ambiguous: it is multiplied by something that jumps there", span, hint)


def unbalanced(span: SourceSpan) -> PinncError:
    message = "the equations do not fix the jumps at this impulse: a constraint resists it, or a function is infinite"
    return error(message, span, "spread the impulse over a short time, with `if(...)`")


def _connected(seeds: Iterable[str], members: Mapping[str, set[str]]) -> list[str]:
    """The keys that a chain of shared members leads to from the seeds, in their own order."""
    holders = defaultdict(list)
    for key, names in members.items():
        for name in names:
            holders[name].append(key)
    found, pending = set(), list(seeds)
    while pending:
        if (key := pending.pop()) not in found:
            found.add(key)
            pending += [other for name in members[key] for other in holders.pop(name, ())]
    return [key for key in members if key in found]


def _held(unloaded: list[set[str]]) -> set[str]:
    """The functions that cannot jump: each is the last one left among the top derivatives of an unloaded equation."""
    held: set[str] = set()
    while fresh := {name for tops in unloaded if len(left := tops - held) == 1 for name in left}:
        held |= fresh
    return held
