import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinnc import datafile
from pinnc.datafile import read_columns
from pinnc.diagnostics import PinncError, Source, SourceSpan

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
    "utf-16": "x\tu (°C)\r\n0.5\t-1.25\r\n2\t1000\r\n".encode("utf-16"),
    "utf-16 with no mark": "x,u\n0.5,-1.25\n2,1000\n".encode("utf-16-be"),
    "western code page": "x [µm];u °C;u\n0,5;0;-1,25\n2;0;1000\n".encode("cp1252"),
    "other code page": "x;u;Примечание\n0,5;-1,25;Ђ\n2;1000;Ѓ\n".encode("cp1251"),
    "units": "x(m),U [W/(m·K)]\n0.5,-1.25\n2,1000\n",
    "units without brackets": "x/mm;u in m/s\n0,5;-1,25\n2;1000\n",
    "arguments": "x,u(x,t)\n0.5,-1.25\n2,1000\n",
    "row of units": "Readings of u against x,\nx,u\nm,u\n0.5,-1.25\n2,1000\n",
    "logger": '"TOA5","u","x"\n"x","u"\n"m","1/s"\n"","Avg"\n0.5,-1.25\n2,1000\n',
    "groups above": "place,probe u\nx,u\n0.5,-1.25\n2,1000\n",
    "a label that is not a total": "x,u,kind\n0.5,-1.25,mean\n2,1000,mean\n",
    "markdown": "```csv\nx,u\n0.5,-1.25\n2,1000\n```\n",
    "comsol": "% Model:  u.mph\n% Length unit:  m\n% x      u (K)     Heat flux (W/m^2)\n0.5  -1.25  0\n2  1000  0\n",
    "comsol csv": "% Model,u.mph\n% Nodes,2\n% X,u (K) @ t=60\n0.5,-1.25\n2,1000\n",
    "fluent report": '"u-rfile"\n"Time Step" "u etc.."\n("Time Step" "u" "x")\n1 -1.25 0.5\n2 1000 2\n',
    "fluent plot": '(title "u")\n(labels "x" "u")\n\n((xy/key/label "line-1")\n0.5\t-1.25\n2\t1000\n)\n',
    "openfoam": "# Forces\n# CofR : (0 0 0)\n#\n# Time     \tx     \tu\n1   \t0.5\t-1.25\n2   \t2\t1000\n",
    "ltspice": "x\tV(a,b)\tu\n5.0e-001\t0\t-1.25e+000\n2.0e+000\t0\t1.0e+003\n",
    "tecplot": 'TITLE = "u, x"\nVARIABLES = "X [m]"\n"U"\nZONE T="a"\n DT=(DOUBLE DOUBLE)\n0.5 -1.25\nZONE\n2 1e3\n',
    "tecplot elements": "variables=x,u\nzone N=2, E=1, F=FEPOINT, ET=LINESEG\n0.5, -1.25\n2, 1000\n1 2\n",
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
    assert list(map(data.labels, data.header)) == [["1.50", "2", "3"], ["", "", "4"], ["a", "", "b"]]
    assert list(data.lines) == [3, 5, 6]


@pytest.mark.parametrize("gap", ["", "NaN", "nan", "-nan", "NA", "#N/A", "n/a", "-"])
def test_a_gap_is_no_measurement(read, gap):
    data = read(f"u,x\n{gap},1\n2,{gap}\n-3,4\n")
    np.testing.assert_array_equal(
        [data.column(name, allow_empty=True) for name in "ux"], [[np.nan, 2, -3], [1, np.nan, 4]]
    )


def test_units_are_kept_as_labels(read):
    data = read("x [µm],u,v[1] (m/s),k (W/(m K)),n\n,(°C),,,-\n1,2,3,4,5\n")
    assert [data.unit(name) for name in ("x", "u", "v[1]", "k", "n")] == ["µm", "°C", "m/s", "W/(m K)", ""]


def test_a_name_with_a_unit_is_never_its_twin(read):
    data = read("T (K),x\n1,2\n", wanted=("t", "x"), declared=("t", "T", "x"))
    assert not data.has("t")


def test_titles_say_which_column_is_which(read):
    content = "Größe;x;Temperatur °C (±1)\n1;2;3\n".encode("cp1252")
    data = read(content, wanted=("x", "y", "z", "u"), titles={"y": "x", "z": "Größe", "u": "Temperatur °C"})
    assert (data.has("x"), [data.column(name)[0] for name in "yzu"]) == (False, [2, 1, 3])


def test_openfoam_probes_are_numbered_and_their_vectors_have_components(read):
    content = "# Probe 0 (0 0 0)\n# Probe 1 (1 0 0)\n#   Probe   0   1\n#    Time\n0.1  (1 2 3)  (4 5 6)\n"
    data = read(content, wanted=("t", "u"), titles={"t": "Time", "u": "1[2]"})
    assert (data.column("t"), data.column("u"), data.lines) == (0.1, 5, 5)


