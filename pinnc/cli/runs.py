"""The commands that read a run folder."""

from pathlib import Path
from typing import Any

import click

import pinnc
from pinnc.cli import options
from pinnc.cli.terminal import keep_compiled_code, show
from pinnc.diagnostics import printable

EXPRESSIONS = {"ignore_unknown_options": True}  # an expression may begin with a minus sign


@click.command("eval", context_settings=EXPRESSIONS)
@click.argument("run", type=options.FILE)
@click.argument("expressions", metavar="[EXPR]...", nargs=-1)
@click.option("--points", required=True, type=options.FILE, help="A CSV file with a column for each coordinate.")
@click.option("--errors", is_flag=True, help="In a fit, follow each EXPR with its standard error.")
def evaluate(run: str, expressions: tuple[str, ...], points: str, errors: bool) -> None:
    """Print expressions of a solution at given points, as CSV.

    The output has the columns of the points' file, then one for each EXPR; by default, for each unknown function.

    \b
    Example:
      pinnc eval burgers.run --points grid.csv u u_x 'u^2/2'
    """
    for block in _opened(run, *expressions).tabulate(points, expressions, errors):
        show(block)


@click.command(context_settings=EXPRESSIONS)
@click.argument("run", type=options.FILE)
@click.argument("expressions", metavar="[EXPR]...", nargs=-1)
@click.option(
    "--kind",
    multiple=True,
    metavar="KIND",
    help="field, uncertainty, together, streamlines, deformed, sections, snapshots, animation, layers, bounds, data, "
    "error, points, patches or convergence. Repeatable.",
)
@options.at
@click.option("--along", multiple=True, metavar="NAME", help="A coordinate that spans the picture. Once or twice.")
@options.cut
@options.view
@click.option("--out", metavar="DIR", type=options.FILE, help="Where the files go.  [default: RUN/pictures]")
@options.still
@options.force
def plot(run: str, expressions: tuple[str, ...], out: str | None, still: str, force: bool, **choices: Any) -> None:
    """Draw a solution, and print the pictures' paths.

    By default, every unknown function is drawn in every kind of picture that applies, except an animation.

    \b
    Example:
      pinnc plot burgers.run u u_x --at t=0.5
      pinnc plot burgers.run --kind animation
      pinnc plot flange.run T --cut x=0 --cut y=0 --view 30 20
    """
    pictures = _opened(run, *expressions).plot(*expressions, **choices)
    for path in pictures.save(Path(run, "pictures") if out is None else out, still, force=force):
        show(f"{printable(str(path))}\n")


@click.command(context_settings=EXPRESSIONS)
@click.argument("run", type=options.FILE)
@click.argument("file", type=options.FILE)
@click.argument("expressions", metavar="[EXPR]...", nargs=-1)
@click.option("--grid", type=options.Count(2), metavar="N", help="The number of points along each coordinate.")
@options.at
@options.force
def export(run: str, file: str, expressions: tuple[str, ...], **choices: Any) -> None:
    """Write a solution for other programs.

    FILE ends in .csv, .npz or .nc for values on a grid, in .vtu for ParaView, or in .py for functions that need only
    NumPy. It gets each EXPR; by default, each unknown function.

    \b
    Example:
      pinnc export burgers.run burgers.nc u u_x --grid 401
    """
    _opened(run, file, *expressions).export(file, *expressions, **choices)


def _opened(run: str, *words: str) -> "pinnc.Solution":
    """Refuses a misspelt option first, which click has passed on as an argument."""
    if flag := next((word for word in (run, *words) if word.startswith("--")), None):
        known = [name for one in click.get_current_context().command.params for name in one.opts if name[0] == "-"]
        raise click.NoSuchOption(flag, possibilities=known)
    keep_compiled_code()
    return pinnc.open_run(run)
