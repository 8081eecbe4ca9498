import importlib.metadata
import os
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

import pinnc
from pinnc.cli import commands
from tests.cli.invoking import MAIN, invoke, launch
from tests.results.made import HEAT, made

CONTROL = """
domain x in [0, 1]
field y
control u
minimize int((y - 1)^2)/2 + int(u^2)/20
-y'' = u
y = 0 on boundary
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("heat.pinn").write_text(HEAT)
    Path("control.pinn").write_text(CONTROL)
    Path("typo.pinn").write_text(HEAT.replace("k*u_xx", "kk*u_xx"))
    Path("open.pinn").write_text("domain x in [0,   1\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sovle heat.pinn", "did you mean `solve`"),
        ("heat.pinn", "write `pinnc solve heat.pinn`"),
        ("solve", "pinnc solve: error: missing argument 'FILE'"),
        ("solve heta.pinn", "did you mean `heat.pinn`"),
        ("solve typo.pinn", "typo.pinn:7:7: error: `kk` is not defined"),
        ("solve open.pinn", "open.pinn:1:"),
        ("solve heat.pinn --toll 1", "--tol"),
        ("solve heat.pinn --tol small", "'--tol': 'small' is not a valid number"),
        ("solve heat.pinn --tol nan", "'--tol'"),
        ("solve heat.pinn --time 0", "'--time'"),
        ("solve heat.pinn --seed 1.5", "'--seed'"),
        ("solve heat.pinn --set k", "NAME=VALUE"),
        ("solve heat.pinn --set kk=1", "did you mean `k`"),
        ("solve heat.pinn --set k=1/0", "--set k:1:"),
        ("solve heat.pinn --solver wieghts=uniform", "did you mean `weights`"),
        ("solve heat.pinn --out .", "not a run folder"),
        ("solve heat.pinn --out heat.pinn/run", "cannot write"),
        ("solve heat.pinn --resume", "heat.run: error: there is no such run folder"),
        ("solve heat.pinn --resume --from other", "--resume: error"),
        ("solve heat.pinn --from other", "other: error: there is no such run folder"),
        ("derive heat.pinn --format html", "'--format'"),
        ("eval heat.run", "missing option '--points'"),
        ("eval . --points heat.pinn", "not a run folder"),
        ("eval . --points heat.pinn --pionts", "no such option"),
        ("examples burger", "did you mean `burgers`"),
    ],
)
def test_bad_input_gets_a_place_and_a_hint_and_writes_nothing(line, message):
    before = set(Path().iterdir())
    result = invoke(*line.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert ": error: " in result.stderr and "\nhint: " in result.stderr
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize("name", commands.commands)
def test_every_command_has_an_example_and_a_section_in_the_manual(name):
    assert f"Example:\n    pinnc {name} " in invoke(name, "--help").stdout
    assert f"\n## {name}\n" in (Path(__file__).parents[2] / "docs/commands.md").read_text(encoding="utf-8")


def test_version():
    assert invoke("--version").stdout == f"pinnc {importlib.metadata.version('pinnc')}\n"


def test_the_shell_completes_the_name_of_an_example():
    typed = {"_PINNC_COMPLETE": "bash_complete", "COMP_WORDS": "pinnc examples helmh", "COMP_CWORD": "2"}
    assert "plain,helmholtz" in CliRunner().invoke(commands, prog_name="pinnc", env=typed).stdout


@pytest.mark.parametrize(("line", "unwanted"), [("--help", {"jax", "numpy", "rich"}), ("check control.pinn", {"jax"})])
def test_quick_commands_do_not_import_slow_libraries(line, unwanted):
    process = launch(*line.split(), code=f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {MAIN}")
    imported = set(process.communicate()[0].splitlines()[-1].split())
    assert process.returncode == 0
    assert "click" in imported and not unwanted & imported


def test_check_goes_on_after_a_bad_file():
    result = invoke("check", "typo.pinn", "heat.pinn", "open.pinn")
    assert (result.exit_code, result.stdout) == (2, "heat.pinn: ok\n")
    assert "typo.pinn:7:7" in result.stderr and "open.pinn:1:" in result.stderr


def test_check_resolves_settings_against_the_derived_system():
    assert invoke("check", "control.pinn", "--solver", "network p=mlp").exit_code == 0
    assert invoke("check", "control.pinn", "--solver", "network q=mlp").exit_code == 2


def test_a_derived_system_is_a_problem():
    result = invoke("derive", "control.pinn", "--format", "pinn", "--verify")
    forward = pinnc.parse(result.stdout).lowered
    assert result.exit_code == 0 and result.stderr
    assert forward.minimize is None and {"y", "p"} <= {function.name for function in forward.functions}


def test_a_wrong_derivation_fails_to_verify(monkeypatch):
    wrong = replace(pinnc.parse(CONTROL.replace("- 1", "- 2")).derive(), stated=pinnc.parse(CONTROL).lowered)
    monkeypatch.setattr(pinnc.Problem, "derive", lambda *_, **__: wrong)
    assert invoke("derive", "control.pinn", "--verify").exit_code == 1


def test_emit_takes_overrides():
    exec(invoke("emit", "heat.pinn", "--set", "k=1/4").stdout, module := {})
    assert module["NUMBERS"] == {"k": 0.25}


def test_eval_takes_an_expression_with_a_minus_sign():
    made(HEAT, {"u": "x*t"}).save("heat.run")
    Path("points.csv").write_text("t,x\n0.5,1.5\n")
    result = invoke("eval", "heat.run", "-u_x", "--points", "points.csv", "u/9")
    assert (result.exit_code, result.stdout) == (0, f"t,x,-u_x,u/9\n0.5,1.5,-0.5,{1 / 12}\n")


def test_every_listed_example_is_printed():
    names = [line.split()[0] for line in invoke("examples").stdout.splitlines()]
    assert "burgers" in names
    assert {name: invoke("examples", name).stdout for name in names} == pinnc.examples()


def test_fmt_rewrites_only_what_it_can_parse():
    (file := Path("loose.pinn")).write_text("field   u  # kept\n")
    file.chmod(0o640)
    assert invoke("fmt", "--check", file).exit_code == 1
    assert file.read_text() == "field   u  # kept\n"
    assert invoke("fmt", "open.pinn", file).exit_code == 2
    assert Path("open.pinn").read_text() == "domain x in [0,   1\n"
    assert file.read_text().startswith("field u ") and "# kept" in file.read_text()
    assert file.stat().st_mode & 0o777 == 0o640
    assert invoke("fmt", "--check", file).exit_code == 0


def test_a_closed_pipe_is_no_error():
    reading, writing = os.pipe()
    os.close(reading)
    process = launch("examples", "burgers", stdout=writing)
    os.close(writing)
    assert (process.communicate()[1], process.returncode) == ("", 0)
