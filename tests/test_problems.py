"""Every shipped problem checks, is tidy, derives soundly, and has the `exact` solution that it claims."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest
import sympy

import pinnc
from pinnc.formula import evaluate
from pinnc.geometry import Whole
from pinnc.model.formulas import to_formula
from pinnc.model.nodes import Delta, normal, substitute, unfold_fluxes
from tests.cli.invoking import invoke

FOLDER = Path(__file__).parents[1] / "problems"
TEXTS = {path.stem: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.pinn"))}


def having(statement):
    return [name for name, text in TEXTS.items() if re.search(rf"(?m)^{statement} ", text)]


@functools.cache
def load(name):
    return pinnc.load(FOLDER / f"{name}.pinn")


@pytest.mark.parametrize("name", TEXTS)
def test_it_checks_and_is_tidy_and_says_what_it_solves(name):
    load(name).check()
    assert not pinnc.format_file(FOLDER / f"{name}.pinn", check=True)
    assert re.match(r"# [A-Z].*\.\n", TEXTS[name])


@pytest.mark.parametrize("name", having("minimize"))
def test_its_derivation_verifies(name):
    verification = load(name).derive().verify()
    assert verification.passed, str(verification)


@pytest.mark.parametrize("name", sorted(set(having("exact")) - set(having("solver"))))
def test_its_exact_solution_meets_the_stated_equations(name):
    problem, rng = load(name).lowered, np.random.default_rng(0)
    exact = {f.applied: problem.written_out(problem.exact[f.name].expression) for f in problem.functions}
    exact = {function: substitute(value, exact) for function, value in exact.items()}  # which may hold a moving end
    wrong = {function: value * (2 + sum(problem.coordinates)) for function, value in exact.items()}  # gives the scale
    numbers = {symbol.name: float(value) for symbol, value in problem.parameters.items()}
    for equation in problem.equations:
        points = problem.domain.sample(equation.region or Whole(), 50, rng)
        normals = {normal(axis).name: values for axis, values in enumerate(points.normal.T)}
        residual = unfold_fluxes(problem.written_out(equation.residual))
        residual = residual.xreplace(dict.fromkeys(residual.atoms(Delta), sympy.S.Zero))  # no point falls on a load
        formulas = (to_formula(substitute(residual, given), problem.coordinates) for given in (exact, wrong))
        miss, large = (np.abs(evaluate(formula, points.at.T, numbers | normals)).max() for formula in formulas)
        assert miss <= 1e-9 * large + 1e-12, equation.label


@pytest.mark.parametrize("name", having("solver"))
def test_a_recipe_states_the_same_problem_as_the_file_it_is_named_after(name):
    def statements(text):
        return re.sub("#.*", "", text).partition("solver {")[0].split()

    assert statements(TEXTS[name]) == statements(TEXTS[name.rpartition("_")[0]])


@pytest.mark.parametrize("file", sorted(path.name for path in FOLDER.iterdir() if path.suffix in (".csv", ".step")))
def test_a_printed_example_says_how_to_get_its_data(file, tmp_path):
    printed = invoke("examples", Path(file).stem)
    assert f"`pinnc examples {file} > {file}`" in printed.stderr
    (tmp_path / file).write_text(invoke("examples", file).stdout)
    assert pinnc.parse(printed.stdout, folder=tmp_path).lowered.files == (file,)


def test_an_example_without_data_is_printed_in_silence():
    assert invoke("examples", "burgers").stderr == ""
