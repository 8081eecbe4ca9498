"""Whether each window had only one solution, as it has not if a wall lacks its condition."""

import functools
from dataclasses import replace

import numpy as np

from pinnc import policy
from pinnc.collocation.levels import Linearization
from pinnc.collocation.patch_slabs import PatchSlab
from pinnc.collocation.slabs import TINY, Computed
from pinnc.estimate.growth import FOLLOWED, SLIGHT
from pinnc.estimate.patch_modes import WeakestMode, weakest_mode
from pinnc.train.windows.march import March
from pinnc.train.windows.trials import Trial

SHIFTS = 12  # each ten times the last


def is_isolated(march: March) -> bool:
    """A change that no equation notices is followed ever better by wider networks, so it is amplified ever more."""
    tested: set[bytes] = set()
    samples = ((slab, trial) for slab, trial in march.samples.values() if isinstance(slab, PatchSlab))
    return all(_is_isolated(march, slab, trial, tested) for slab, trial in samples)


def _is_isolated(march: March, slab: PatchSlab, trial: Trial, tested: set[bytes]) -> bool:
    """The shift is as small as growth and rounding allow, so that such a change is wide enough to be seen."""
    course, window, accuracy = march.course, trial.window, march.accuracy
    time, step = window.time + window.width * window.nodes.nodes[-2], policy.DEGREES[course.axes].step

    @functools.cache
    def on_roots(degree: int) -> tuple[PatchSlab, Computed]:
        coarse = course.slab(time, course.roots, replace(accuracy, degree=degree, tolerance=TINY), balance=1.0)
        assert isinstance(coarse, PatchSlab)
        return coarse, coarse.computed(np.array([time]), slab.carried(window.jets[:, -2], coarse)[:, None])

    def mode(degree: int, shift: float) -> WeakestMode:
        coarse, computed = on_roots(degree)
        return weakest_mode(Linearization.of(coarse.level(computed, shift, trial.sizes * (trial.sizes > TINY))))

    if (slopes := b"".join(one.tobytes() for one in on_roots(accuracy.degree - step)[1].slopes)) in tested:
        return True
    tested.add(slopes)
    growth = max(SLIGHT / course.span, FOLLOWED * window.nodes.count / trial.longest)
    for shift in 2 * growth * course.sense * 10.0 ** np.arange(SHIFTS):
        if (wide := mode(accuracy.degree, shift)).resolved:
            stable = wide.amplification < policy.PLAINLY_STABLE
            return stable or wide.amplification < policy.SETTLED * mode(accuracy.degree - step, shift).amplification
    return False
