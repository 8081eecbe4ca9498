import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinnc.geometry import Ball, Boundary, Box, Difference, Either, Focus, Slice, Where, Whole
from pinnc.results.records import decoded, encoded
from pinnc.results.tables import history_csv
from pinnc.spec import Choice, Layer, Network, Plan, Settings, Stage
from pinnc.verdict import Progress
from tests.results.made import HISTORY

numbers = st.floats(allow_nan=False)
formulas = st.recursive(numbers | st.just(("coordinate", 0)), lambda inner: st.tuples(st.just("add"), inner, inner))
shapes = st.builds(Difference, st.builds(Box, st.tuples(numbers), st.tuples(numbers)), st.just(Ball((0.0,), 1.0)))
regions = st.recursive(
    st.just(Whole()) | st.builds(Boundary, st.none() | shapes) | st.builds(Slice, st.integers(0, 3), numbers),
    lambda inner: st.builds(Where, inner, formulas) | st.builds(Either, st.tuples(inner, inner)),
)


@given(regions, formulas, numbers)
def test_a_plan_survives_strict_json(region, formula, number):
    focus = Focus(region, number)
    settings = Settings(features=Choice("two_scale", {"gamma": number, "center": (1.0, 2.0)}), precision="float32")
    stage = Stage({"eps": number}, (focus,), (Layer("wall", focus, formula),))
    plan = Plan({"v[1]": Network((formula,), (number,))}, (stage,), settings, ("a note",))
    assert decoded(json.loads(json.dumps(encoded(plan), allow_nan=False)), Plan) == plan


@pytest.mark.parametrize("change", [{"@": "Popen"}, {"step": "1"}, {"losses": [1]}, {"losses": {"a": None}}])
def test_data_of_another_type_is_refused(change):
    with pytest.raises(TypeError):
        decoded(encoded(HISTORY[0]) | change, Progress)


def test_the_history_has_a_column_for_every_number_of_any_row():
    assert history_csv([*HISTORY, Progress(6, 1.0, "=1+1", {"a, b": 2.0})]).splitlines() == [
        'step,seconds,stage,loss interior,"loss a, b",estimate,error u',
        "0,0.100,start,1.0,,,",
        "5,0.500,end,0.5,,0.25,0.3",
        "6,1.000,'=1+1,,2.0,,",
    ]
