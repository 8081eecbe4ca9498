import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinnc import datafile
from pinnc.datafile import read_columns
from pinnc.diagnostics import PinncError, Source, SourceSpan


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "data.csv"

    def write_and_read(content, wanted=("x", "u"), span=None):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_columns(path, wanted, span)

    return write_and_read


VARIANTS = {
    "plain": "x,u\n0.5,-1.25\n2,1e3\n",
    "windows": "\ufeffx,u\r\n0.5,-1.25\r\n2,1E+03",
    "old mac": "x,u\r0.5,-1.25\r2,1000\r",
    "decimal commas": "x;u\n0,5;-1,25\n2;1000\n",
    "separator hint": "sep=;\nx;u\n0,5;-1,25\n2;1000\n",
    "quoted decimal commas": '"x","u"\n"0,5","-1,25"\n"2","1000"\n',
    "comma in a name": "x;u;note, if any\n0,5;-1,25;a\n2;1000;b\n",
    "semicolon in a name": "x,u,a;b\n0.5,-1.25,1\n2,1000,2\n",
    "tabs": "x\tu\tmy note\n0,5\t-1,25\t\n2\t1000\tfine\n",
    "lined up with tabs": "x\t\tu\n0.500000\t-1.25\n2\t\t1000\n",
    "spaces": "    x       u\n  0.5   -1.25  \n    2\t1.0D3\n",
    "numpy": "# x u\n5.0e-01 -1.25e+00\n# second run\n2.0e+00 1.0e+03\n",
    "title": "Readings of u against x, 2024\nRate,100\n\nx,u\n0.5,-1.25\n2,1000\n",
    "padded title": "u against x,,\n,,\nx,u,\n0.5,-1.25,\n,,\n2,1000,\n\n",
    "spaces around cells": " x , u \n 0.5 , −1.25\n  \n+2.,\u00a01000\n",
    "letter case": "U,X\n-1.25,.5\n1000,2\n",
    "extra columns": ',when,x,note,u\n0,2024-01-02,0.5,"two\nlines, ""u""",-1.25\n1,noon,2,x,1000\n',
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_variants_read_alike(read, text):
    data = read(text)
    assert (data.rows, data.column("x").tolist(), data.column("u").tolist()) == (2, [0.5, 2], [-1.25, 1000])


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), ("  ", "."), ("|", ".")]),
)
def test_numbers_come_back_exactly(read, rows, marks):
    separator, point = marks
    data = read(f"x{separator}u\n" + "".join(f"{x:.17e}{separator}{u:.17e}\n".replace(".", point) for x, u in rows))
    assert list(zip(data.column("x"), data.column("u"), strict=True)) == rows


@pytest.mark.parametrize("text", ["x,u\n1,1.234\n", "x;u\n1;1,234\n", "x\tu\n0,5\t1,234\n", "x;u\n0.5;1.234\n"])
def test_the_separator_or_other_cells_settle_the_decimal_mark(read, text):
    assert read(text).column("u").tolist() == [1.234]


def test_empty_cells_and_the_text_of_cells(read):
    data = read("title\nx,u,note,\n1.50,, a ,\n\n2\n3,4,b\n")
    np.testing.assert_array_equal(data.column("u", allow_empty=True), [np.nan, np.nan, 4])
    assert data.header == ("x", "u", "note")
    assert data.cells == (["1.50", "2", "3"], ["", "", "4"], ["a", "", "b"])
    assert list(data.lines) == [3, 5, 6]


def test_a_header_is_found_without_any_wanted_name(read):
    assert read("Probe points\na,b\nleft,1\nright,2\n", wanted=()).header == ("a", "b")


def test_letter_case_never_gives_one_column_to_two_names(read):
    data = read("t,u\n1,2\n", wanted=("t", "T", "U"))
    assert (data.has("t"), data.has("T"), data.has("U")) == (True, False, True)
    with pytest.raises(PinncError, match="fits both `Re` and `re`"):
        read("RE\n1\n", wanted=("Re", "re")).column("Re")


