"""The `pinnc` command. Its parts import SymPy and JAX only when they run, so that `--help` answers at once."""

import atexit
import gc
import os
import signal
from typing import Any

import click

import pinnc
from pinnc.cli import inspecting, runs, solving, sources
from pinnc.cli.terminal import Exit, reserve_output, say
from pinnc.diagnostics import PinncError, error, suggest


class Commands(click.Group):
    """Gives every failure its message and its exit status."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        options["standalone_mode"] = False
        try:
            raise SystemExit(super().main(*arguments, **options))
        except click.exceptions.NoArgsIsHelpError as fault:
            click.echo(fault.format_message(), err=True)
        except click.UsageError as fault:
            say(str(_explained(fault)))
        except PinncError as fault:
            say(str(fault))
        except click.Abort:  # click's name for Ctrl-C
            say("interrupted")
            raise SystemExit(Exit.INTERRUPTED) from None
        raise SystemExit(Exit.BAD_INPUT)

    def resolve_command(self, context: click.Context, words: list[str]) -> Any:
        if words[0] not in self.commands and not words[0].startswith("-") and not context.resilient_parsing:
            hint = f"write `pinnc solve {words[0]}`" if words[0].endswith(".pinn") else suggest(words[0], self.commands)
            raise error(f"there is no command `{words[0]}`", "pinnc", hint or "`pinnc --help` lists the commands")
        return super().resolve_command(context, words)


def _explained(fault: click.UsageError) -> PinncError:
    command = fault.ctx.command_path if fault.ctx else "pinnc"
    message = fault.format_message().removesuffix(".")
    return error(message[:1].lower() + message[1:], command, f"`{command} --help` lists the options, with an example")


@click.group("pinnc", cls=Commands, context_settings={"max_content_width": 100})
@click.version_option(package_name="pinnc", message="%(package)s %(version)s")
def commands() -> None:
    """State the mathematics in a .pinn file; get a solution and an error estimate.

    \b
    Example:
      pinnc examples burgers > burgers.pinn
      pinnc solve burgers.pinn

    \b
    For shell completion, put this in ~/.bashrc (or zsh_source in ~/.zshrc):
      eval "$(_PINNC_COMPLETE=bash_source pinnc)"
    """


for command in (
    solving.solve,
    inspecting.check,
    inspecting.derive,
    inspecting.emit,
    runs.evaluate,
    runs.plot,
    runs.export,
    sources.examples,
    sources.fmt,
):
    commands.add_command(command)


def main() -> None:
    # The libraries make millions of objects that live to the end. Searching them for cycles takes over a second.
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The libraries read these as they load. By default, OpenBLAS's idle threads spin, and JAX takes 75% of a card.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    reserve_output()
    try:
        commands(prog_name="pinnc")
    except SystemExit as ending:
        if pinnc.Timekeeper.has_abandoned:  # all is saved and printed
            os._exit(int(ending.code or 0))
        raise
