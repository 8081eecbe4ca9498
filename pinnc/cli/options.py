"""The arguments and options that several commands take."""

import contextlib
import math
from typing import Any

import click

FILE = click.Path(readable=False)  # for completion only: the API has the messages for a bad path


class Amount(click.FloatRange):
    name = "number"

    def convert(self, value: Any, option: click.Parameter | None, context: click.Context | None) -> float:
        if not math.isfinite(number := super().convert(value, option, context)):
            self.fail(f"{value!r} is not a finite number", option, context)
        return number


class Count(click.IntRange):
    name = "whole number"


def _pairs(context: click.Context, option: click.Parameter, words: tuple[str, ...]) -> dict[str, str]:
    parts = [word.partition("=") for word in words]
    for name, sign, value in parts:
        if not (name.strip() and value.strip()):
            raise click.BadParameter(f"`{name}{sign}{value}` is not of the form {option.metavar}")
    return {name.strip(): value for name, _, value in parts}


overrides = click.option(
    "--set", "overrides", multiple=True, metavar="NAME=VALUE", callback=_pairs, help="Override a param. Repeatable."
)
solver = click.option(
    "--solver", multiple=True, metavar="KEY=VALUE", callback=_pairs, help="Override a solver setting. Repeatable."
)


def _places(context: click.Context, option: click.Parameter, words: tuple[str, ...]) -> dict[str, float]:
    return {name: Amount().convert(value, option, context) for name, value in _pairs(context, option, words).items()}


def _places_or_labels(context: click.Context, option: click.Parameter, words: tuple[str, ...]) -> dict[str, Any]:
    """Only the solution knows which name is that of its experiments, so a number keeps its spelling."""
    found: dict[str, Any] = _pairs(context, option, words)
    for name, value in found.items():
        with contextlib.suppress(ValueError):
            found[name] = _Written(value)
    return found


class _Written(float):
    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


at = click.option(
    "--at",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_places_or_labels,
    help="Fix a coordinate, or choose an experiment or a mode. Repeatable.",
)
cut = click.option(
    "--cut",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_places,
    help="A plane of the cut through a solid. Up to three.",
)
view = click.option(
    "--view", nargs=2, type=Amount(), metavar="AZIMUTH ELEVATION", help="From where a solid is seen, in degrees."
)
still = click.option("--format", "still", type=click.Choice(["png", "pdf", "svg"]), default="png", show_default=True)
force = click.option("--force", is_flag=True, help="Replace files that pinnc did not write, or that were changed.")
