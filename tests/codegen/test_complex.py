"""Generated code for the parts of complex expressions, against SymPy's own complex arithmetic."""

import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sympy import I

from pinnc.model.nodes import substitute
from pinnc.model.pairs import as_pair
from tests.codegen.handmade import FIELDS, POINT, computed, problem_of, u, v, x
from tests.model.texts import lowered, values

FORMS = [
    ("({} + {})", lambda p, q: p + q),
    ("({}*{})", lambda p, q: p * q),
    ("({}/(3i + tanh(re({}))))", lambda p, q: p / (3 * I + sympy.tanh(sympy.re(q)))),
    ("(conj({})*abs({})^2)", lambda p, q: sympy.conjugate(p) * abs(q) ** 2),
    ("(sin({}) - exp(1i*im({})))", lambda p, q: sympy.sin(p) - sympy.exp(I * sympy.im(q))),
    ("(sqrt(1i + abs({})^2)*{}^2)", lambda p, q: sympy.sqrt(I + abs(p) ** 2) * q**2),
]
PSI = FIELDS[u] + I * FIELDS[v]
LEAVES = {"psi": PSI, "psi_x": PSI.diff(x), "x": x, "2i": 2 * I, "(1 - 0.5i)": 1 - I / 2}


def _grown(parts):
    def grown(form, first, second):
        return form[0].format(first[0], second[0]), sympy.expand(sympy.N(form[1](first[1], second[1]), 30))

    return st.builds(grown, st.sampled_from(FORMS), parts, parts)


@settings(max_examples=15)
@given(st.recursive(st.sampled_from([(text, z.xreplace(POINT)) for text, z in LEAVES.items()]), _grown, max_leaves=6))
def test_emitted_code_equals_sympy(drawn):
    text, known = drawn[0], complex(drawn[1])
    assume(abs(known) < 1e6)
    program = "domain (x, y) in [0, 2]^2\ntime t in [0, 1]\nfield psi in complex\nlap(psi) = 0\n"
    real, imaginary = (one.applied for one in lowered(program).functions)
    parts = (substitute(part, {real: u, imaginary: v}) for part in as_pair(*values(text, program)).args)
    assert complex(*(computed(problem_of(part)) for part in parts)) == pytest.approx(known, rel=1e-9, abs=1e-9)
