"""The `solve` command."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import pinnc
from pinnc.cli import options
from pinnc.cli.terminal import Exit, keep_compiled_code, say, show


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
    problem = pinnc.load(file, set=overrides)
    out = f"{Path(file).stem}.run" if out is None else out
    team = {name: flags.pop(name) for name in ("coordinator", "processes", "process")}
    force = flags.pop("force")
    budget = problem.settings(**flags).time
    process, plain = pinnc.join(**team), contextlib.nullcontext()
    try:
        with plain if process is None else _with_others(), plain if process else shown(budget) as progress:
            solution = problem.solve(**flags, out=out, resume=resume, start=start, force=force, progress=progress)
        status = Exit.DONE if solution.verdict.converged else Exit.NOT_CONVERGED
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


@contextlib.contextmanager
def _with_others() -> Iterator[None]:
    """A process that has lost another leaves at once, since on its way out JAX would wait for that one."""
    try:
        yield
    except pinnc.LostProcess as fault:
        say(str(fault))
        os._exit(Exit.INTERRUPTED)
