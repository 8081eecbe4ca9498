"""The largest value of a term over its region.

Samples that are higher than their neighbours start a climb each. A climber draws trials from a Gaussian cloud, moves to
the best, and takes the shape of its next cloud from the best quarter. That needs no slope, and so follows a ridge, a
wall or a kink as well as a smooth hill.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy

from pinnc.geometry import Domain, Focus, Points, Region
from pinnc.geometry.nearest import nearest, walls_of
from pinnc.geometry.points import joined, picked
from pinnc.geometry.tiling import Tiling
from pinnc.spec import Details

Height: TypeAlias = Callable[[Points], np.ndarray]

SAMPLES = 4096
PER_BOX, MOST_IN_BOXES = 8, 32768  # further samples, since a solution has small patches where it has narrow peaks
MOST_TRIALS = 4096  # of all climbers together, in one step
TRIALS = 16  # of one climber, for each dimension
LEARNING = 0.7  # the share of a cloud's covariance that comes from the last step
MOST_STEPS = 100  # for each dimension
IDLE = 12  # steps without a gain that end a climb; by then its cloud has shrunk by ten decades
RTOL = 1e-11
KEPT = 3  # climbers that go on, however far they are behind
BESIDE = 1e-11  # of the domain: the distance at which a summit must be nearly reached, or else it is a pole


class Summit(NamedTuple):
    """The `value` is NaN if the term has none on a part of its region. `place` is one point, with the weight 1."""

    value: float
    place: Points
    doubt: float


@np.errstate(all="ignore")
def summit(
    height: Height,
    domain: Domain,
    region: Region,
    foci: Sequence[Focus] = (),
    boxes: Tiling | None = None,
    details: Iterable[Details] = (),
    rtol: float = RTOL,
) -> Summit:
    """`rtol` is relative to the value, or to its variation if that is less."""
    rng = np.random.default_rng(0)
    even = domain.sample(region, SAMPLES, rng, foci)
    rank = domain.dimension(region) + len(domain.ranges)
    seeds = joined([even, *(_further(domain, region, even, boxes, details, rng) if rank else ())])
    values = height(seeds)
    if np.isnan(values[: len(even.at)]).any():  # on a wall, 0/0 may stand for a limit
        return Summit(math.nan, _at(even, 0), math.nan)
    values = np.where(np.isnan(values), -np.inf, values)
    if not rank or not np.isfinite(values.max()):
        return Summit(float(values.max()), _at(seeds, int(values.argmax())), 0.0)

    def tried(clouds: np.ndarray) -> tuple[Points, np.ndarray]:
        points = nearest(domain, region, clouds)
        found, valid = np.full(len(points.at), -np.inf), np.flatnonzero(points.weight)
        found[valid] = height(picked(points, valid))
        return points, np.where(np.isnan(found), -np.inf, found).reshape(clouds.shape[:2])

    size, finite = domain.frame.size, values[np.isfinite(values)]
    chosen, radii = _hills(seeds.at / size, values, rank)
    gain = max(rtol, RTOL) * min(np.ptp(finite), abs(finite.max())) + np.spacing(np.abs(finite).max())
    top = _climbed(tried, picked(seeds, chosen), values[chosen], radii, size, TRIALS * rank, gain, rng)
    reach = BESIDE * size + 64 * np.spacing(np.abs(top.place.at))
    around, beside = tried(top.place.at + reach * rng.normal(size=(1, 4 * TRIALS, domain.axes)))
    apart = beside[0, (np.abs(around.at - top.place.at) > reach / 10).any(axis=1) & (around.weight > 0)]
    return top._replace(doubt=top.doubt + (abs(top.value - apart.max()) if len(apart) else 0.0))


def _at(points: Points, index: int) -> Points:
    return Points(points.at[[index]], points.normal[[index]], np.ones(1))


def _further(
    domain: Domain,
    region: Region,
    even: Points,
    boxes: Tiling | None,
    details: Iterable[Details],
    rng: np.random.Generator,
) -> Iterator[Points]:
    """Samples on the walls and at the ends of time, in every patch, and in the narrow features of the data."""
    yield from (domain.sample(wall, SAMPLES // 4, rng) for wall in walls_of(domain, region))
    some, middle = even.at[:: max(len(even.at) // (SAMPLES // 4), 1)], even.at.mean(axis=0)
    more = [np.array(one.points) for one in details]
    if boxes is not None:
        own = np.resize(rng.permutation(len(boxes)), min(PER_BOX * len(boxes), MOST_IN_BOXES))
        more.append(boxes.middle[own] + boxes.half[own] * rng.uniform(-1, 1, (len(own), domain.axes)))
    if domain.has_facets(region):  # to move scattered points onto facets is slow
        more += [np.where(np.arange(domain.axes) < domain.space, some, end) for end in (domain.lower, domain.upper)]
        at = np.vstack(more)
        at = at[domain.contains(region, at, 0.0)]
        yield Points(at, domain.normals(region, at), np.ones(len(at)))
    else:
        moved = nearest(domain, region, np.vstack([middle + 1.3 * (some - middle), *more])[None])
        yield picked(moved, moved.weight > 0)


def _hills(at: np.ndarray, values: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """The highest of the samples that no neighbour exceeds, and the distance to those neighbours."""
    distinct = np.unique(at, axis=0, return_index=True)[1]
    distinct = distinct[np.argsort(-values[distinct], kind="stable")][: SAMPLES * (8 if rank < 4 else 1)]
    distances, neighbours = scipy.spatial.KDTree(at[distinct]).query(at[distinct], min(2 + 4 * rank, 16))
    tops = np.flatnonzero((neighbours.min(axis=1) >= np.arange(len(distinct))) & np.isfinite(values[distinct]))
    tops = tops[: max(MOST_TRIALS // (TRIALS * rank), 1)]
    return distinct[tops], np.minimum(distances[tops, -1], 1.0) / math.sqrt(rank)


def _climbed(
    tried: Callable[[np.ndarray], tuple[Points, np.ndarray]],
    starts: Points,
    values: np.ndarray,
    radii: np.ndarray,
    size: np.ndarray,
    trials: int,
    gain: float,
    rng: np.random.Generator,
) -> Summit:
    """Its doubt is what the climb still gained in its last steps. A gain under `gain` counts as none."""
    at, normal, axes = starts.at.copy(), starts.normal.copy(), len(size)
    covariances, idle = radii[:, None, None] ** 2 * np.eye(axes), np.zeros(len(at), int)
    active, history = np.arange(len(at)), [values.max()]
    for _ in range(MOST_STEPS * trials // TRIALS):
        spreads, directions = np.linalg.eigh(covariances[active])
        offsets = rng.normal(size=(len(active), trials, axes)) * np.sqrt(np.abs(spreads))[:, None]
        points, found = tried(at[active, None] + offsets @ directions.mT * size)
        elite = np.argsort(-found, axis=1)[:, : trials // 4] + trials * np.arange(len(active))[:, None]
        best, last = found.ravel()[elite[:, [0, -1]]].T
        steps = (points.at[elite] - at[active, None]) / size * points.weight[elite][..., None]
        covariances[active] += LEARNING * (steps.mT @ steps / elite.shape[1] - covariances[active])
        stuck, rises = ~(best > values[active] + gain), best > values[active]
        idle[active] = stuck * (idle[active] + 1)
        covariances[active] /= 4.0 ** np.minimum(idle[active], 3)[:, None, None]
        at[active[rises]], normal[active[rises]] = points.at[elite[rises, 0]], points.normal[elite[rises, 0]]
        values[active[rises]] = best[rises]
        history.append(values.max())
        # A climber gives up once it is further behind the leader than its whole cloud varies.
        hopeful = 2 * values[active] - found.min(axis=1) >= values.max()
        hopeful |= values[active] >= np.sort(values)[-KEPT:][0]
        level = stuck & (idle[active] > 2) & (values[active] - last < gain)
        if not len(active := active[hopeful & ~level & (idle[active] < IDLE)]) or values.max() == np.inf:
            break
    leader = int(values.argmax())
    doubt = history[-1] - history[len(history) // 2] if leader in active else gain
    return Summit(float(values[leader]), _at(Points(at, normal, values), leader), float(doubt))
