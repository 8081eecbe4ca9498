"""The code for `inside` agrees with the geometry, on walls too."""

from dataclasses import replace

import jax
import numpy as np
import pytest
import sympy

import pinnc
from pinnc.codegen import generate_expressions, load_expressions
from pinnc.geometry import Boundary, Box, Difference, Domain, Intersection, Polygon
from pinnc.geometry.shapes import dimension, hull, inside
from pinnc.model.nodes import Inside
from tests.geometry.kinds import BLOCK, KINDS, SQUARE


def problem_in(shape):
    names = ", ".join("xyz"[: dimension(shape)])
    ends = (str((end,) * dimension(shape)) for end in (0, 1))
    problem = pinnc.parse(f"domain ({names}) in box({', '.join(ends)})\nfield u\nlap(u) = 0").lowered
    return replace(problem, domain=Domain(shape))


def indicator(problem, shape):
    return {"held": sympy.Piecewise((problem.space[0], Inside(shape, *problem.space)), (0, True))}


def held(domain, shape, at):
    """By the slope of the indicator times `x`, which takes the code through a derivative too."""
    problem = problem_in(domain)
    compute = load_expressions(problem, indicator(problem, shape)).reports["held"].compute
    with jax.enable_x64():
        return np.array(jax.jit(jax.vmap(jax.grad(lambda point: compute(point, None, None, ()))))(at))[:, 0] == 1


@pytest.mark.parametrize("name", ["slanted cylinder", "wavy", "many sides", "many holes", "drilled facets"])
def test_the_closed_shape_is_held(name):
    shape, rng = KINDS[name][0], np.random.default_rng(0)
    lower, upper = hull(shape)
    at = rng.uniform(lower - 0.2, upper + 0.2, (500, len(lower)))
    walls = Domain(shape).sample(Boundary(), 100, rng).at
    found = held(Box(tuple(lower - 1), tuple(upper + 1)), shape, np.vstack([at, walls]))
    assert 0 < found[:500].sum() < 500 and (found[:500] == inside(shape, at)).all() and found[500:].all()


def test_a_point_of_the_boundary_gets_the_body_that_is_there():
    wedge = Intersection((SQUARE, Polygon(((0.5, 0.0), (2.0, 0.0), (2.0, 1.5)))))
    at = np.array([(0.7, 0.0), (0.7, -4e-7), (1.0, 0.0), (0.3, 0.0), (0.3, -4e-7), (0.75, 0.25), (0.75, 0.25 + 1e-7)])
    assert held(SQUARE, wedge, at).tolist() == [True, True, True, False, False, True, False]
    assert held(SQUARE, Difference(SQUARE, wedge), at).tolist() == [False, False, False, True, True, True, True]


def test_a_standalone_module_refuses_a_solid_of_facets():
    problem = problem_in(Box((-1.0,) * 3, (2.0,) * 3))
    with pytest.raises(pinnc.PinncError, match="standalone"):
        generate_expressions(problem, indicator(problem, BLOCK))
