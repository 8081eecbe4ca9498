"""What the picture of a problem's shape shows: its bodies, its named parts, and where each field has its conditions."""

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pinnc.geometry import Boundary, Domain, Either, Interface, Region, Shape, Where, Whole
from pinnc.geometry.regions import sliced_axes
from pinnc.geometry.transforms import within
from pinnc.model.parts import Parts
from pinnc.model.problem import Equation, ScalarProblem
from pinnc.results.bodies import bodies_of, shape_of

MOST_FIELDS = 4  # that get a key for their conditions
LONGEST = 46  # letters of an equation and its region


class Key(NamedTuple):
    """Regions, each of which gets a colour, on a shape. They all have a volume in space, or none of them has.

    The parts of a `border` that none of them covers have no condition.
    """

    title: str
    shape: Shape
    regions: Mapping[str, Region]
    border: Region | None = None


def thinness(domain: Domain, region: Region) -> int:
    """The dimensions of space that a region lacks: 0 for a volume, and 1 for a part of the boundary."""
    lasting = bool(domain.time) and any(domain.space not in axes for axes in sliced_axes(region))
    return domain.space + lasting - domain.dimension(region)


def keys_of(problem: ScalarProblem, parts: Parts) -> list[Key]:
    domain, found = problem.domain, []
    assert domain.shape
    if len(bodies := bodies_of(domain, parts.shapes)) > 1:
        named = {body.name or "the rest": Where(Whole(), within(body.shape)) for body in bodies}
        found.append(Key("bodies", domain.shape, named))
    found.append(Key("named boundaries", domain.shape, {f'"{name}"': one for name, one in domain.boundaries.items()}))
    for thick in (True, False):
        own = {name: region for name, region in parts.regions.items() if (thinness(domain, region) == 0) == thick}
        found.append(Key("regions", domain.shape, own))
    found = [key._replace(regions={n: r for n, r in key.regions.items() if not domain.is_empty(r)}) for key in found]
    return [*(key for key in found if key.regions), *itertools.islice(_conditions(problem), MOST_FIELDS)]


def _conditions(problem: ScalarProblem) -> Iterator[Key]:
    """A field that is only read in the conditions of another, as a pressure at an outlet, gets no key of its own.

    One that is only fixed at a point beside another's conditions is not said to lack any.
    """
    domain = problem.domain
    assert domain.shape
    fields = {
        one.name: one for one in problem.functions if one.role == "field" and {*one.applied.args} & {*problem.space}
    }
    stated: dict[str, list[Equation]] = {one.group: [] for one in fields.values()}
    for equation in (one for one in problem.equations if one.region and thinness(domain, one.region)):
        for group in {
            fields[read.function].group for read in problem.reads(equation.residual) if read.function in fields
        }:
            stated[group].append(equation)
    labels = {group: frozenset(one.label for one in own) for group, own in stated.items()}
    homes, shared = {one.group: one.region for one in fields.values()}, dict[tuple[object, ...], list[str]]()
    for group, own in labels.items():
        if not any(own < labels[other] and homes[other] == homes[group] for other in labels):
            shared.setdefault((homes[group], own), []).append(group)
    for groups in shared.values():
        shape = shape_of(homes[groups[0]])
        border = Either((Where(Boundary(), within(shape)), Interface(shape))) if shape else Boundary()
        regions = {_spelled(one): one.region for one in stated[groups[0]] if one.region}
        pinned = len(shared) > 1 and regions and all(thinness(domain, one) > 1 for one in regions.values())
        yield Key(f"conditions of {', '.join(groups)}", shape or domain.shape, regions, None if pinned else border)
    if not shared:
        yield Key("domain", domain.shape, {})


def _spelled(equation: Equation) -> str:
    span = equation.span
    one_line = span.end_line == span.line
    text = span.source.text.split("\n")[span.line - 1][span.column - 1 : span.end_column - 1 if one_line else None]
    equality, word, region = " ".join(text.split()).partition(" on ")
    room = max(LONGEST - len(region), 16) if region else len(equality)  # the region is what the colour stands for
    return f"line {span.line}: {equality[:room]}{'…' * (len(equality) > room)}{word}{region}"
