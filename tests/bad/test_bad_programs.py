"""Each `.pinn` file here is refused. Its `#>` lines give the place, the message and the hint of every fault."""

from pathlib import Path

import pytest

from pinnc.diagnostics import PinncError
from pinnc.model import lower, resolve_settings
from pinnc.syntax import parse, read_source

FOLDER = Path(__file__).parent


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.pinn")), ids=lambda path: path.stem)
def test_refused_with_the_expected_messages(path, monkeypatch):
    monkeypatch.chdir(FOLDER)
    with pytest.raises(PinncError) as refusal:
        program = parse(read_source(path))
        resolve_settings(program, [], lower(program, "."))
    found = []
    for fault in refusal.value.diagnostics:
        found += [f"#> {fault.span.line}:{fault.span.column}: {fault.message}", f"#>   hint: {fault.hint}"]
    assert found == [line for line in path.read_text().splitlines() if line.startswith("#>")]
