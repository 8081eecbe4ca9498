"""A problem of each kind that is derived, and a numerical comparison of expressions in it."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from pinnc import codegen, model, syntax
from pinnc.codegen.loading import run
from pinnc.derive import derive
from pinnc.diagnostics import Source
from pinnc.geometry import Whole

SQUARE = "domain (x1, x2) in [0, 1]^2\nparam alpha = 0.01\n"
ROD = "domain x in [0, 1]\nparam alpha = 0.01\n"
HEAT = "domain x in [0, pi/4]\ntime t in [0, 1]\nparam alpha = 0.01\n"
TRACKING = "field y\nminimize 1/2*int((y - 1)^2) + alpha/2*"
PROBLEMS = {
    "convection": SQUARE
    + """let b = (1 + x1*x2, x2^2 - x1)
        shape patch = disk((0.5, 0.5), 0.3)
        field y
        control u in [0, inf]
        minimize 1/2*int((y - 1)^2 where inside(patch)) + alpha/2*int(u^2) + int(abs(u))/10
        state: -lap(y)/5 + dot(b, grad(y)) + y^3 = u
        y = 0 on x1 = 0
        dn(y) = 0 on boundary except x1 = 0""",
    "complex": ROD
    + """param n = 1 + 0.2i
        field y in complex
        control u in complex
        minimize int(abs(y - exp(1i*x))^2 + alpha*abs(u)^2)
        -y'' + n*abs(y)^2*y = u
        dn(y) = 2i*y on boundary
        int(y) = 1i""",
    "dirichlet": SQUARE + TRACKING + "int(u^2 on boundary)\ncontrol u on boundary\n-lap(y) = 1\ny = u on boundary",
    "patch": SQUARE + TRACKING + "int(u^2)\ncontrol u where x1 < 0.5\n-lap(y) = u\ny = 0 on boundary",
    "smooth": SQUARE + TRACKING + "int(dot(grad(u), grad(u)) + u^2)\ncontrol u\n-lap(y) = u\ny = 0 on boundary",
    "plate": SQUARE + TRACKING + "int(u^2)\ncontrol u\nlap(lap(y)) = u\ny = 0 on boundary\ndn(y) = 0 on boundary",
    "flow": SQUARE
    + """field v[2], q
        control u[2]
        adjoint w, r
        minimize 1/2*int(dot(v, v)) + alpha/2*int(dot(u, u))
        -lap(v) + dot(grad(v), v) + grad(q) = u
        div(v) = 0
        v = (x2, 0) on boundary
        int(q) = 0""",
    "energy": SQUARE + "let k = 1 + x1^2\nfield y\nminimize int(k/2*norm(grad(y))^2 - y)\ny = 0 on x1 = 0",
    "layers": SQUARE
    + TRACKING
    + "int(u^2)\ncontrol u\nlet k = if(x2 > 0.5, 4, 1)\n-div(k*grad(y)) = u\ny = 0 on boundary",
    "budget": ROD + TRACKING + "int(u^2)\ncontrol u\n-y'' = u\ny = 0 on boundary\nint(u) <= 4\nint(x*y) = 0.3",
    "number": ROD + TRACKING + "g^2\nunknown g = 0.5 in [0, 2]\ny'' = 4*y\ny = g at x = 0\ny' = 0 at x = 1",
    "schedule": HEAT + TRACKING + "int(u^2, t)\ncontrol u(t)\ny_t = y_xx + x*u\ny_x = y on boundary\ny = 0 at t = 0",
    "start": HEAT + TRACKING + "int(u^2, x)\ncontrol u(x)\nperiodic x\ny_t + y*y_x = y_xx\ny = u at t = 0",
    "wave": HEAT
    + TRACKING
    + """int(u^2) + int(y_t^2 at t = 1)
        control u
        y_tt + y_t/2 = y_xx + u
        y = 0 on boundary
        y = 0 at t = 0
        y_t = 0 at t = 0""",
    "pipe": """domain r in [0, 1], z in [0, 2]
        coordinates cylindrical(r)
        field v[2], q
        control u[2]
        minimize int(dot(v, v) - v[2] + dot(u, u)) + int(v[2] where z < 1)
        dot(grad(v), v) + grad(q) - lap(v) = u
        div(v) = 0
        v = 0 on boundary
        int(q) = 0""",
    "shell": """domain r in [1, 2]
        coordinates spherical(r)
        time t in [0, 1]
        field w[1]
        control u[1]
        minimize int((w - 1)^2 + u^2) + int(int(w, r)[1]^2, t)
        w_t - lap(w) = u
        w = 0 on boundary
        w = 0 at t = 0""",
    "named r": "domain (r, s) in [1, 2]^2\nparam alpha = 1\n"
    + TRACKING
    + "int(u^2)\ncontrol u\ny_rr + y_ss = u\ny = 0 on boundary",
    "family": ROD + "param m in [1, 2]\nfield y\n-y_xx = m*delta(x - 0.25)\ny = 0 on boundary",
}


def lowered(text, folder=".", **overrides):
    return model.lower(syntax.parse(Source("example.pinn", text)), folder, overrides)


def derived(text, folder=".", solver=(), **overrides):
    problem = lowered(text, folder, **overrides)
    return derive(problem, model.read_settings(syntax.parse(problem.source), solver, problem).formulation)


@functools.cache
def system(name):
    return derived(PROBLEMS[name])


def residuals(problem):
    """Each equation's residual at points of its region, for functions and numbers that depend only on their names."""

    def random(name, size):
        return np.random.default_rng(list(name.encode())).uniform(0.2, 1, size)

    def function(name, axes):
        return lambda point: jnp.sin(random(name, len(axes)) @ point[np.array(axes)] + random(name, 1)[0])

    def samples(term):
        return tuple(problem.domain.quadrature(term.region or Whole(), 12))

    loaded = codegen.load(problem)
    terms = [*loaded.residuals, *(integral.integrand for integral in loaded.integrals)]
    numbers = [one.value if one.role == "param" else random(one.name, 1)[0] for one in loaded.numbers]
    functions = {name: function(name, loaded.outputs[name].axes) for name in loaded.functions}
    with jax.enable_x64(True):
        found = run(codegen.generate(problem))["residuals"](functions, {t.label: samples(t) for t in terms}, numbers)
    return [np.asarray(found[term.label])[: None if term.region else 1] for term in loaded.residuals]
