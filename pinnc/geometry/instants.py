"""A domain and its regions at one instant, without the axis of time. Ranged parameters count as space there."""

from dataclasses import replace

import numpy as np

from pinnc.formula import Formula, axes_of, evaluate
from pinnc.geometry.domain import Domain
from pinnc.geometry.regions import Both, Either, Except, Region, Slice, Where, Whole
from pinnc.geometry.shapes import Box


class Moving(ValueError):
    """A region's border moves with time."""


def without_time(domain: Domain) -> Domain:
    return Domain(Box(*zip(*domain.ranges, strict=True))) if domain.ranges else replace(domain, time=None)


def at_instant(domain: Domain, region: Region, time: float) -> Region | None:
    """None if the region plainly has no point then."""
    match region:
        case Slice(axis, value) if axis == domain.space:
            return Whole() if value == time else None
        case Slice(axis, value) if axis > domain.space:
            return Slice(axis - 1, value)
        case Both(parts):
            found = [at_instant(domain, part, time) for part in parts]
            kept = tuple(part for part in found if part not in (None, Whole()) and part)
            return None if None in found else Both(kept) if len(kept) > 1 else (*kept, Whole())[0]
        case Either(parts):
            kept = tuple(filter(None, (at_instant(domain, part, time) for part in parts)))
            return Either(kept) if len(kept) > 1 else next(iter(kept), None)
        case Except(first, second):
            left, removed = (at_instant(domain, part, time) for part in (first, second))
            return left and (Except(left, removed) if removed else left)
        case Where(inner, condition):
            within, holds = at_instant(domain, inner, time), _decided(condition, domain.space, time)
            if isinstance(holds, bool):
                return within if holds else None
            return within and Where(within, holds)
    return region


def _decided(condition: Formula, axis: int, time: float) -> Formula | bool:
    if (axes := axes_of(condition)) <= {axis}:
        return bool(evaluate(condition, np.full(axis + 1, time), {}))
    if max(axes) < axis:
        return condition
    assert isinstance(condition, tuple)
    if condition[0] not in ("and", "or", "not"):
        raise Moving
    parts, decisive = [_decided(part, axis, time) for part in condition[1:]], condition[0] == "or"
    left = [part for part in parts if not isinstance(part, bool)]
    if condition[0] == "not":
        return ("not", *left) if left else not parts[0]
    if any(part is decisive for part in parts):
        return decisive
    return (condition[0], *left) if left else not decisive
