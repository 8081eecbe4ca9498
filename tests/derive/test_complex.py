"""Real costs of complex functions."""

import pytest

from pinnc.derive import derive, verify
from pinnc.derive.printing import as_latex, as_text
from tests.derive.stating import LINE, OPTIMALITY, TIME, derived, stated

WAVE = (
    f"{LINE}param n = 1 + 0.2i; field u in complex; control f in complex; minimize int(abs(u - 1i)^2 + abs(f)^2/100); "
    "-u'' - n*u + abs(u)^2*u = f; u = 0 at x = 0; u' = 3i*u at x = 1"
)


@pytest.mark.parametrize(
    "text",
    [
        WAVE + "; int(u) = 1i",
        f"{LINE}{TIME}field u in complex; control c(t); minimize int(c^2, t) - abs(int(sin(pi*x)*u at t = 2))^2; "
        "1i*u_t = -u_xx + c*x*u; u = 0 on boundary; u = x*(1 - x) at t = 0",
        f"{LINE}field v[2] in complex; unknown z = 1i in complex; minimize int(norm(v)^2) + re(exp(z)); "
        "v'' = z*(v[2], conj(v[1])); v = (1, 1i) on boundary",
    ],
    ids=["wave", "schroedinger", "vector"],
)
def test_the_system_is_the_derivative_of_the_lagrangian(text):
    verification = verify(problem := stated(text), derive(problem, OPTIMALITY))
    assert verification.passed, str(verification)


def test_the_parts_are_printed_as_one():
    text = as_text(system := derived(WAVE))
    assert "param n = 1 + 0.2i" in text
    assert "-p'' + 2*abs(u)^2*p + u^2*conj(p) - conj(n)*p = 2*u - 2i " in text
    assert "p' + 3i*p = 0 on x = 1" in text
    assert "f = -50*p " in text
    assert r"\overline{n}" in as_latex(system)
