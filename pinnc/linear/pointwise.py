"""A few linear conditions on a few values, solved at each of many points. They need not fix every value."""

import numpy as np

ROUNDING = 1e-9


class Conditions:
    """`slopes @ values + misses = 0` in the rows that are `holding`: (points, conditions, values), and the rest without
    the last axis. `values` is the shortest solution, or not a number where there is none.
    """

    def __init__(self, slopes: np.ndarray, misses: np.ndarray, holding: np.ndarray) -> None:
        lengths = np.linalg.norm(slopes, axis=-1)
        used = holding & (lengths > 0) & np.isfinite(lengths + misses)
        lengths = np.where(used, lengths, 1.0)
        slopes, misses = np.where(used[..., None], slopes, 0) / lengths[..., None], np.where(used, misses, 0) / lengths
        self._inverse = np.linalg.pinv(slopes, rtol=ROUNDING**1.5)
        self.values = -np.einsum("pvc,pc->pv", self._inverse, misses)
        left = np.einsum("pcv,pv->pc", slopes, self.values) + misses
        self.values[np.linalg.norm(left, axis=1) > ROUNDING * np.linalg.norm(misses, axis=1)] = np.nan
        free = np.eye(slopes.shape[-1]) - self._inverse @ slopes
        self.free = np.where(abs(free) > ROUNDING**1.5, free, 0.0)  # projects on the changes that keep the conditions

    def fix(self, slope: np.ndarray) -> np.ndarray:
        """At which points they fix a quantity that has this slope in the values: (points, values)."""
        loose = np.linalg.norm(np.einsum("pv,pvw->pw", slope, self.free), axis=1)
        return loose <= ROUNDING**1.5 * np.linalg.norm(slope, axis=1)

    def chief(self, slope: np.ndarray, point: int) -> int:
        """The condition that does most to fix it at a point, and the first of equals."""
        shares = abs(slope[point] @ self._inverse[point])
        return int(np.argmax(shares >= shares.max() / 2))
