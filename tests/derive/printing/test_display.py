"""The derived system as text and as LaTeX."""

import re

import pytest

from pinnc.derive.printing import as_latex, as_text
from pinnc.derive.printing.latex import escaped
from tests.derive.printing.examples import PROBLEMS, ROD, derived, system


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("convection", "state: -lap(y)/5 + dot(b, grad(y)) + y^3 = u # line 8"),
        ("convection", "0.2*dn(p) + dot(b, normal)*p = 0 on boundary except x1 = 0 # varying y on the boundary"),
        ("convection", "= if(inside(patch), 1, 0)*(y - 1) # varying y"),
        ("dirichlet", "control u: u = dn(p)/alpha # varying u"),
        ("plate", "adjoint y: lap(lap(p)) = y - 1 # varying y"),
        ("flow", "adjoint q: -div(w) = 0 # varying q adjoint v 2: w = 0 on boundary"),
        ("flow", "control u: u = -w/alpha"),
        ("energy", "-div(k*grad(y)) = 1"),
        ("layers", "adjoint y: -div(k*grad(p)) = y - 1"),
        ("layers", "jump(k*p_x2) = 0 on x2 = 1/2"),
        ("family", "jump(y_x) = -m on x = 1/4"),
        ("schedule", "gradient u: alpha*u + int(x*p, x) = 0 # varying u"),
        ("budget", "int(u) <= 4"),
    ],
)
def test_text_reads_as_a_textbook(name, line):
    assert line in " ".join(as_text(system(name)).split())


def test_text_shows_the_penalty_formulation():
    text = " ".join(
        as_text(derived(PROBLEMS["dirichlet"], solver=["formulation=penalty(pde = 6, boundary = 8)"])).split()
    )
    assert "interior: 3*int((-lap(y) - 1)^2) # penalty for line 6" in text
    assert "boundary: 4*int((y - u)^2 on boundary) # penalty for line 7" in text
    assert "adjoint" not in text


@pytest.mark.parametrize("name", PROBLEMS)
def test_latex_is_balanced_and_has_every_line_of_the_text(name):
    latex = as_latex(system(name))
    bare = re.sub(r"\\[{}]", "", latex)
    assert bare.count("{") == bare.count("}")
    assert bare.count(r"\left") == bare.count(r"\right")
    assert len(latex.splitlines()) - 2 == sum(map(bool, as_text(system(name)).splitlines()))


def test_latex_uses_the_usual_symbols():
    assert r"u = \frac{\partial_n p}{\alpha}" in as_latex(system("dirichlet"))
    assert r"-\nabla\cdot \left(k\, \nabla p\right) = y - 1" in as_latex(system("layers"))
    assert r"\frac{\alpha}{2}\, \int {u}^{2}\,\mathrm{d}t" in as_latex(system("schedule"))


def test_users_text_stays_text(tmp_path):
    column = r"\input{a} 5% $x$ & ^~_ #"
    (tmp_path / "a_b.csv").write_text(f"x,{column}\n0,1\n1,3\n")
    problem = derived(f'{ROD}field write18, ε_é\nend: write18 = table("a_b.csv", "{column}")\nε_é = 1', tmp_path)
    latex = as_latex(problem)
    assert escaped(column, "texttt") in latex
    assert not {"input", "write"} & set(re.findall(r"\\([a-z]+)", latex))
    assert not re.search(r"(?<!\\)[%$#]", latex)
    assert r"\varepsilon_{\text{é}} = 1" in latex
    assert escaped("\\end{align*}\n%") == r"\backslash \text{end}\{\text{align*}\}\text{?}\%"
