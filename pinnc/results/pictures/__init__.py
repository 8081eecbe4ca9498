"""Pictures of a solution. Matplotlib takes a moment to import, so it loads only when one is drawn."""

from __future__ import annotations

import logging
import time
from typing import TYPE_CHECKING

from pinnc.results.folder import Folder

if TYPE_CHECKING:
    from pinnc.results.pictures.solved import Solved

SECONDS = 2.0  # of computing, after which no further picture is begun
MOST_FUNCTIONS = 32  # more than there is time to draw; each takes as long to lower as all of the file's names
KINDS = ("convergence", "law", "together", "streamlines", "deformed", "field", "uncertainty", "bounds")

log = logging.getLogger("pinnc")


def illustrate(folder: Folder, solution: Solved) -> None:
    """Leaves the convergence, each function and each bound in the run folder. No failure may cost the solution."""
    deadline = time.thread_time() + SECONDS
    try:
        from pinnc.results.pictures.canvas import styled
        from pinnc.results.pictures.gallery import Gallery
        from pinnc.results.pictures.views import View

        bodies, deviations = solution.bodies, solution.verdict.deviations
        views = [
            View(one, {}, bodies=bodies, deviations=deviations)
            for name in solution.functions[:MOST_FUNCTIONS]
            for one in solution.quantity(name).polar
        ]
        with styled():
            functions, every = 0, len(views) + len(solution.functions[MOST_FUNCTIONS:])
            for kind, name, picture in Gallery(solution, views).drawn(KINDS):
                folder.write(f"{name}.png", picture.rendered())
                functions += kind == "field"
                if 0 < functions < len(views) and time.thread_time() > deadline:
                    break
            else:
                functions = len(views)
        if functions < every:
            log.warning("%d of %d functions are drawn; `pinnc plot` draws them all", functions, every)
    except Exception as fault:
        log.warning("warning: the solution is saved, but not all of its pictures: %s", str(fault) or repr(fault))
