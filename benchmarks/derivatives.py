"""Times the loss gradient for a Laplacian beside `jax.hessian`, and an Adam step with and without cSA weights.

    python benchmarks/derivatives.py

The network is tanh, 4 x 64, in float32, on 10,000 points in two dimensions.
"""

import time
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

import pinnc
from pinnc import codegen, model
from pinnc.collocation.points import draw
from pinnc.collocation.rows import Rows
from pinnc.plan import make_plan
from pinnc.train.optimizers.adam import Adam
from pinnc.train.optimizers.loss import compiled_form
from pinnc.train.start import begin

PROBLEM = """
domain (x, y) in [-1, 1]^2
field u
lap(u) = 1
solver {
    network = mlp(width = 64, depth = 4, activation = tanh)
    features = none
    balance = fixed()
    points = fixed(interior = 10000)
}
"""


def milliseconds(*functions, calls):
    """The median time of a call. Runs of calls, as in training, take turns so that all meet the same load."""
    seconds = np.zeros((6, len(functions), calls))
    for turn, index, call in np.ndindex(seconds.shape):
        start = time.perf_counter()
        jax.block_until_ready(functions[index]())
        seconds[turn, index, call] = time.perf_counter() - start
    return 1e3 * np.median(seconds[1:], axis=(0, 2))


def main():
    problem = pinnc.parse(PROBLEM)
    plan = make_plan(problem.lowered, model.resolve_settings(problem.statement.program, [], problem.lowered))
    task, approximation = begin(codegen.load(problem.lowered), plan, plan.stages[-1], None)
    fitted = approximation.functions["u"]
    fitted = replace(fitted, weights=task.rng.normal(size=fitted.layout.size) / 8, offset=0.0, scale=1.0)
    approximation = replace(approximation, functions={"u": fitted})
    rows = Rows(task, draw(task, 10000, as_set=True), approximation, "float32")
    loss, variables, arguments = compiled_form(rows, approximation)
    fast = jax.jit(lambda variables, arguments: loss.value_and_gradient(variables, arguments)[1]["u"])

    def network(layers, h):
        for matrix, biases in layers[:-1]:
            h = jnp.tanh(matrix @ h + biases)
        return (layers[-1][0] @ h + layers[-1][1])[0]

    @jax.jit
    @jax.grad
    def by_hessian(weights, points):
        hessians = jax.vmap(jax.hessian(network, 1), (None, 0))(fitted.layout.layers(weights), points)
        return jnp.mean((jnp.trace(hessians, axis1=1, axis2=2) - 1) ** 2)

    weights, points = variables["u"], jnp.asarray(rows.blocks[0].points.at, jnp.float32)
    expected = by_hessian(weights, points)
    gap = jnp.linalg.norm(fast(variables, arguments) - expected) / jnp.linalg.norm(expected)
    slow, quick = milliseconds(lambda: by_hessian(weights, points), lambda: fast(variables, arguments), calls=10)
    print(f"loss gradient: jax.hessian {slow:.1f} ms, pinnc {quick:.1f} ms, {slow / quick:.1f} times faster")
    print(f"the two gradients differ by {gap:.0e}")

    steps, optimizers = 40, [Adam(1e-3, 10000, csa) for csa in ((0.0, 0.0), (0.01, 0.5))]
    runs = (lambda adam=adam: adam.run(rows, approximation, steps, lambda: False) for adam in optimizers)
    uniform, adaptive = milliseconds(*runs, calls=1) / steps
    print(f"Adam step: uniform {uniform:.1f} ms, cSA {adaptive:.1f} ms, {adaptive / uniform:.2f} times the cost")


if __name__ == "__main__":
    main()
