"""The `solve` command."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import pinnc
from pinnc.cli import options
from pinnc.cli.terminal import Exit, hushed, keep_compiled_code, say, show
from pinnc.diagnostics import printable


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
    budget = problem.settings(**flags).time
    process, plain = pinnc.join(**team), contextlib.nullcontext()
    try:
        with plain if process is None else _with_others(), plain if process else shown(budget) as progress:
            solution = problem.solve(**flags, out=out, resume=resume, start=start, progress=progress)
        status = Exit.DONE if solution.verdict.converged else Exit.NOT_CONVERGED
    except pinnc.Interrupted as interruption:
        solution, status = interruption.solution, Exit.INTERRUPTED
    if process:  # only the first reports
        return status
    summary = solution.summary
    show(solution.json if as_json else "".join(f"{printable(line)}\n" for line in _described(summary)))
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
        with hushed():  # the transport announces its connections
            yield
    except pinnc.LostProcess as fault:
        say(str(fault))
        os._exit(Exit.INTERRUPTED)


def _described(summary: dict[str, Any]) -> Iterator[str]:
    def number(value: float | None, form: str) -> str:
        return "not known" if value is None else format(value, form)

    status, estimate = summary["status"].replace("_", " "), number(summary["error_estimate"], ".1e")
    yield f"{status} after {summary['seconds']:.1f} s and {summary['steps']} steps: error estimate {estimate}"
    for name, value in summary["unknowns"].items():
        spread = summary["standard_errors"].get(name)
        yield f"  {name} = {number(value, '.8g')}" + ("" if spread is None else f" +/- {spread:.2g}")
    yield from (f"  {name} = {number(value, '.8g')}" for name, value in summary["reports"].items())
    yield from (f"  {name}: {summary[name]:.8g}" for name in ("cost", "misfit") if summary[name] is not None)
    yield from (f"  error of {name} against `exact`: {number(size, '.1e')}" for name, size in summary["errors"].items())
