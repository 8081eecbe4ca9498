"""The generated problems of `benchmarks/verdicts.py`, and its judging of answers."""

import importlib
import math
from pathlib import Path

import numpy as np
import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def verdicts(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module("verdicts")


def first_of_each(verdicts):
    """The first problem of each recipe, by its name."""
    return {verdicts.dealt(index)[1].__name__: index for index in reversed(range(320))}


def test_a_problem_depends_only_on_its_seed_and_index(verdicts):
    forward = [verdicts.generate(0, index).text for index in range(30)]
    assert forward == [verdicts.generate(0, index).text for index in reversed(range(30))][::-1]
    assert not set(forward) & {verdicts.generate(1, index).text for index in range(30)}


def test_every_recipe_is_dealt_and_compiles(verdicts, tmp_path):
    indices = first_of_each(verdicts)
    assert indices.keys() == {recipe.__name__ for recipes in verdicts.KINDS.values() for recipe in recipes}
    for index in indices.values():
        case = verdicts.generate(0, index)
        problem = verdicts.parsed(case, tmp_path)
        problem.emit()
        stated = problem.lowered
        assert case.fields or case.numbers
        assert case.fields.keys() <= {function.name for function in stated.functions}
        assert case.numbers.keys() - {"cost"} == {*stated.reports, *(one.symbol.name for one in stated.unknowns)}


def test_a_family_is_as_wrong_as_its_worst_member(verdicts):
    case = verdicts.generate(0, first_of_each(verdicts)["power_load"])

    def least_lost(p, x):
        return np.where(p == p.min(), 0, case.fields["u"](p, case.axes[0].share(x)))

    # The mean square of x*(1 - x) is 1/30, and its variance 1/180.
    assert case.field_error("u", least_lost) == pytest.approx(math.sqrt(6))


def test_a_bound_is_right_only_for_a_zero_or_a_cancellation_within_it(verdicts):
    indices = first_of_each(verdicts)
    zero, near, tail = (verdicts.generate(0, indices[name]) for name in ("balance", "near_balance", "decay_tail"))
    assert zero.number_error("net", 0.0, 1e-9) == 0
    assert zero.number_error("net", 1e-20) == math.inf
    assert near.number_error("net", 0.0, 2 * near.numbers["net"]) == 0
    assert near.number_error("net", 0.0, near.numbers["net"] / 2) == 1
    assert tail.number_error("left", 0.0, 2 * tail.numbers["left"]) == 1


@pytest.mark.parametrize(
    ("status", "found", "flags"),
    [
        ("converged", {"estimate": 1e-4, "error": 2e-3}, []),
        ("converged", {"estimate": 1e-4, "error": 4e-3}, ["WRONG"]),
        ("not_converged", {"estimate": 1e-2, "error": 4e-2}, ["LOW"]),
        ("not_converged", {"estimate": math.inf, "error": 1}, []),
        ("not_converged", {"message": "any constant can be added to `u`"}, ["ILL-POSED"]),
        ("not_converged", {"hint": "accept it with `--tol 0.1`"}, ["OFFERS-TOL"]),
    ],
)
def test_faults_are_flagged(verdicts, status, found, flags):
    assert verdicts.Outcome(0, 1e-3, status, **found).flags == flags
