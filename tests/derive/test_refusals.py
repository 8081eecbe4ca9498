"""What cannot be derived soundly is refused at its line, which is the last one here."""

import pytest

from pinnc.derive import derive
from tests.derive.stating import DISK, LINE, OPTIMALITY, SQUARE, TIME, assert_refused, stated

TRACKING = "field y; control u; minimize int((y - 1)^2 + u^2); "
ROD = LINE + "field y; control u; y'' = u; y = 0 on boundary; "
HEAT = LINE + TIME + "field y; control u; y_t = y_xx + u; y = 0 at t = 0; dn(y) = y on boundary; "
REFUSED = [
    (LINE + "field y; y = 0 at x = 0; y' = delta(x - 0.5)", "makes `y` itself jump"),
    (LINE + "field y; lap(if(x > 0.5, 2, 1)*y) = 1", "makes `y` itself jump"),
    (SQUARE + "field v[2], P; div(v) = 0; div(if(x2 > 0.5, 4, 1)*grad(v)) = grad(P)", "makes `P` itself jump"),
    (LINE + "field y; y'' = lap(sign(x - 0.5))", "derivative of a Dirac"),
    (LINE + "field y; y'' = y'*delta(x - 0.5)", "multiplied by something that jumps"),
    (LINE + "field y; y = delta(x - 0.5)", "no jump in a derivative"),
    (LINE + "field y; diff(if(y > 0, 2, 1)*y', x) = 1", "depends on the solution"),
    (SQUARE + "time t in [0, 1]; field y; y = 0 at t = 0; y_t = div(if(x2 > t*x1, 4, 1)*grad(y))", "not supported"),
    (LINE + "periodic x; field y; diff(if(x > 0.5, 4, 1)*y', x) = y", "periodic seam"),
    (LINE + "field y; y'' = 1; report r = int(diff(if(x > 0.5, 4, 1)*y, x))", "Dirac term"),
    (LINE + "field y; minimize int(abs(y') + (y - x)^2)", "would have to be differentiated"),
    (LINE + "field y; unknown c = 0.4; minimize int((y - x)^2); y'' = if(x > c, 1, 0)", "would have to be"),
    (ROD + "minimize int(u^2) + int(y''^2 on boundary)", "no derivative of it"),
    (ROD + "minimize int(u^2) + y_x(x = 0.5)^2", "Dirac"),
    (HEAT + "minimize int(u^2) + int(y_x^2 at t = 2)", "where the boundary meets an end of time"),
    (DISK + "field y; control u(x1); lap(y) = u; y = 0 on boundary; minimize int(y^2 + u^2)", "some directions"),
    (LINE + "field y; y'' = u; control u where x < 0.5; minimize int(y^2 + 1/u)", "infinite outside"),
    (LINE + "field y; y'' = u; y = max(u, 5) on boundary; minimize int(y^2 + u^2); control u", "where it acts"),
    (HEAT + "minimize int(u^2) + int(y^2 at t = 1)", "makes `p` itself jump"),
    (
        LINE + "field y; y'' = y; dn(y) = u on boundary; minimize int(y^2) + int(u^2 on boundary); control u",
        "where it acts",
    ),
    (LINE + "field y; y'' = u; minimize int(y^2 + u^2 - abs(u)); control u", "kink"),
    (LINE + "field y; y'' = u; minimize int(y^2 + u''^2); control u in [0, 1]", "too high a derivative"),
    (LINE + "field y; y'' = u; control u where x < 0.5; minimize int(y^2 + u'^2)", "acts on a patch"),
    (LINE + TRACKING + "y_xx = u where x < 0.5", "part of the interior"),
    (TIME + TRACKING + "y = 1 at t = 0; y' = u + y(t = t/2)", "place that moves"),
    (LINE + "periodic x; field y; control u; y'' + x*y' = u; minimize int(y^2 + u^2)", "seam"),
    (LINE + TIME + TRACKING + "y_t = y_xx + u; y = 0 at t = 0; y_t = 1 on boundary", "no adjoint condition"),
    (SQUARE + TRACKING + "lap(y) = u; y = 0 on boundary; y = 1 on x1 = 0.5 and x2 = 0.5", "unbounded"),
    (
        "domain (x1, x2) in polygon((0, 0), (1, 0), (0.5, 1)); field y; minimize int(inner(hess(y), hess(y)))",
        "concentrated",
    ),
]


@pytest.mark.parametrize(("text", "reason"), REFUSED)
def test_refusal(text, reason):
    problem = stated(text)
    assert_refused(text, reason, lambda: derive(problem, OPTIMALITY))
