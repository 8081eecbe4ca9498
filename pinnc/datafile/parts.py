"""Some rows of a data file, such as those of one experiment. Its columns are converted once, for all parts."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from pinnc.datafile.columns import DataFile
from pinnc.datafile.sheet import Times


@dataclass(frozen=True, eq=False, kw_only=True)
class Part(DataFile):
    """The rows of `whole` at the indices `chosen`. The column `by` tells them from the others."""

    whole: DataFile
    chosen: np.ndarray
    by: str

    @staticmethod
    def of(whole: DataFile, chosen: np.ndarray, by: str) -> "Part":
        return Part(*(getattr(whole, one.name) for one in fields(DataFile)), whole=whole, chosen=chosen, by=by)

    @property
    def lines(self) -> np.ndarray:
        return self.whole.lines[self.chosen]

    @property
    def _summary(self) -> tuple[int, str] | None:
        return None  # reading the whole file finds it

    def column(self, name: str, allow_empty: bool = False) -> NDArray[np.float64]:
        return self.whole.column(name, allow_empty)[self.chosen]

    def coordinate(self, name: str, allow_empty: bool = False) -> NDArray[np.float64]:
        values = self.whole.coordinate(name, allow_empty)[self.chosen]
        return found.seconds if (found := self.times(name)) else values

    def times(self, name: str) -> Times | None:
        """They count from the earliest in this part."""
        if not (found := self.whole.times(name)):
            return None
        start = float(np.fmin.reduce(seconds := found.seconds[self.chosen], initial=np.nan))
        return Times(seconds - start, found.earliest + start)

    def labels(self, name: str) -> list[str]:
        return list(map(self.whole.labels(name).__getitem__, self.chosen.tolist()))
