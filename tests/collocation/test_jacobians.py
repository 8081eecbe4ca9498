"""Every Jacobian against central differences, on programs that mix all forms of read."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import pinnc
from pinnc import codegen, model
from pinnc.collocation.points import draw
from pinnc.collocation.rows import Rows
from pinnc.collocation.space import span_at
from pinnc.collocation.task import Task
from pinnc.networks.approximation import Approximation, Fitted, Tangent
from pinnc.networks.architectures import initial_weights
from pinnc.plan import make_plan
from pinnc.train.optimizers.loss import compiled_form, with_variables

STEP = 1e-6

DECLARATIONS = """
domain x in [0, 1]
time t in [0, 1]
param c = 0.3
field u, v
unknown a = 0.45
unknown b = 0.2
"""

fields = st.sampled_from(["u", "v", "u_x", "u_t", "v_xx", "u_xt"])
readings = st.sampled_from(["u", "v", "u_x", "u_t", "v_xx", "u_xt", "(u_xx + v_x)", "(u*v_x)"])
totals = st.sampled_from(["tanh(int(u^2))", "tanh(int(u(x = a)^2 at t = 1))", "tanh(int(v(t = b*t)^2))"])
numbers = st.one_of(st.sampled_from(["a", "b", "c", "a*b", "sqrt(a)*c", "(a - 0.45)^2"]), totals)
switches = st.one_of(st.builds("s < {}".format, numbers), st.just("s/a < 1"))


def reads(free):
    """Expressions in which only the coordinates in `free` are left."""

    def place(axis):
        return st.builds(str.format, st.sampled_from(["{}", f"{{}}*{axis}"] if axis in free else ["{}"]), numbers)

    forms = [
        st.builds("{}(x = {}, t = {})".format, fields, place("x"), place("t")),
        st.builds("int(s*{}(x = s, t = {}), s, {}/3, {})".format, fields, place("t"), numbers, place("x")),
        st.builds("int(if({}, 2, s)*{}(x = {}, t = s), s, 0, 1)".format, switches, fields, place("x")),
        st.builds("int({}*{}(x = {}))".format, readings, fields, numbers),
    ]
    if free:
        forms += [
            readings,
            st.builds("{}(x = {})".format, fields, place("x")),
            st.builds("if(t > b, {}(t = t - b), a)".format, fields),
            st.builds("int(exp(s - t)*{}(t = s), s, {}*t, t)".format, fields, numbers),
            st.builds("int({}(t = {}), x)".format, fields, place("t")),
        ]
    return st.one_of(forms)


@st.composite
def programs(draw):
    inside, single = reads("xt"), reads("")
    ending = draw(st.sampled_from(["u(x = a, t = b) = {}", "minimize a*b*{}\nsolver {{ formulation = penalty }}"]))
    return f"""{DECLARATIONS}
u_t = u_xx + v*{draw(inside)}
v = sin({draw(inside)}) + u
u = 0 at t = 0
{ending.format(draw(single))}
"""


def rows_of(text, folder="."):
    """Rows under small random networks, with no training of any kind."""
    problem = pinnc.parse(text, folder=folder)
    options = ["network=mlp(width = 3, depth = 1)"]
    derived = problem.derive(solver=dict(option.split("=", 1) for option in options)).system
    plan = make_plan(derived, model.resolve_settings(problem.statement.program, options, derived))
    system, rng = codegen.load(derived), np.random.default_rng(0)
    weights = {name: initial_weights(network, rng) for name, network in plan.networks.items()}
    functions = {
        name: Fitted(plan.networks[name], w + 0.3 * rng.normal(size=w.size), 0.4, 1.3) for name, w in weights.items()
    }
    approximation = Approximation(functions, {number.name: number.value for number in system.numbers})
    sizes = {number.name: 0.7 for number in system.numbers if number.role in ("unknown", "multiplier")}
    task = Task(system, plan.settings, plan.stages[-1], rng, sizes, nodes=36).sized_for(approximation)
    return Rows(task, [block.part(slice(12)) for block in draw(task, 50)], approximation), approximation


def differenced(function, direction):
    return (function(STEP * direction) - function(-STEP * direction)) / (2 * STEP)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-7 * np.abs(expected).max() + 1e-9)


def check_jacobians(rows, approximation):
    task, rng = rows.task, np.random.default_rng(1)
    # Away from the numbers that the rows were built with, so that stale places would show.
    start = approximation.with_numbers({k.name: 1.07 * approximation.numbers[k.name] for k in task.space([]).unknowns})
    plain = task.space(span_at(name, f, f.weights, 1000, rng) for name, f in start.functions.items())
    shaken = task.space(replace(span, anchor=span.anchor + 0.2 * rng.normal(size=span.size)) for span in plain.spans)
    tangents = {span.function: (Tangent(span.anchor, 0.1 * rng.normal(size=span.size)),) for span in shaken.spans}
    corrected = replace(start, functions={n: replace(f, tangents=tangents[n]) for n, f in start.functions.items()})
    unknowns = np.eye(plain.size)[plain.size - len(plain.unknowns) :]
    directions = [rng.normal(size=plain.size) * (1 - unknowns.sum(axis=0)), *unknowns]

    for base, space, change in ((corrected, shaken, shaken.corrected), (start, plain, plain.moved)):
        residual = rows.residual(base)
        slopes = [
            differenced(lambda step, change=change, base=base: rows.residual(change(base, step)).scaled, direction)
            for direction in directions
        ]
        gradients = task.gradients(residual.approximation, space)
        jacobian = rows.jacobian(residual, space, gradients)
        for direction, slope in zip(directions, slopes, strict=True):
            assert_close(direction @ jacobian, slope)
        with jax.enable_x64():
            shard = np.asarray(rows.shard(residual, space, gradients, range(5, 69)))
        expected = np.pad(jacobian.T, [(0, 69), (0, 0)])[5:69]
        np.testing.assert_allclose(shard, expected, rtol=1e-9, atol=1e-12 * np.abs(jacobian).max())

    fresh = Rows(task, rows.blocks, residual.approximation).batch.evaluate(residual.approximation)
    np.testing.assert_allclose(residual.values.values, fresh.values, rtol=1e-12)

    with jax.enable_x64():
        loss, _, arguments = compiled_form(rows, approximation)
        variables = compiled_form(rows, start)[1]
        value, gradient, _ = jax.jit(loss.value_and_gradient)(variables, arguments)
    assert with_variables(rows, approximation, variables).numbers == pytest.approx(start.numbers)
    assert float(value) == pytest.approx(residual.loss, rel=1e-10)
    found = np.concatenate([np.ravel(gradient[name]) for name in (*start.functions, *(k.name for k in plain.unknowns))])
    assert_close(np.array(directions) @ found, 2 * np.array(slopes) @ residual.scaled)


@settings(max_examples=2, phases=[Phase.generate])
@given(programs())
def test_generated_programs(text):
    check_jacobians(*rows_of(text))


def test_a_delay_a_limit_and_a_total_that_move_what_is_observed(tmp_path):
    (tmp_path / "seen.csv").write_text("t,late\n0.5,1\n0.9,2\n")
    text = """
        time t in [0, 1]
        field u
        unknown a = 0.45
        let late = u(t = a*t)
        u' = if(t > a, u'(t = t - a), 1) + int(u(t = s), s, 0, tanh(int(late^2)))
        u = 0 at t = 0
        observe late from "seen.csv"
    """
    check_jacobians(*rows_of(text, tmp_path))
