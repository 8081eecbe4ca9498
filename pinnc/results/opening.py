"""Opens a run folder as a `Solution`."""

import os

from pinnc.diagnostics import PinncError
from pinnc.results import snapshot
from pinnc.results.folder import Folder
from pinnc.results.modes import ModeSeries
from pinnc.results.patchworks import tilings_of
from pinnc.results.series import Series
from pinnc.results.snapshot import CHECKPOINT, RESULT
from pinnc.results.solution import Solution
from pinnc.results.statement import Statement


def open_run(path: str | os.PathLike[str]) -> Solution:
    """The solution in a run folder, or its checkpoint if no solve has ended there. No saved code is run."""
    return restored(Folder(path), RESULT, CHECKPOINT)


def kind_of(statement: Statement) -> type[Solution]:
    return ModeSeries if statement.has_modes else Series if statement.has_experiments else Solution


def restored(folder: Folder, *files: str) -> Solution:
    """The solution in the first of the files that the folder has, checked against its probes."""
    try:
        saved = snapshot.read(folder, *files)
        statement = saved.statement
        try:
            problem = saved.definitions.added_to(statement.lowered(), statement)
        except PinncError as fault:
            raise folder.damaged(f"its problem is refused: {fault.diagnostics[0].message}") from None
        if any(one.lower.shape[1] != problem.domain.axes for one in tilings_of(saved.approximation).values()):
            raise folder.damaged("the tiling does not have the axes of the domain")
        solution = kind_of(statement)(
            statement, saved.definitions, problem, saved.plan, saved.approximation, saved.verdict, saved.history
        )
        if solution._lacks_weights():
            raise folder.damaged("a function has no weights")
        if saved.probes and (changed := solution._differences(saved.probes)):
            raise folder.damaged(f"`{changed[0]}` does not have the values that it had when it was saved")
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as fault:
        raise folder.damaged(f"its record cannot be read ({fault!r:.120})") from None
    return solution
