import logging
import sys

import pinnc
from pinnc.cli.progress import shown
from pinnc.verdict import Progress


def test_a_log_gets_notes_and_only_the_lines_that_tell_something(capsys):
    with shown(pinnc.Timekeeper(60)) as display:
        logging.getLogger("pinnc").info("%s", "x in [a, b]\x1b[2J")
        for step, (stage, estimate) in enumerate([("a", None), ("a", None), ("a", 0.5), ("a", 0.5), ("b", None)]):
            display.update(Progress(step, float(step), stage, {"interior": 1e-3}, estimate))
        display.update(Progress(9, 10.0, "b", {}))
    note, *lines = capsys.readouterr().err.splitlines()
    assert note == "x in [a, b]?[2J"
    assert [line.split("step ")[1][0] for line in lines] == list("0249")
    assert ["estimate" in line for line in lines] == [False, True, False, False] and "5.0e-01" in lines[1]


def test_a_terminal_gets_a_live_line_without_markup_or_colour(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with shown(pinnc.Timekeeper(60)) as display:
        display.update(Progress(3, 1.0, "[red]stage[/red]", {}, 0.01))
    text = capsys.readouterr().err
    assert "[red]stage[/red]  step 3  estimate 1.0e-02" in text
    assert "\x1b[2K" in text and "\x1b[31m" not in text
