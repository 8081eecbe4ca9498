"""Where conditions meet a bound. A solution is continuous up to its conditions, so it keeps the bound there too."""

import functools
from typing import NamedTuple

import numpy as np

from pinnc.geometry.body import SLACK
from pinnc.geometry.domain import Domain
from pinnc.geometry.points import Points, joined
from pinnc.geometry.regions import Both, Region, Whole


class Meetings(NamedTuple):
    points: Points  # on the conditions
    holding: np.ndarray  # (conditions, points)
    bounded: np.ndarray  # (points,): which lie in the closure of the bound's region


def is_thin(domain: Domain, region: Region) -> bool:
    return domain.dimension(region) < domain.dimension(Whole())


@functools.lru_cache(maxsize=32)
def meetings(domain: Domain, conditions: tuple[Region, ...], bound: Region, count: int) -> Meetings:
    """With `count` points for each thin region among the conditions', of which there must be one.

    A bound on a wall or at an instant also meets them at its rim, where no normal is given. But if it lies along a
    condition of its own, the solution may jump at that rim.
    """
    rng, thin = np.random.default_rng(0), [one for one in dict.fromkeys(conditions) if is_thin(domain, one)]
    parts = [domain.sample(one, count, rng) for one in thin]
    if is_thin(domain, bound) and not any(domain.overlap(one, bound) for one in thin):
        rims = (domain.sample(rim, count, rng) for one in thin if not domain.is_empty(rim := Both((one, bound))))
        parts += [rim._replace(normal=np.full_like(rim.normal, np.nan)) for rim in rims]
    points = joined(parts)
    holding = {one: domain.contains(one, points.at) for one in dict.fromkeys(conditions)}
    bounded, steps = domain.contains(bound, points.at), np.diag(domain.frame.margin(100 * SLACK))
    for step in () if bounded.all() else (*steps, *-steps):
        bounded |= domain.contains(bound, points.at + step)
    return Meetings(points, np.array([holding[one] for one in conditions]), bounded)
