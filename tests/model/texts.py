"""Lowers programs that tests write as text."""

import pytest
import sympy

from pinnc.diagnostics import PinncError, Source
from pinnc.model import lower, lower_expression
from pinnc.model.nodes import substitute, unfold_fluxes
from pinnc.syntax import parse

ROD = "domain x in [0, 1]\nfield u\n-u_xx = 1\nu = 0 on boundary\n"
PLATE = "domain (x, y) in [0, 1]^2\nfield u, v[2]\n-lap(u) = 1\nlap(v) = 0\nu = 0 on boundary\n"
x, y, z, t, s = sympy.symbols("x y z t s", real=True)


def program(text):
    return parse(Source("test.pinn", text))


def lowered(text, folder=".", **overrides):
    return lower(program(text), folder, overrides)


def values(expression, text=ROD, folder="."):
    """The components of an expression in a program's scope, written out and with the values of parameters."""
    problem = lowered(text, folder)
    parts = lower_expression(Source("expression", expression), program(text), folder, {}, problem)
    return [substitute(unfold_fluxes(problem.written_out(part)), problem.parameters) for _, part in parts]


def refusal(text, folder=".", **overrides):
    with pytest.raises(PinncError) as caught:
        lowered(text, folder, **overrides)
    return str(caught.value)


def function(name, *coordinates):
    return sympy.Function(name, real=True)(*coordinates)
