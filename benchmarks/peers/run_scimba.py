"""ScimBa's JAX back end with its sketched Gauss-Newton optimizer, DSGNAR. Usage: python run_scimba.py CASE SECONDS"""

import sys

import jax
import jax.numpy as jnp
from references import EPS, NU, Recorder, control_data
from scimba_jax.domains.meshless_domains.domains_1d import Segment1D
from scimba_jax.domains.meshless_domains.domains_2d import Square2D
from scimba_jax.nonlinear_approximation.approximation_spaces.approximation_spaces import ApproximationSpace
from scimba_jax.nonlinear_approximation.integration.monte_carlo import DomainSampler, TensorizedSampler
from scimba_jax.nonlinear_approximation.integration.monte_carlo_time import UniformTimeSampler
from scimba_jax.nonlinear_approximation.networks.mlp import MLP
from scimba_jax.nonlinear_approximation.numerical_solvers.projectors import Projector
from scimba_jax.physical_models.abstract_physical_model import AbstractPhysicalModel
from scimba_jax.physical_models.abstract_residuals import PARAM_FUNC_TYPE as Field
from scimba_jax.physical_models.abstract_residuals import InteriorResidual
from scimba_jax.physical_models.boundary_residuals import DirichletResidual
from scimba_jax.physical_models.temporal_pde.allen_cahn import AllenCahnND
from scimba_jax.physical_models.temporal_pde.viscous_burgers import ViscousBurgers1D
from scimba_jax.utils.scimba_pytree import strip_weak_types

Problem = tuple[AbstractPhysicalModel, ApproximationSpace, TensorizedSampler]
HIDDEN = [12] * 4
SKETCH = {"batch_size": 100, "probe_batch_size": 100, "residual_sketch": 1000, "n_probes": 8}


def burgers() -> Problem:
    line = Segment1D((-1.0, 1.0), is_main_domain=True)
    model = ViscousBurgers1D(line, (0.0, 1.0), f_ic_rhs=lambda x: -jnp.sin(jnp.pi * x), sigma=NU)
    space = ApproximationSpace({"x": 1}, [(MLP(2, 1, HIDDEN, "tanh"), "scalar", None)], "t_x")
    return model, space, TensorizedSampler([UniformTimeSampler((0, 1)), DomainSampler(line)], "t_x")


def helmholtz() -> Problem:
    class Residual(InteriorResidual):
        def construct_residual(self, u: Field) -> Field:
            return u.laplacian("x") + u

    def source(x: jax.Array) -> jax.Array:
        return (1 - 17 * jnp.pi**2) * jnp.sin(jnp.pi * x[:1]) * jnp.sin(4 * jnp.pi * x[1:])

    square = Square2D([(-1.0, 1.0), (-1.0, 1.0)], is_main_domain=True)
    model = AbstractPhysicalModel(square)
    model.physical_residuals[square.get_label()] = Residual(square, 1, "x", source)
    nets = [(MLP(2, 1, [16] * 3, "sine"), "scalar", None)]
    space = ApproximationSpace({"x": 2}, nets, "x", post_processing=lambda u, x: u * jnp.prod(1 - x**2))
    return model, space, TensorizedSampler([DomainSampler(square)], "x", bc=False, ic=False)


def allen_cahn() -> Problem:
    line = Segment1D((-1.0, 1.0), is_main_domain=True)
    model = AllenCahnND(line, (0.0, 1.0), None, 1e-4, 5.0, bc=None, f_ic_rhs=lambda x: x**2 * jnp.cos(jnp.pi * x))
    net = MLP(2, 1, HIDDEN, "tanh", embedding="periodic", periods=(2.0,), embedding_axes=(1,))
    space = ApproximationSpace({"x": 1}, [(net, "scalar", None)], "t_x")
    return model, space, TensorizedSampler([UniformTimeSampler((0, 1)), DomainSampler(line)], "t_x", bc=False)


def control_layers() -> Problem:
    class Residual(InteriorResidual):
        def construct_residual(self, u: Field) -> Field:
            y, p = u.components()
            dy, dp = y.gradient("x").components(), p.gradient("x").components()
            state = -EPS * y.laplacian("x") + dy[0] + dy[1] + p
            return type(u).cat([state, -EPS * p.laplacian("x") - dp[0] - dp[1] - y])

    def data(x: jax.Array) -> jax.Array:
        return jnp.stack(control_data(jnp, x[0], x[1]))

    square = Square2D([(0.0, 1.0), (0.0, 1.0)], is_main_domain=True)
    model = AbstractPhysicalModel(square)
    model.physical_residuals[square.get_label()] = Residual(square, 2, "x", lambda x: data(x)[2:])
    model.add_on_every_boundary(DirichletResidual, size=2, model_type="x", f_rhs=lambda x, n: data(x)[:2])
    space = ApproximationSpace({"x": 2}, [(MLP(2, 2, HIDDEN, "tanh"), "vec", 2)], "x")
    return model, space, TensorizedSampler([DomainSampler(square)], "x", ic=False)


def main(case: str, seconds: float) -> None:
    recorder = Recorder(case, seconds)
    problems = {f.__name__: f for f in (burgers, helmholtz, allen_cahn, control_layers)}
    model, space, sampler = problems[case]()
    projector = Projector(model, space, sampler, "DSGNAR", **SKETCH)
    step = projector.build_one_step_optim(2000, 200, 300)
    space, optimizer = strip_weak_types((space, projector.optimizer))
    evaluate = jax.jit(projector.evaluator.evaluate_variables)
    key, due = jax.random.PRNGKey(0), 0.0

    def predict(p: jax.Array) -> jax.Array:
        return evaluate(space, p[:, 1:], p[:, :1]) if model.time_domain else evaluate(space, p)

    while True:
        _, space, key, optimizer = jax.block_until_ready(step(space, key, optimizer))
        if recorder.seconds >= due:
            if recorder.record(predict):
                return
            due = recorder.seconds + 0.5


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
