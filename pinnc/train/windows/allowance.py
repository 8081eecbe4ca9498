"""What the next window may get wrong, and against which sizes."""

import math

import numpy as np

from pinnc import policy
from pinnc.collocation.slabs import TINY, Slab
from pinnc.train.windows.course import Accuracy, Course
from pinnc.train.windows.trials import Trial


class Allowance:
    """The window starts at `time`, in the stretch that began at the stop `since`."""

    def __init__(self, course: Course, accuracy: Accuracy) -> None:
        self.course, self.accuracy = course, accuracy
        self.time = self.since = self._foreseen_until = course.first
        self.peaks = self._least = self._foreseen = np.zeros(len(course.orders))
        self.noise = 0.0  # the error in space that the start of the window holds

    def error(self, width: float) -> float:
        """Just after a stop a field may be singular, but those instants are brief, and diffusion forgets them."""
        elapsed, tolerance = abs(self.time - self.since) + width, self.accuracy.tolerance
        brevity = math.sqrt(policy.BRIEF * self.course.span / elapsed) if len(self.course.lengths) else 1.0
        return min(tolerance * max(brevity, 1.0), math.sqrt(tolerance)) * self.accuracy.loosening(self.time)

    def limits(self, trial: Trial) -> tuple[float, float]:
        """On its errors in time and in space."""
        self.noise, error = max(self.noise / 2, trial.defect), self.error(abs(trial.window.width))
        in_time = max(error * self.accuracy.in_time / self.accuracy.tolerance, policy.ABOVE_NOISE * self.noise)
        # What is left of a field that has faded may be only its earlier errors, which are not worth more patches.
        return in_time, error * max(1.0, policy.FADING * float(np.min(self.peaks / trial.sizes)))

    def floors(self, width: float) -> np.ndarray:
        """Under the sizes. A function that dies out in a finite time would need ever shorter windows without one."""
        brief, faded = policy.EXTINCT
        faded = faded if width < brief * abs(self.time - self.since) else policy.FADED
        self._least = np.maximum(self._least, faded * self.peaks)
        return np.maximum(self._foreseen * self._foresees, self._least) + TINY

    @property
    def _foresees(self) -> bool:
        return (self._foreseen_until - self.time) * self.course.sense > 0

    def foresee(self, slab: Slab, trial: Trial) -> None:
        """What starts from rest has no size of its own yet. It gets the one that the first trial shows."""
        waking = slab.sizes(slab.values(trial.window.start[:1])) < policy.WAKING * trial.sizes
        if waking.any() and not self._foresees:
            self._foreseen, self._foreseen_until = trial.sizes * waking, trial.window.end
