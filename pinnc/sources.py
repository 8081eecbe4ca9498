"""Source files as text: the shipped examples, and formatting in place."""

import os
from importlib import resources
from pathlib import Path

from pinnc.inputfile import read_at_most
from pinnc.results.outputs import replacing
from pinnc.syntax import format_source, read_source


def examples() -> dict[str, str]:
    """The text of each shipped problem, by name."""
    return {name.removesuffix(".pinn"): text for name, text in _shipped(".pinn").items()}


def example_data() -> dict[str, str]:
    """The text of each data file or STEP file that a shipped problem reads, by file name."""
    return _shipped(".csv") | _shipped(".step")


def _shipped(suffix: str) -> dict[str, str]:
    files = sorted((resources.files("pinnc") / "problems").iterdir(), key=lambda file: file.name)
    return {file.name: file.read_text(encoding="utf-8") for file in files if file.name.endswith(suffix)}


def format_file(path: str | os.PathLike[str], *, check: bool = False) -> bool:
    """Whether a file differs from its canonical layout. Unless `check`, it is then replaced, in one step."""
    formatted = format_source(read_source(os.fspath(path))).encode()
    differs = read_at_most(Path(path), len(formatted) + 1) != formatted
    if differs and not check:
        with replacing(path) as partial:
            partial.write_bytes(formatted)
    return differs
