"""Variations of expressions, and derivatives that keep their Dirac terms."""

import functools
from collections.abc import Collection, Mapping

import sympy
from sympy import Add, Expr
from sympy.core.function import AppliedUndef

from pinnc.derive.algebra import shortest, summed
from pinnc.diagnostics import SourceSpan, error
from pinnc.model.nodes import (
    Along,
    At,
    Flux,
    Inside,
    Over,
    at,
    differentiate,
    is_normal,
    rebuilt,
    sign,
    switches,
    unfold_fluxes,
    walk,
)
from pinnc.model.problem import ScalarProblem
from pinnc.spec import VARIATION

# An expression depends on a function only through these: a value, a derivative, a value elsewhere or an integral.
CARRIERS = (AppliedUndef, sympy.Derivative, At, Over, Along)
ELSEWHERE = (At, Over, Along)


@functools.lru_cache(maxsize=100_000)
def leaves(expression: sympy.Basic) -> frozenset[Expr]:
    """The symbols and applied functions in an expression, without the functions' own arguments."""
    if isinstance(expression, AppliedUndef | sympy.Symbol):
        return frozenset([expression])
    return frozenset().union(*map(leaves, expression.args))


def holds(expression: sympy.Basic, targets: Collection[Expr]) -> bool:
    return any(leaf in targets for leaf in leaves(expression))


def is_data(problem: ScalarProblem, expression: Expr) -> bool:
    """Whether an expression holds only coordinates, normals, parameters and their abbreviations."""
    known = {*problem.coordinates, *problem.parameters}
    written = problem.written_out(expression)
    return not problem.reads(written) and all(s in known or is_normal(s) for s in written.free_symbols)


def jet(carrier: Expr) -> tuple[Expr, tuple[sympy.Symbol, ...]]:
    """What a derivative is applied to, and the coordinates along which it is taken."""
    return (carrier.expr, carrier.variables) if isinstance(carrier, sympy.Derivative) else (carrier, ())


def derivative(problem: ScalarProblem, carrier: Expr) -> tuple[Expr, tuple[int, ...]]:
    """A value or a derivative, as its target and its sorted axes."""
    target, coordinates = jet(carrier)
    return target, tuple(sorted(map(problem.coordinates.index, coordinates)))


def carriers(expression: Expr, targets: Collection[Expr]) -> list[Expr]:
    """The outermost nodes through which an expression depends on the targets."""
    nodes = walk(expression, closed=CARRIERS)
    return [node for node in nodes if isinstance(node, (*CARRIERS, sympy.Symbol)) and holds(node, targets)]


def replaced_here(expression: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """The expression with values that hold at its own point only, and so not under an integral or elsewhere."""
    return expression.xreplace({**{node: node for node in expression.atoms(*ELSEWHERE)}, **values})


def partials(expression: Expr, targets: Collection[Expr]) -> dict[Expr, Expr]:
    """The partial derivative along each carrier, as if all were independent."""
    rates = []
    for term in Add.make_args(expression):
        masks = {carrier: _mask(index) for index, carrier in enumerate(carriers(term, targets))}
        masked, unmasks = term.xreplace(masks), {mask: carrier for carrier, mask in masks.items()}
        rates += [(carrier, differentiate(masked, mask).xreplace(unmasks)) for carrier, mask in masks.items()]
    return summed(rates)


def _mask(index: int) -> sympy.Symbol:
    return sympy.Symbol(f"carrier {index}", real=True)


def variation(target: Expr) -> Expr:
    """The direction in which a function or a number is varied. That of a number is a function of nothing."""
    return sympy.Function(VARIATION + target.name, real=True)(*target.args)


def vary(expression: Expr, targets: Collection[Expr]) -> Expr:
    """The first variation, away from jumps."""

    def varied(carrier: Expr) -> Expr:
        if isinstance(carrier, At):
            return at(vary(carrier.body, targets), carrier.place)
        if isinstance(carrier, Over | Along):
            return carrier.func(vary(carrier.integrand, targets), *carrier.args[1:])
        target, coordinates = jet(carrier)
        return functools.reduce(differentiate, coordinates, variation(target))

    return Add(*(rate * varied(carrier) for carrier, rate in partials(unfold_fluxes(expression), targets).items()))


def require_continuous(expression: Expr, targets: Collection[Expr], span: SourceSpan) -> None:
    """Refuses what jumps as a target changes, since its derivative would hold a Dirac term on an unknown surface."""
    for switch in switches(expression):
        if holds(switch, targets) and may_jump(expression, switch, targets):
            raise error(
                "this jumps where an unknown crosses a value, and the jump would have to be differentiated",
                span,
                "smooth the switch, for example with `tanh`",
            )


def may_jump(expression: Expr, switch: Expr, targets: Collection[Expr]) -> bool:
    """False if both sides agree where the switch is zero, which is seen only for a switch that can be solved."""
    if isinstance(switch, Inside):
        return True

    @functools.cache
    def side(node: sympy.Basic, value: int) -> sympy.Basic:
        if isinstance(node, sign) and node.args[0] in (switch, -switch):
            return sympy.S(value if node.args[0] == switch else -value)
        if isinstance(node, sympy.Rel) and (difference := node.lhs - node.rhs) in (switch, -switch):
            return node.func(value if difference == switch else -value, 0)
        return node if isinstance(node, CARRIERS) else rebuilt(node, lambda part: side(part, value))

    for carrier, rate in partials(switch, targets).items():
        if not holds(rate, targets):
            jump = side(expression, 1) - side(expression, -1)
            root = {carrier: shortest(carrier - switch / rate)}
            return shortest(at(jump, root) if carrier.is_Symbol else jump.xreplace(root)) != 0
    return True


def conserving_derivative(problem: ScalarProblem, expression: Expr, coordinate: sympy.Symbol) -> Expr:
    """The derivative, where the part that jumps along the coordinate stays a `Flux`."""
    smooth: list[Expr] = []
    jumping: list[Expr] = []
    for term in Add.make_args(expression):
        fixed = [switch for switch in switches(problem.written_out(term)) if not problem.reads(switch)]
        jumps = any(coordinate in switch.free_symbols for switch in fixed)
        (jumping if jumps and not isinstance(jet(term.as_coeff_Mul()[1])[0], Flux) else smooth).append(term)
    kept = sympy.Derivative(Flux(Add(*jumping)), coordinate) if jumping else 0
    return differentiate(Add(*smooth), coordinate) + kept
