"""Plans for many equations and for many switches."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pinnc
from pinnc.plan import details, make_plan, modes
from pinnc.plan.operators import Operators


def surveyed(source):
    problem = pinnc.parse(f"time t in [0, 1000]\nparam w = 2\nfield u\nu = 0 at t = 0\nu' = {source}").derive().system
    return details.survey(Operators(problem), [])


def test_straight_pulses_need_no_search(monkeypatch):
    monkeypatch.setattr(details, "MOST_SEARCHES", 0)
    found = surveyed("sum(if(12*k <= t < 12*k + 5, 1, 0), k, 0, 59)")
    [own] = found.details
    middles = {t for (t,) in own.points[: own.count]}
    assert not found.unseen
    assert middles >= {12 * k + 2.5 for k in range(60)}


@settings(max_examples=10)
@given(st.integers(1, 990), st.sampled_from([1e-6, 1e-3, 1, 4]))
def test_a_straight_pulse_lies_where_the_search_finds_it(start, width):
    straight, curved = (
        surveyed(f"if({start} < {t} < {start} + {width}*w, 1, 0)").enrichments for t in ("w*t/2", "sqrt(t^2 + 1e-30)")
    )
    exact, searched = (
        min((f for one in own for f in one.foci), key=lambda f: abs(f.region.value - start - width))
        for own in (straight, curved)
    )
    assert (exact.region.value, exact.width) == pytest.approx((start + width, width), rel=1e-6)
    assert searched.region.value == pytest.approx(exact.region.value, abs=0.3 * width)


def test_a_chain_has_one_entry_for_each_read_and_a_rate_for_each_function():
    rows = "\n".join(f"c[{i}]' = c[{i % 30 + 1}] - {i}*c[{i}]" for i in range(1, 31))
    problem = pinnc.parse(f"time t in [0, 1]\nfield c[30]\nc = 0 at t = 0\n{rows}")
    asked = Operators(problem.derive().system), np.array([0.5]), np.ones(1), np.zeros(1), {}
    assert sum(map(len, modes._symbol(*asked)[1])) == 60
    found = modes.rates(*asked)
    assert sorted(-rate.real for rate, _ in found) == pytest.approx(range(1, 31))
    assert all(f"c[{round(-rate.real)}]" in owners for rate, owners in found)
    assert len(make_plan(problem.derive().system, problem.settings()).networks) == 30


def test_a_vector_may_have_more_components_than_space_has_dimensions():
    assert len(pinnc.parse("time t in [0, 1]\nfield c[300]\nc' = -c\nc = 0 at t = 0").lowered.functions) == 300
    with pytest.raises(pinnc.PinncError, match="1 to 2,000 components"):
        pinnc.parse("time t in [0, 1]\nfield c[2001]\nc' = -c\nc = 0 at t = 0")
