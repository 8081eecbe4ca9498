"""The `solve` command."""

import contextlib
import json
import os
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

import pinnc
from pinnc.cli import options
from pinnc.cli.terminal import Exit, keep_compiled_code, say, show

LEAST_PATIENCE, MOST_PATIENCE = 30.0, 300.0  # between these, other processes get as long to join as the solve has
PARTING_SECONDS = 0.5


@click.command()
@click.argument("file", type=options.FILE)
@click.option("--out", metavar="DIR", type=options.FILE, help="The run folder.  [default: FILE's name, with .run]")
@options.overrides
@options.solver
@click.option(
    "--tol",
    type=options.Amount(0),
    metavar="ERROR",
    help="The relative error to reach; 0 uses all the time.  [default: 1e-3]",
)
@click.option(
    "--time", type=options.Amount(0, min_open=True), metavar="SECONDS", help="The most time to spend.  [default: 300]"
)
@click.option("--seed", type=options.Count(0), metavar="N", help="The seed of all that is random.  [default: 0]")
@click.option("--resume", is_flag=True, help="Continue from the last checkpoint in the run folder.")
@click.option("--from", "start", metavar="RUN", type=options.FILE, help="Start from another run's solution.")
@options.force
@click.option("--json", "as_json", is_flag=True, help="Print the summary as one JSON object.")
@click.option("--coordinator", metavar="HOST:PORT", help="Where process 0 listens, in a solve by several processes.")
@click.option("--processes", type=options.Count(1), metavar="N", help="How many there are.  [default: the launcher's]")
@click.option("--process", type=options.Count(0), metavar="N", help="The number of this one, from 0.")
def solve(
    file: str, out: str | None, overrides: dict[str, str], resume: bool, start: str | None, as_json: bool, **flags: Any
) -> Exit:
    """Solve a problem, and write a run folder.

    The exit status is 0 if the solve converged, 3 if it did not, and 130 if it was interrupted. Each leaves the best
    solution so far in the run folder.

    \b
    Example:
      pinnc solve burgers.pinn --set nu=0.001 --tol 1e-5 --time 60
    """
    from pinnc.cli.progress import shown

    keep_compiled_code()
    out = f"{Path(file).stem}.run" if out is None else out
    team = {name: flags.pop(name) for name in ("coordinator", "processes", "process")}
    force, keeper, process = flags.pop("force"), pinnc.Timekeeper(flags["time"]), None
    try:
        with contextlib.ExitStack() as outermost, shown(keeper) as display:
            display.quiet = bool(team["process"])
            problem = keeper.run(partial(pinnc.load, file, set=overrides))
            keeper.limit = problem.settings(**flags).time
            process = pinnc.join(**team, patience=min(max(keeper.limit, LEAST_PATIENCE), MOST_PATIENCE))
            display.quiet = bool(process)
            if process is not None:
                outermost.enter_context(_with_others())
            folders: dict[str, Any] = {"out": out, "resume": resume, "start": start, "force": force}
            solution = problem.solve(**flags, **folders, keeper=keeper, progress=display.update)
        status = Exit.DONE if solution.verdict.converged else Exit.NOT_CONVERGED
    except pinnc.TimedOut as fault:
        return _nothing_reached(file, fault, keeper.seconds, as_json)
    except pinnc.Interrupted as interruption:
        solution, status = interruption.solution, Exit.INTERRUPTED
    if process:  # only the first reports
        return status
    summary = solution.summary
    show(solution.json if as_json else solution.text)
    if status == Exit.INTERRUPTED:
        say(f"interrupted: a checkpoint is saved in {out}\nhint: add `--resume` to the same command to continue")
    elif status == Exit.NOT_CONVERGED:
        say(f"{file}: not converged: {summary['message']}\nhint: {summary['hint']}")
        say(f"the best solution so far is saved in {out}")
    else:
        say(f"saved in {out}")
    return status


def _nothing_reached(file: str, fault: "pinnc.TimedOut", seconds: float, as_json: bool) -> Exit:
    """Without a plan there are no networks, and so there is no run folder."""
    message, hint = fault.diagnostics[0].message, fault.diagnostics[0].hint
    if as_json:
        summary = {"status": "not_converged", "error_estimate": None, "seconds": seconds, "steps": 0}
        show(json.dumps(summary | {"message": message, "hint": hint}, indent=1) + "\n")
    say(f"{file}: not converged: {message}\nhint: {hint}\nnothing was trained, so nothing is saved")
    return Exit.NOT_CONVERGED


@contextlib.contextmanager
def _with_others() -> Iterator[None]:
    """A process that has lost another leaves at once, since on its way out JAX would wait for that one."""
    try:
        yield
    except pinnc.LostProcess as fault:
        say(str(fault))
        os._exit(Exit.INTERRUPTED)
    finally:
        if pinnc.Timekeeper.has_abandoned:  # the others may be stuck, and get only a moment to part in good order
            import jax

            (parting := threading.Thread(target=jax.distributed.shutdown, daemon=True)).start()
            parting.join(PARTING_SECONDS)
