import pytest
from hypothesis import given

from pinnc.diagnostics import PinncError, Source
from pinnc.syntax import format_source, parse, unparse
from tests.syntax.programs import problems, programs, untidy

MESSY = """

  #A rod.\t
domain x in[0,1]#the rod


field  v [2] (x)
heat :- v[1] _x**2+ - 3 · π≤0 at x=0 or
x=1
v=( 1 ,
2)
shape s=polygon(
(0,0),  # a corner
   # another
(1,
0)
      )
solver{
optimizer=adam(steps=1),
lbfgs
      # none
  }
"""
TIDY = """\
#A rod.
domain x in [0, 1]  #the rod

field v[2](x)
heat: -v[1]_x^2 + -3*pi <= 0 at x = 0 or
    x = 1
v = (1,
     2)
shape s = polygon(
    (0, 0),  # a corner
    # another
    (1,
     0)
)
solver {
  optimizer = adam(steps = 1),
      lbfgs
  # none
}
"""


def formatted(text):
    return format_source(Source("test.pinn", text))


def test_the_canonical_layout():
    assert formatted(MESSY) == TIDY


@given(untidy(programs.map(unparse) | problems()))
def test_formatting_keeps_the_tree_and_the_comments_and_is_idempotent(texts):
    _, messy, comments = texts
    once = formatted(messy)
    assert parse(Source("once", once)) == parse(Source("messy", messy))
    assert [line[line.rindex("#", 0, -1) :] for line in once.split("\n") if line.endswith("#")] == comments
    assert formatted(once) == once


@given(programs.map(unparse))
def test_printed_trees_are_canonical(text):
    assert formatted(text) == text


def test_a_file_that_does_not_parse_is_refused():
    with pytest.raises(PinncError, match="never closed"):
        formatted("u = (1")