def test_comsol_steps_go_under_one_another(read):
    content = "% Nodes: 2\n% x   u (K) @ t=0, p=1 u (K) @ t=1.5, p=1\n0   1   2\n1   3   4\n"
    data = read(content, wanted=("x", "t", "u"))
    assert [data.column(name).tolist() for name in "xtu"] == [[0, 1, 0, 1], [0, 0, 1.5, 1.5], [1, 3, 2, 4]]
    assert read(content, wanted=("x", "t", "u (K) @ t=0, p=1")).column("u (K) @ t=0, p=1").tolist() == [1, 3]


def test_a_header_is_found_without_any_wanted_name(read):
    assert read("Probe points\na,b\nleft,1\nright,2\n", wanted=()).header == ("a", "b")


def test_letter_case_never_gives_one_column_to_two_names(read):
    data = read("t,u\n1,2\n", wanted=("t", "T", "U"))
    assert (data.has("t"), data.has("T"), data.has("U")) == (True, False, True)
    with pytest.raises(PinncError, match="fits both `Re` and `re`"):
        read("RE\n1\n", wanted=("Re", "re")).column("Re")


FAULTS = {
    "text": ("x,u\n1,2\n\n2,off\n", "row 4, column `u`: `off` is not a number"),
    "infinity": ("x,u\n1,inf\n", "row 2, column `u`: `inf` is not a number"),
    "underscore": ("x,u\n1,1_0\n", "`1_0` is not a number"),
    "error value": ("u,x\n1,2\n#DIV/0!,3\n", "row 3, column `u`: `#DIV/0!` is not a number"),
    "two lines": ('x,u\n1,"2\n3"\n', "row 2, column `u`: .* is not a number"),
    "overflow": ("x,u\n1,1e999\n", "too large"),
    "units in cells": ("x,u\n1 m,2 K\n1,2\n", "row 2, column `u`: `2 K` is not a number"),
    "a blemish in the first row": ("u,x\nca. 2,\n3,1\n", "row 2, column `u`: `ca. 2` is not a number"),
    "total": ("x,u\n1,2\n3,4\nTotal,6\n", "row 4: the row named `Total` sums up the others"),
    "mean beside numbers": (",x,u\n,1,2\n,3,4\nMean:,2,3\nSD,1,1\n", "row 4: the row named `Mean:`"),
    "late row": ("x,u,n\n" + '1,2,"a\nb"\n\n' * 2000 + "1,-a\n", "row 6002, column `u`: `-a` is not a number"),
    "late thousands": ("x;u\n" + "1;0,5\n" * 3000 + "1;1.234\n", "row 3002, column `u`: `1.234` could be"),
    "repeated header": ("x,u,n\n1,2,a\nx,u,n\n3,4,b\n", "row 3, column `u`: `u` is not a number"),
    "empty cell": ("x,u\n1,2\n3,\n", "row 3, column `u`: the cell has no value"),
    "thousands": ("x;u\n1;1.234,5\n", "no thousands separator"),
    "thousands comma": ('x,u\n0.5,7\n1,"1,234"\n', "row 3, column `u`: `1,234` could be a fraction"),
    "thousands point": ("x;u\n0,5;1.234\n", "`1.234` could be a fraction"),
    "no evidence": ("x\tu\n1\t1,234\n", "`1,234` could be a fraction"),
    "bare decimal commas": ("x,u\n0,5,1,5\n", "row 2: the header has 2 columns, and this row 4"),
    "gap between spaces": ("x u\n1 2\n3\n", "row 3: the header has 2 columns, and this row 1"),
    "open quote": ('x,u,note\n1,2,"a\n3,4,b\n', "row 2: cannot split"),
    "missing": ("x,u/U\n1,2\n", "row 1: there is no column `u`\nhint: the columns are `x`, `u/U`"),
    "a component": ("x,u[1]\n1,2\n", "there is no column `u`"),
    "two units": ("x,u (K),u (°C)\n1,2,3\n", "columns 2 and 3 both fit"),
    "twice": ("u,x,u\n1,2,3\n", "columns 1 and 3 both fit"),
    "no header": ("1,2\n3,4\n", "the columns have no names"),
    "no rows": ("x,u\n", "no rows of data"),
    "empty": ("\n \n", "the file is empty"),
    "a picture": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "neither text nor a workbook"),
    "tecplot blocks": ("VARIABLES = x, u\nZONE I=2, DATAPACKING=BLOCK\n1 2\n3 4\n", "row 3: .* in blocks"),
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


@given(st.text('xuU01.,;e-"#%()@=\t \n\r', max_size=30))
def test_any_text_gives_numbers_or_a_hint(read, text):
    try:
        data = read(text)
        assert np.isfinite(data.column("u")).sum() == data.rows
    except PinncError as caught:
        assert caught.diagnostics[0].hint


@pytest.mark.parametrize(("title", "page"), [("Время", "cp1251"), ("Χρόνος", "cp1253"), ("Čas", "cp1250")])
def test_a_title_in_another_code_page_names_the_cause(read, title, page):
    with pytest.raises(PinncError, match="not Unicode"):
        read(f"{title};u\n1;2\n".encode(page), titles={"x": title}).column("x")
    assert read(f"{title};u\n1;2\n", titles={"x": title}).column("x") == 1