FAULTS = {
    "text": ("x,u\n1,2\n\n2,n/a\n", "row 4, column `u`: `n/a` is not a number"),
    "nan": ("x,u\n1,nan\n", "row 2, column `u`: `nan` is not a number"),
    "underscore": ("x,u\n1,1_0\n", "`1_0` is not a number"),
    "error value": ("u,x\n1,2\n#N/A,3\n", "row 3, column `u`: `#N/A` is not a number"),
    "two lines": ('x,u\n1,"2\n3"\n', "row 2, column `u`: .* is not a number"),
    "overflow": ("x,u\n1,1e999\n", "too large"),
    "units": ("x,u\nm,K\n1,2\n", "row 2, column `u`: `K` is not a number"),
    "repeated header": ("x,u,n\n1,2,a\nx,u,n\n3,4,b\n", "row 3, column `u`: `u` is not a number"),
    "empty cell": ("x,u\n1,2\n3,\n", "row 3, column `u`: the cell is empty"),
    "thousands": ("x;u\n1;1.234,5\n", "no thousands separator"),
    "thousands comma": ('x,u\n0.5,7\n1,"1,234"\n', "row 3, column `u`: `1,234` could be a fraction"),
    "thousands point": ("x;u\n0,5;1.234\n", "`1.234` could be a fraction"),
    "no evidence": ("x\tu\n1\t1,234\n", "`1,234` could be a fraction"),
    "bare decimal commas": ("x,u\n0,5,1,5\n", "row 2: the header has 2 columns, and this row 4"),
    "gap between spaces": ("x u\n1 2\n3\n", "row 3: the header has 2 columns, and this row 1"),
    "open quote": ('x,u,note\n1,2,"a\n3,4,b\n', "row 2: cannot split"),
    "missing": ("x,u (K)\n1,2\n", "row 1: there is no column `u`\nhint: the columns are `x`, `u \\(K\\)`"),
    "twice": ("u,x,u\n1,2,3\n", "columns 1 and 3 both fit"),
    "no header": ("1,2\n3,4\n", "the columns have no names"),
    "no rows": ("x,u\n", "no rows of data"),
    "empty": ("\n \n", "the file is empty"),
    "utf-16": ("x,u\n1,2\n".encode("utf-16-le"), "row 1: the file is not UTF-8"),
    "latin-1": ("x,u\n1,2\n°,3\n".encode("latin-1"), "row 3: the file is not UTF-8"),
}


@pytest.mark.parametrize(("content", "message"), FAULTS.values(), ids=FAULTS)
def test_faults_name_file_row_and_column(read, content, message):
    with pytest.raises(PinncError, match=f"(?s)data.csv: error: .*{message}"):
        read(content).column("u")


def test_a_fault_is_shown_at_the_statement_that_names_the_file(read, tmp_path):
    span = SourceSpan(Source("fit.pinn", 'observe u from "data.csv"'), 1, 16, 1, 26)
    with pytest.raises(PinncError, match=r"fit.pinn:1:16: error: `.*data.csv`, row 2, column `u`"):
        read("x,u\n1,a\n", span=span).column("u")
    with pytest.raises(PinncError, match=r"fit.pinn:1:16: error: there is no file `.*gone.csv`"):
        read_columns(tmp_path / "gone.csv", ["u"], span)


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(datafile, "MAX_BYTES", 8)
    assert read("x,u\n1,2\n").rows == 1
    with pytest.raises(PinncError, match="larger than the limit"):
        read("x,u\n1,23\n")


@given(st.text('xuU01.,;e-"#\t \n\r', max_size=30))
def test_any_text_gives_numbers_or_a_hint(read, text):
    try:
        data = read(text)
        assert np.isfinite(data.column("u")).sum() == data.rows
    except PinncError as caught:
        assert caught.diagnostics[0].hint
