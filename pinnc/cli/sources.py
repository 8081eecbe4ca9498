"""The commands that print or tidy source files: `examples` and `fmt`."""

import click

import pinnc
from pinnc.cli import options
from pinnc.cli.terminal import Exit, say, show
from pinnc.diagnostics import PinncError, error, suggest


def _names(context: click.Context, argument: click.Parameter, typed: str) -> list[str]:
    return [name for name in (*pinnc.examples(), *pinnc.example_data()) if name.startswith(typed)]


@click.command()
@click.argument("name", required=False, shell_complete=_names)
def examples(name: str | None) -> None:
    """List the shipped problems, or print one or its data file.

    \b
    Example:
      pinnc examples burgers > burgers.pinn
      pinnc examples noisy_rod.csv > noisy_rod.csv
    """
    texts, data = pinnc.examples(), pinnc.example_data()
    if name is None:
        width = max(map(len, texts))
        show("".join(f"{key:{width}}  {text.splitlines()[0].lstrip('# ')}\n" for key, text in texts.items()))
    elif (key := name.removesuffix(".pinn")) in texts:
        show(texts[key])
        for file in data:
            if f'"{file}"' in texts[key]:
                say(f"this problem reads {file}; put it in the same folder with `pinnc examples {file} > {file}`")
    elif name in data:
        show(data[name])
    else:
        hint = suggest(name, [*texts, *data]) or "`pinnc examples` lists them"
        raise error(f"there is no example `{name}`", "pinnc examples", hint)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if a file would change.")
def fmt(files: tuple[str, ...], check: bool) -> Exit:
    """Rewrite files in the canonical layout, with their comments kept.

    \b
    Example:
      pinnc fmt --check *.pinn
    """
    status = Exit.DONE
    for file in files:
        try:
            if pinnc.format_file(file, check=check):
                say(f"{file}: {'would be reformatted' if check else 'reformatted'}")
                status = max(status, Exit.DIFFERENT if check else Exit.DONE)
        except PinncError as fault:
            say(str(fault))
            status = Exit.BAD_INPUT
    return status
