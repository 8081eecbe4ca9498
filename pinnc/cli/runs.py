"""The commands that read a run folder."""

import click

import pinnc
from pinnc.cli import options
from pinnc.cli.terminal import keep_compiled_code, show


# An expression may begin with a minus sign.
@click.command("eval", context_settings={"ignore_unknown_options": True})
@click.argument("run", type=options.FILE)
@click.argument("expressions", metavar="[EXPR]...", nargs=-1)
@click.option("--points", required=True, type=options.FILE, help="A CSV file with a column for each coordinate.")
def evaluate(run: str, expressions: tuple[str, ...], points: str) -> None:
    """Print expressions of a solution at given points, as CSV.

    The output has the columns of the points' file, then one for each EXPR; by default, for each unknown function.

    \b
    Example:
      pinnc eval burgers.run --points grid.csv u u_x 'u^2/2'
    """
    if flag := next((word for word in (run, *expressions) if word.startswith("--")), None):
        raise click.NoSuchOption(flag, possibilities=["--points"])
    keep_compiled_code()
    for block in pinnc.open_run(run).tabulate(points, expressions):
        show(block)
