"""What a sheet of experiments states, and what is refused."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pinnc
from pinnc.linear.bordered import Bordered, reduced
from pinnc.model.sheet import Labels
from pinnc.results.tables import echoed

DECAY = """
experiment run from "lab.csv"
param c0 from "lab.csv"
time t in [0, 2]
field c
unknown k = 1
c' = -k*c
c = c0 at t = 0
observe c from "lab.csv"
"""
LAB = "run,c0,t,c\na,1,1,0.5\na,1,2,0.25\nb,4,1,2\n"


def read(tmp_path, text=DECAY, lab=LAB, set=None, **files):
    for name, content in {"lab": lab, **files}.items():
        (tmp_path / f"{name}.csv").write_text(content)
    return pinnc.parse(text, folder=tmp_path, set=set)


def stated(problem):
    """For each label, its `c0` and its measurements."""
    pairs = zip(problem.series.sheet.labels, problem.series.problems, strict=True)
    return {
        label: (
            next(float(value) for name, value in one.parameters.items() if name.name == "c0"),
            [(t, value) for data in one.observations for (t,), value in zip(data.points, data.values, strict=True)],
        )
        for label, one in pairs
    }


@pytest.mark.parametrize(
    "lab",
    [
        LAB,
        "run,c0,t,c\na,1,1,0.5\nb,4,1,2\na,,2,0.25\n",
        "run,c0,t,c\na,1,1,0.5\n,,2,0.25\nb,4,1,2\n",
        "run,c0,t,c\na,1,1,0.5\na,1,2,0.25\nb,4,1,2\nb,4,2,NA\n",
    ],
    ids=["in every row", "in the first row", "merged cells", "ragged"],
)
def test_each_experiment_gets_its_own_constants_and_rows(tmp_path, lab):
    assert stated(read(tmp_path, lab=lab)) == {"a": (1, [(1, 0.5), (2, 0.25)]), "b": (4, [(1, 2)])}


def test_constants_may_stand_in_a_second_file_that_spells_the_numbers_otherwise(tmp_path):
    text = DECAY.replace('c0 from "lab.csv"', 'c0 from "plan.csv" columns (c0 = "Start")')
    text = text.replace('run from "lab.csv"', 'run from "lab.csv" columns (run = "Nr")')
    problem = read(tmp_path, text, "Nr,t,c\n2,1,0.5\n0.5,1,2\n", plan="Nr,Start\n9,9\n0.50,-4\n2.0,1\n")
    assert stated(problem) == {"2": (1, [(1, 0.5)]), "0.5": (-4, [(1, 2)])}


def test_labels_that_are_the_same_number_stay_apart(tmp_path):
    assert list(stated(read(tmp_path, lab="run,c0,t,c\n1.1,1,1,0.5\n1.10,4,1,2\n"))) == ["1.1", "1.10"]


def test_the_clock_of_each_experiment_starts_at_its_own_first_date(tmp_path):
    rows = (
        "a,1,2024-03-01 10:00:00,1\na,1,2024-03-01 10:00:01,0.5\nb,4,2024-03-01 10:00:01,4\nb,4,2024-03-01 10:00:03,1\n"
    )
    found = stated(read(tmp_path, lab=f"run,c0,t,c\n{rows}"))
    assert found == {"a": (1, [(0, 1), (1, 0.5)]), "b": (4, [(0, 4), (2, 1)])}


def test_set_chooses_one_experiment_or_overrides_a_constant_in_all(tmp_path):
    alone = read(tmp_path, set={"run": "b"})
    assert alone.series is None
    assert alone.lowered.observations[0].values.tolist() == [2]
    assert [value for value, _ in stated(read(tmp_path, set={"c0": 7})).values()] == [7, 7]


def test_the_new_word_is_still_a_name():
    problem = pinnc.parse("time t in [0, 1]\nfield experiment\nexperiment' = 1\nexperiment = 0 at t = 0")
    assert problem.series is None


def test_one_module_serves_all_experiments(tmp_path):
    module: dict = {}
    exec(read(tmp_path).emit(), module)
    assert module["EXPERIMENTS"] == {"a": {"c0": 1.0}, "b": {"c0": 4.0}}
    derivation = read(tmp_path).derive()
    assert 'experiment run from "lab.csv"' in derivation.text
    assert "for each" in derivation.latex


@pytest.mark.parametrize(
    ("old", "new", "lab", "line", "message"),
    [
        ("", "", LAB.replace("a,1,2", "a,3,2"), 3, "row 3, column `c0`: the value changes within run = a"),
        ("", "", LAB.replace("b,4", "b,"), 3, "row 4, column `c0`: there is no value for run = b"),
        ("", "", LAB + ",4,2,1\n", 2, "row 5, column `run`: the cell is empty"),
        ("", "", LAB.replace("b,4,1", "b,4,3"), 9, "for run = b, .* row 4: this point lies outside"),
        ('c from "lab', 'c from "more', LAB, 9, "row 2, column `run`: there is no experiment `z`"),
        ('c0 from "lab', 'c0 from "more', LAB, 3, "there is no row for run = a"),
        ("-k*c", "-k*c/(c0 - 4)", LAB, 7, "for run = b, division by zero"),
        ("-k*c", "-k*c*run", LAB, 7, "`run` is text"),
        ('experiment run from "lab.csv"', "", LAB, 3, "needs an `experiment`"),
        ("field c", 'experiment day from "lab.csv"', LAB, 5, "a second `experiment`"),
        ("k = 1", "k(t) = 1", LAB, 6, "can depend only on the `experiment`"),
        ('observe c from "lab.csv"', "c = 1 at t = 2", LAB, 6, "cannot share `k`: only a fit"),
        ("field c", "field c\nunknown a(run) = 1\na + k = 2", LAB, 8, "cannot share `k`: line 7 holds no field"),
        ("-k*c", "-k*r(c)\nfield r(s in [0, 4])\nr(1)^2 = 1", LAB, 6, "line 9 holds no field"),
        ("-k*c", "-k*r(c)\nfield r(s in [0, 4])\nr(c0) = 1", LAB, 6, "line 9 holds no field"),
        ("-k*c", "-k*r(c)\nfield r(s in [0, 4])\nr(1) = k", LAB, 6, "line 9 holds no field"),
        ("c = c0 at t = 0", "", LAB, 6, "cannot share `k`: each needs all of its conditions"),
        ("-k*c", "-k*int(c, t, 0, t)", LAB, 6, "cannot share `k`: .* an integral along one variable"),
    ],
)
def test_refusals(tmp_path, old, new, lab, line, message):
    with pytest.raises(pinnc.PinncError, match=message) as caught:
        read(tmp_path, DECAY.replace(old, new), lab, more="run,c0,t,c\nz,1,1,1\n").check()
    assert caught.value.diagnostics[0].span.line == line


@given(st.integers(1, 4), st.integers(0, 2), st.integers(0, 2), st.integers(0, 2**32))
def test_the_bordered_factor_agrees_with_a_dense_one(blocks, own, shared, seed):
    rng, size = np.random.default_rng(seed), own + shared
    if not size:
        return
    jacobians = [rng.normal(size=(rng.integers(6), size)) for _ in range(blocks)]
    residuals = [rng.normal(size=len(one)) for one in jacobians]
    columns = np.array(
        [[*range(own * i, own * (i + 1)), *range(own * blocks, own * blocks + shared)] for i in range(blocks)]
    )
    dense = np.vstack([one @ np.eye(columns.max() + 1)[taken] for one, taken in zip(jacobians, columns, strict=True)])
    damping, doubts = rng.uniform(0.1, 1, dense.shape[1]), list(map(np.abs, residuals))
    inverse = np.linalg.inv(dense.T @ dense + np.diag(damping**2))
    factor = Bordered.of(reduced(jacobians, residuals), own, damping[columns])
    assert factor.step == pytest.approx(-(inverse @ dense.T @ np.concatenate(residuals))[columns])
    assert factor.deviations == pytest.approx(np.sqrt(inverse.diagonal())[columns])
    least = (np.abs(inverse @ dense.T) @ np.concatenate(doubts))[columns]
    assert (factor.bounds(jacobians, doubts)[1] >= least - 1e-9).all()


def test_labels_are_as_short_as_a_person_would_write_them(tmp_path):
    np.savetxt(tmp_path / "saved.csv", [[1, 1, 1, 1], [0.1 + 0.2, 1, 1, 1], [-2e-7, 1, 1, 1]], header="run c0 t c")
    assert list(stated(read(tmp_path, DECAY.replace("lab", "saved")))) == ["1", "0.3", "-2e-07"]
    for labels, texts in ((np.float32([0.1]), ["0.1"]), (np.array(["2026-01-02"], "M8[us]"), ["2026-01-02"])):
        assert (
            list(stated(pinnc.parse(DECAY, data={"lab.csv": {"run": labels, "c0": [1], "t": [1], "c": [1]}}))) == texts
        )


def test_a_first_row_with_only_a_label_is_no_row_of_units(tmp_path):
    found = stated(read(tmp_path, lab="run,c0,t,c\na,,,\n,1,1,0.5\nb,,,\n,4,1,2\n"))
    assert found == {"a": (1, [(1, 0.5)]), "b": (4, [(1, 2)])}


@pytest.mark.parametrize(
    ("labels", "message"), [(("EU", "NA"), "a label or a gap"), (('"1,000"', '"2,500"'), "or the whole number 1000")]
)
def test_a_label_with_two_meanings_is_refused(tmp_path, labels, message):
    with pytest.raises(pinnc.PinncError, match=message):
        read(tmp_path, lab="run,c0,t,c\n" + "".join(f"{label},1,1,0.5\n" for label in labels))


def test_a_label_of_digits_and_signs_is_no_formula_and_is_found_again():
    labels = Labels("run", ("+1+E2", "-3"))
    assert list(echoed(labels.texts)) == ["'+1+E2", "-3"]
    assert list(map(labels.find, echoed(labels.texts))) == [0, 1]


def test_a_report_on_the_domain_is_not_shared(tmp_path):
    text = DECAY.replace("[0, 2]", "[0, 2*c0]") + "report last = max(t)\nreport rate = max(k, 1)\n"
    assert read(tmp_path, text).series.sheet.shared == {"k", "rate"}
