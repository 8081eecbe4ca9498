import pytest

import pinnc
from pinnc.plan.operators import Operators
from pinnc.plan.swirl import has_swirl

PLATE = "domain (x, y) in [0, 1]^2\nfield u\neigenvalue k\nlet bump = exp(-300*((x - 0.3)^2 + (y - 0.4)^2))\n"


@pytest.mark.parametrize(
    ("operator", "swirls"),
    [
        ("-lap(u) + 50*bump*((x - 0.3)*u_y - (y - 0.4)*u_x)", True),
        ("-lap(u) + 20*y*u_x", True),
        ("-(1 + y)*lap(u) + 20*u_x", True),
        ("-lap(u) + 20*u_x", False),
        ("-lap(u) + 50*dot(grad(bump), grad(u))", False),
        ("-div((1 + 1e4*bump)*grad(u))", False),
        ("-div((1 + 1e4*bump)*grad(u))/(1 + x*y)", False),
        ("-diff((1 + 90*bump)*u_x + x*y*u_y/2, x) - diff(x*y*u_x/2 + (2 + x)*u_y, y)", False),
    ],
)
def test_only_a_flow_that_no_scaling_takes_away_swirls(operator, swirls):
    problem = pinnc.parse(f"{PLATE}{operator} = k*u\nu = 0 on boundary")
    assert has_swirl(Operators(problem.derive().system)) == swirls
