"""What Ctrl-C and SIGTERM raise during a solve."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pinnc.results.solution import Solution


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped a solve. `solution` is the best so far, and the run folder, if any, has it too."""

    def __init__(self, solution: Solution) -> None:
        super().__init__("the solve was interrupted; this exception's `solution` is the best so far")
        self.solution = solution
