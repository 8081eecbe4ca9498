"""The bodies of a problem: the shapes on which its functions live, and the interfaces between them."""

from pinnc.geometry import Both, Either, Except, Interface, Region, Shape, Where, Whole
from pinnc.geometry.conditions import shapes_in
from pinnc.model.problem import ScalarProblem


def shape_of(region: Region) -> Shape | None:
    """The shape of a function that is declared `on` one."""
    match region:
        case Where(Whole(), ("inside", shape, *_)):
            return shape
    return None


def is_interface(region: Region) -> bool:
    match region:
        case Where(part) | Except(part):
            return is_interface(part)
        case Both(parts):
            return any(map(is_interface, parts))
        case Either(parts):
            return all(map(is_interface, parts))
    return isinstance(region, Interface)


def interfaces_of(problem: ScalarProblem) -> list[Region]:
    """Those on which the source states conditions, in its order; then the inner walls of each function's shape."""
    stated = (one.region for one in problem.equations if one.kind == "stated" and one.region)
    functions = (*problem.functions, *(function for function, _ in problem.eliminated))
    conditions = (one.region.condition for one in functions if isinstance(one.region, Where))
    walls = (Interface(shape) for condition in conditions for shape in shapes_in(condition))
    return list(dict.fromkeys((*filter(is_interface, stated), *walls)))
