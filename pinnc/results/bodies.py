"""The bodies of a problem: the parts into which its shapes divide the domain, and the interfaces between them."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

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
from pinnc.geometry.transforms import within
from pinnc.model.problem import ScalarProblem

MOST_BODIES = 64  # beyond which no further shape divides the domain
SLIVER = 1e-6  # of a body, a share that only rounding has cut off
FILLS = 0.999  # of a shape: a body that has so much of it is that shape, whose facets may differ a little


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
    def volume(shape: Shape) -> float:
        if domain.space not in (2, 3):
            region = Where(Whole(), within(shape))
            return domain.measure(region) if domain.dimension(region) == domain.dimension(Whole()) else 0.0
        from pinnc.geometry.facets.solids import solid  # slow to import

        return float(solid(shape, 1).area if domain.space == 2 else solid(shape, 1).volume())

    bodies = [Body("", domain.shape, {})]
    for shape, name in shapes.items():
        divided = []
        for body in bodies if len(bodies) < MOST_BODIES else ():
            common = Intersection((body.shape, shape))
            share = volume(common) / volume(body.shape)
            whole = share > 1 - SLIVER or min(share, volume(common) / volume(shape)) > FILLS
            if share > SLIVER:
                own = shape if volume(common) > (1 - SLIVER) * volume(shape) else body.shape if whole else common
                names = [body.name or name] if whole else filter(None, [body.name, name])
                divided.append(Body(" & ".join(names), own, {**body.lies_in, shape: True}))
            if not whole:
                rest = Difference(body.shape, shape) if share > SLIVER else body.shape
                divided.append(Body(body.name, rest, {**body.lies_in, shape: False}))
        bodies = divided or bodies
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
