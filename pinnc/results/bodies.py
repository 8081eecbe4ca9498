"""The bodies of a problem: the parts into which its shapes divide the domain, and the interfaces between them."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from pinnc.geometry import (
    Both,
    Difference,
    Domain,
    Either,
    Except,
    Interface,
    Intersection,
    Region,
    Shape,
    Where,
    Whole,
)
from pinnc.geometry.conditions import shapes_in
from pinnc.geometry.shapes import hull
from pinnc.geometry.transforms import within
from pinnc.model.problem import ScalarProblem

MOST_SHAPES = 64  # that divide the domain
ROUNDING = 1e-10  # of a body: a smaller part of it is none
SMALL = 0.02  # of a body: a smaller part may be only what lies between two sets of facets for one curved wall


@dataclass(frozen=True, eq=False)
class Body:
    """`lies_in` tells of each dividing shape whether the body is in it. What is in none of them has no name."""

    name: str
    shape: Shape
    lies_in: Mapping[Shape | None, bool]


def bodies_of(domain: Domain, shapes: Mapping[Shape, str]) -> tuple[Body, ...]:
    """They fill the domain and do not overlap. They come in the order of the shapes that name them."""
    if domain.shape is None:
        return ()

    @functools.cache
    def volume(shape: Shape, fineness: int = 1) -> float:
        if domain.space not in (2, 3):
            region = Where(Whole(), within(shape))
            return domain.measure(region) if domain.dimension(region) == domain.dimension(Whole()) else 0.0
        from pinnc.geometry.facets.solids import solid  # slow to import

        return float(solid(shape, fineness).area if domain.space == 2 else solid(shape, fineness).volume())

    def counts(part: Shape, whole: Shape) -> bool:
        """What lies between facets shrinks fourfold as they are halved."""
        share = volume(part) / volume(whole)
        return share > SMALL or (share > ROUNDING and volume(part, 2) > volume(part) / 2)

    def divided(body: Body, shape: Shape, name: str) -> Iterator[Body]:
        common, rest = Intersection((body.shape, shape)), Difference(body.shape, shape)
        if not (np.less(*hull(common)).all() and counts(common, body.shape)):
            yield Body(body.name, body.shape, {**body.lies_in, shape: False})
            return
        others, all_of_it = counts(rest, body.shape), not counts(Difference(shape, body.shape), shape)
        names = filter(None, [body.name, name if others or not body.name else ""])
        yield Body(
            " & ".join(names), shape if all_of_it else common if others else body.shape, {**body.lies_in, shape: True}
        )
        if others:
            yield Body(body.name, rest, {**body.lies_in, shape: False})

    bodies = [Body("", domain.shape, {})]
    for shape, name in itertools.islice(shapes.items(), MOST_SHAPES):
        bodies = [part for body in bodies for part in divided(body, shape, name)]
    return tuple(bodies)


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
