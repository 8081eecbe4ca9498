import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinnc.datafile import pack
from pinnc.diagnostics import PinncError


@given(st.lists(st.floats(allow_infinity=False), min_size=1), st.sampled_from([float, object]))
def test_no_digit_is_lost(read, values, kind):
    found = read(pack({"θ (°C)": np.array(values, kind)}, "lab.csv"), ("θ",)).column("θ", allow_empty=True)
    np.testing.assert_array_equal(found, values)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_a_frame_gives_its_index_dates_gaps_and_labels(read, zone):
    index = pd.date_range("2026-03-29 01:59", periods=3, freq="min", tz=zone, name="t")
    frame = pd.DataFrame({"u": pd.array([1, None, 3], "Int64"), "run": ["é", None, "b"], "n": [1, 2, 3]}, index)
    data = read(pack(frame, "lab.csv"), ("t", "u"))
    assert data.coordinate("t").tolist() == [0, 60, 120]
    np.testing.assert_array_equal(data.column("u", allow_empty=True), [1, np.nan, 3])
    assert (data.labels("run"), data.labels("n")) == (["é", "", "b"], ["1", "2", "3"])


def test_vectors_masks_and_records(read):
    data = read(pack({"v": [[1, 2], [3, 4]], "u": np.ma.array([5, 6], mask=[True, False])}, "lab.csv"))
    assert (data.column("v[2]").tolist(), str(data.column("u", allow_empty=True))) == ([2, 4], "[nan  6.]")
    assert read(pack(np.array([(1, 2.5)], [("x", int), ("u", float)]), "lab.csv")).column("u") == 2.5


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([1, 2], "a `list` is not a table"),
        ({}, "1 to 1,000 columns"),
        ({"x": [1, 2], "u": [1]}, "column `u`: there are 1 values, and 2 in `x`"),
        ({"u": 1.0}, "column `u`: an array of shape"),
        ({"u": [1j]}, "complex128 is no column"),
        ({"u": [[1], [1, 2]]}, "differ in length"),
        ({"u": []}, "no rows"),
        ({"u": [1, np.inf]}, "row 2, column `u`: `inf` is not a number"),
        (pd.DataFrame([[1, 2]], columns=["u", "u"]), "two columns have this name"),
    ],
)
def test_faults(read, table, message):
    with pytest.raises(PinncError, match=message):
        read(pack(table, "lab.csv")).column("u")


def test_objects_and_damage_are_refused(read):
    np.save(stream := io.BytesIO(), np.array([(print,)], [("u", object)]))
    for content in (stream.getvalue(), pack({"u": [1.0]}, "lab.csv")[:-1]):
        with pytest.raises(PinncError, match="no NumPy array of records"):
            read(content)
