"""What the equations say that a field is: a flow, a displacement, or the same thing as a field of the next body."""

import itertools
from collections.abc import Iterator

import sympy
from sympy.core.function import AppliedUndef

from pinnc.model.nodes import At, Over, differentiate, unfold_fluxes, walk
from pinnc.model.problem import Function, ScalarProblem
from pinnc.model.regions import is_interior
from pinnc.results.bodies import is_interface, shape_of

WIDEST_RATIO = 20  # of two fields on an interface, within which one scale of colours shows both
MOST_SCALARS = 8  # among which the components of a vector are looked for


class _Residual:
    """That of an equation, with a symbol for each function and derivative that it reads on the spot."""

    def __init__(self, problem: ScalarProblem, residual: sympy.Expr) -> None:
        residual, names = unfold_fluxes(problem.written_out(residual)), {}
        self.symbols: dict[tuple[str, tuple[int, ...]], sympy.Symbol] = {}
        for node in walk(residual, closed=(sympy.Derivative, At, Over)):
            if isinstance(node, At | Over):
                names[node] = sympy.Dummy(real=True)
            elif isinstance(node, AppliedUndef | sympy.Derivative):
                names[node] = self.symbols.setdefault(problem.reads(node)[0], sympy.Dummy(real=True))
        self.value = residual.xreplace(names | dict(problem.parameters))

    def rate(self, *reads: tuple[str, tuple[int, ...]]) -> sympy.Expr:
        """Its derivative with respect to each of them in turn."""
        found = self.value
        for name, axes in reads:
            symbol = self.symbols.get((name, tuple(sorted(axes))))
            found = differentiate(found, symbol) if symbol else sympy.S.Zero
        return found


def _groups(problem: ScalarProblem) -> dict[str, list[Function]]:
    fields = (one for one in problem.functions if one.role == "field")
    return {group: list(parts) for group, parts in itertools.groupby(fields, lambda one: one.group)}


def motions(stated: ScalarProblem) -> dict[tuple[str, ...], str]:
    """Each "flow" and "displacement": one vector field of space, or a scalar field for each of its components."""
    space, groups = stated.domain.space, _groups(stated)
    scalars = [group for group, parts in groups.items() if parts[0].name == group][:MOST_SCALARS]
    vectors: dict[tuple[str, ...], list[str]] = {
        (group,): [f"{group}[{axis + 1}]" for axis in range(space)] for group in groups
    }
    vectors = {key: names for key, names in vectors.items() if names == [one.name for one in groups[key[0]]]}
    vectors |= {names: list(names) for names in itertools.combinations(scalars, space)}
    if not vectors or space not in (2, 3):
        return {}
    residuals, found = [_Residual(stated, one.residual) for one in stated.equations if is_interior(one.region)], {}
    for key, names in vectors.items():
        if any(_conserves(one, names) or _convects(one, names) for one in residuals):
            found[key] = "flow"
        elif any(_strains(one, names) for one in residuals):
            found[key] = "displacement"
    return found


def _conserves(residual: _Residual, names: list[str]) -> bool:
    """Whether it sets the divergence, from no other function."""
    rates = {residual.rate((name, (axis,))) for axis, name in enumerate(names)}
    allowed = {(name, axes) for axis, name in enumerate(names) for axes in ((), (axis,))}
    return len(rates) == 1 and 0 not in rates and residual.symbols.keys() <= allowed


def _convects(residual: _Residual, names: list[str]) -> bool:
    """Whether it has the term `dot(v, grad(w))` for some `w`."""
    for carried in {name for name, axes in residual.symbols if len(axes) == 1}:
        rates = {residual.rate((name, ()), (carried, (axis,))) for axis, name in enumerate(names)}
        if len(rates) == 1 and 0 not in rates:
            return True
    return False


def _strains(residual: _Residual, names: list[str]) -> bool:
    """Whether it is Navier's equation, or gives a shear stress. `curl(curl(E))` lacks the first of these terms."""
    first, second = names[:2]
    navier = ((first, (0, 0)), (first, (1, 1)), (second, (0, 1)))
    stress = any(name not in names and not axes for name, axes in residual.symbols)
    sheared = stress and 0 != residual.rate((first, (1,))) == residual.rate((second, (0,)))
    return sheared or all(residual.rate(read) != 0 for read in navier)


def tied(stated: ScalarProblem) -> list[tuple[str, ...]]:
    """The sets of fields, each on a body of its own, whose values conditions on their interfaces compare."""
    groups, sets = _groups(stated), list[set[str]]()
    for pair in _compared(stated, groups):
        sets = [one for one in sets if not one & pair] + [pair.union(*(one for one in sets if one & pair))]
    apart = (one for one in sets if len({groups[name][0].region for name in one}) == len(one))
    return [tuple(name for name in groups if name in one) for one in apart]


def _compared(stated: ScalarProblem, groups: dict[str, list[Function]]) -> Iterator[set[str]]:
    placed = {group: parts for group, parts in groups.items() if shape_of(parts[0].region)}
    for equation in (one for one in stated.equations if placed and one.region and is_interface(one.region)):
        residual = _Residual(stated, equation.residual)
        for first, second in itertools.combinations(placed.values(), 2):
            reads = [(parts[0].name, ()) for parts in (first, second)]
            if len(first) == len(second) and all(read in residual.symbols for read in reads):
                equal = {residual.symbols[reads[1]]: residual.symbols[reads[0]]}
                ratio = sympy.cancel((-residual.rate(reads[0]) / residual.rate(reads[1])).xreplace(equal))
                if ratio.is_number and ratio.is_positive and 1 / WIDEST_RATIO <= ratio <= WIDEST_RATIO:
                    yield {first[0].group, second[0].group}
