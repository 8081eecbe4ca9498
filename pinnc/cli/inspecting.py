"""The commands that look at a problem without training: `check`, `derive` and `emit`."""

import click

import pinnc
from pinnc.cli import options
from pinnc.cli.terminal import Exit, say, show
from pinnc.diagnostics import PinncError, printable


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@click.option("--plot", is_flag=True, help="Draw the shape, with its named parts and the regions of its conditions.")
@click.option("--out", metavar="DIR", type=options.FILE, default=".", help="Where `--plot` writes.  [default: .]")
@options.still
@options.force
@options.overrides
@options.solver
def check(
    files: tuple[str, ...],
    plot: bool,
    out: str,
    still: str,
    force: bool,
    overrides: dict[str, str],
    solver: dict[str, str],
) -> Exit:
    """Report every fault in the files, with no training.

    \b
    Example:
      pinnc check *.pinn
      pinnc check flange.pinn --plot
    """
    status = Exit.DONE
    for file in files:
        try:
            problem = pinnc.load(file, set=overrides)
            for path in problem.plot().save(out, still, force=force) if plot else ():  # it may explain a later fault
                show(f"{printable(str(path))}\n")
            problem.check(solver=solver)
        except PinncError as fault:
            say(str(fault))
            status = Exit.BAD_INPUT
        else:
            lines = [f"{file}: ok", *(line for geometry in problem.geometries for line in geometry.lines())]
            show("".join(f"{printable(line)}\n" for line in lines))
    return status


@click.command()
@click.argument("file", type=options.FILE)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "latex", "pinn"]),
    default="text",
    show_default=True,
    help="`pinn` is a forward problem that `solve` accepts.",
)
@click.option("--verify", is_flag=True, help="Test the derivation numerically; exit 1 if it fails.")
@options.overrides
@options.solver
def derive(file: str, form: str, verify: bool, overrides: dict[str, str], solver: dict[str, str]) -> Exit:
    """Print the derived system: state, adjoint and gradient equations.

    \b
    Example:
      pinnc derive control.pinn --format latex
    """
    derivation = pinnc.load(file, set=overrides).derive(solver=solver)
    show(getattr(derivation, form).rstrip("\n") + "\n")
    if not verify:
        return Exit.DONE
    verification = derivation.verify()
    say(str(verification))
    return Exit.DONE if verification.passed else Exit.DIFFERENT


@click.command()
@click.argument("file", type=options.FILE)
@options.overrides
@options.solver
def emit(file: str, overrides: dict[str, str], solver: dict[str, str]) -> None:
    """Print the generated JAX module, which is what `solve` trains.

    \b
    Example:
      pinnc emit burgers.pinn > residuals.py
    """
    show(pinnc.load(file, set=overrides).emit(solver=solver))
