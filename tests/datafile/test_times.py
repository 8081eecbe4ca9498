import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinnc.datafile import pack
from pinnc.diagnostics import PinncError

FORMATS = [
    "%Y-%m-%d %H:%M:%S.%f",
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y/%m/%d %H:%M:%S,%f",
    "%d.%m.%Y %H:%M:%S,%f",
    "%d/%m/%y %H:%M:%S.%f",
    "%m/%d/%Y %I:%M:%S.%f %p",
    "%d-%b-%Y %H:%M:%S.%f",
    "%B %d, %Y, %H:%M:%S.%f",
]


@pytest.fixture(scope="module")
def seconds(read):
    return lambda *cells: read("t;u\n" + "".join(f"{cell};1\n" for cell in cells), ("t", "u")).coordinate("t", True)


@given(st.lists(st.datetimes(datetime.datetime(1990, 1, 1), datetime.datetime(2040, 1, 1))), st.sampled_from(FORMATS))
def test_dates_are_seconds_since_the_earliest(seconds, moments, form):
    moments = [*moments, datetime.datetime(2026, 3, 28)]  # which shows the order of day and month
    expected = [(moment - min(moments)).total_seconds() for moment in moments]
    assert seconds(*(moment.strftime(form) for moment in moments)) == pytest.approx(expected, rel=1e-15, abs=1e-13)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2026-03-02", "NA", "2026-03-01 12:00"], [43200, np.nan, 0]),
        (["2026-03-29T01:59+01:00", "2026-03-29T03:00+02:00", "2026-03-29 01:01 UTC"], [0, 60, 120]),
        (["03/03/2026 10:00", "03/03/2026 10:01"], [0, 60]),
        (["9:30", "10:00:30"], [0, 1830]),
        (["00:59.5", "01:00,25"], [0, 0.75]),
        (["23:59:30", "00:00:00", "00:01:00"], [0, 30, 90]),
        (["0:00:00", "1:00:00", "20:00:00", "48:00:00"], [0, 3600, 72000, 172800]),
        (["11:59 PM", "12:01 AM"], [0, 120]),
    ],
)
def test_zones_clocks_and_midnight(seconds, cells, expected):
    np.testing.assert_array_equal(seconds(*cells), expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2026", "01/02/2026"], "row 3, column `t`: `01/02/2026` could have the day or the month first"),
        (["28/03/2026", "03/29/2026"], "row 3, column `t`: `03/29/2026` is not a date"),
        (["2026-02-28", "2026-02-30"], "row 3, column `t`: `2026-02-30` is not a date"),
        (["2026-02-28", "60"], "row 3, column `t`: `60` is not a date or a time"),
        (["10:00", "10:75"], "row 3, column `t`: `10:75` is not a date or a time"),
        (["60", "2026-02-28"], "row 3, column `t`: `2026-02-28` is not a number"),
        (["2026-02-28 10:00", "10:01"], "row 3, .* only one has a date"),
        (["2026-02-28 10:00Z", "2026-02-28 10:01"], "row 3, .* only one has a time zone"),
        (["08:00", "22:00", "08:00", "22:00"], "could be on the same day as the row above, or on another"),
    ],
)
def test_what_is_in_doubt_is_refused(seconds, cells, message):
    with pytest.raises(PinncError, match=message):
        seconds(*cells)


def test_only_a_coordinate_has_times(read):
    with pytest.raises(PinncError, match="only in the column of a coordinate"):
        read("x,u\n1,10:00\n").column("u")


@pytest.mark.parametrize(
    "text", ["t\n2026-03-28 23:59\n2026-03-29 00:00\n", "u t\n1 28 Mar 2026 23:59\n2 29 Mar 2026\n"]
)
def test_a_blank_within_a_stamp_separates_nothing(read, text):
    assert read(text, ("t",)).coordinate("t").tolist() == [0, 60]


@pytest.mark.parametrize("title", ["Date", "Time"])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Date,Time\n2026-03-28,08:00\n,12:00\n2026-03-29,08:30\n", [0, 14400, 88200]),
        ("Time Date\n08:00:00 28.03.2026\n08:00:01 30.03.2026\n", [0, 172801]),
        ("Date;Time\n01/03/2026;08:00\n01/03/2026;08:01\n", [0, 60]),
        (pack({"Date": np.array(["2026-03-28", "2026-03-29"], "M8[ns]"), "Time": ["8:00", "8:01"]}, ""), [0, 86460]),
    ],
    ids=["blank dates", "time first", "one unclear date", "arrays"],
)
def test_a_date_and_the_time_beside_it_are_one(read, content, expected, title):
    assert read(content, ("t",), titles={"t": title}).coordinate("t").tolist() == expected


def test_a_clock_that_is_not_the_dates_stays_apart(read):
    content = "t,Date,Time\n0:00,2026-03-28,23:50\n0:20,2026-03-29,00:10\n"
    assert read(content, ("t",)).coordinate("t").tolist() == [0, 1200]


@pytest.mark.parametrize("kind", ["m8[ms]", object])
def test_a_duration_is_its_own_number_of_seconds(read, kind):
    durations = np.array([datetime.timedelta(seconds=10), datetime.timedelta(days=1)], kind)
    assert read(pack({"t": durations}, ""), ("t",)).coordinate("t").tolist() == [10, 86400]
