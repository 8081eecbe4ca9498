"""jinns with its natural gradient. Usage: python run_jinns.py CASE SECONDS"""

import sys
from itertools import pairwise
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jinns
import optax
from jax import Array
from jinns.nn import PINN
from jinns.parameters import Params
from jinns.validation import AbstractValidationModule
from references import NU, Recorder

jax.config.update("jax_enable_x64", True)
Problem = tuple[Any, Any, Params]  # loss, data generator, initial parameters
HIDDEN, POINTS = [16] * 4, 2000


def network(sizes: list[int], kind: str, **transforms: Any) -> tuple[PINN, Params]:
    layers = [layer for m, n in pairwise(sizes) for layer in ((eqx.nn.Linear, m, n), (jnp.tanh,))]
    u, weights = jinns.nn.PINN_MLP.create(
        key=jax.random.key(0), eqx_list=tuple(layers[:-1]), eq_type=kind, **transforms
    )
    return u, Params(nn_params=weights, eq_params={})


def strip(boundary_points: int | None) -> jinns.data.CubicMeshPDENonStatio:
    return jinns.data.CubicMeshPDENonStatio(
        key=jax.random.key(1), n=POINTS, nb=boundary_points, ni=300, dim=1, min_pts=(-1,), max_pts=(1,), tmin=0, tmax=1
    )


def burgers() -> Problem:
    class Equation(jinns.loss.PDENonStatio):
        def equation(self, t_x: Array, u: PINN, params: Params) -> Array:
            u_t, u_x = jax.grad(lambda z: u(z, params)[0])(t_x)
            u_xx = jinns.loss.laplacian_rev(t_x, u, params, eq_type="PDENonStatio")
            return u_t + u(t_x, params) * u_x - NU * u_xx

    u, params = network([2, *HIDDEN, 1], "PDENonStatio")
    loss = jinns.loss.LossPDENonStatio(
        u=u,
        dynamic_loss=Equation(),
        boundary_condition=jinns.loss.Dirichlet(),
        initial_condition_fun=lambda x: -jnp.sin(jnp.pi * x),
        loss_weights=jinns.loss.LossWeightsPDENonStatio(dyn_loss=1.0, initial_condition=10.0, boundary_loss=10.0),
        params=params,
    )
    return loss, strip(200), params


def helmholtz() -> Problem:
    class Equation(jinns.loss.PDEStatio):
        def equation(self, x: Array, u: PINN, params: Params) -> Array:
            q = (1 - 17 * jnp.pi**2) * jnp.sin(jnp.pi * x[0]) * jnp.sin(4 * jnp.pi * x[1])
            return jinns.loss.laplacian_rev(x, u, params, eq_type="PDEStatio") + u(x, params) - q

    u, params = network([2, 24, 24, 1], "PDEStatio", output_transform=lambda x, u, _: u * jnp.prod(1 - x**2))
    weights = jinns.loss.LossWeightsPDEStatio(dyn_loss=1.0)
    loss = jinns.loss.LossPDEStatio(u=u, dynamic_loss=Equation(), loss_weights=weights, params=params)
    data = jinns.data.CubicMeshPDEStatio(key=jax.random.key(1), n=POINTS, dim=2, min_pts=(-1, -1), max_pts=(1, 1))
    return loss, data, params


def allen_cahn() -> Problem:
    class Equation(jinns.loss.PDENonStatio):
        def equation(self, t_x: Array, u: PINN, params: Params) -> Array:
            u_t = jax.grad(lambda z: u(z, params)[0])(t_x)[0]
            u_xx = jinns.loss.laplacian_rev(t_x, u, params, eq_type="PDENonStatio")
            return u_t - 1e-4 * u_xx + 5 * u(t_x, params) ** 3 - 5 * u(t_x, params)

    def embed(t_x: Array, _: Params) -> Array:
        return jnp.array([t_x[0], jnp.cos(jnp.pi * t_x[1]), jnp.sin(jnp.pi * t_x[1])])

    u, params = network([3, *HIDDEN, 1], "PDENonStatio", input_transform=embed)
    loss = jinns.loss.LossPDENonStatio(
        u=u,
        dynamic_loss=Equation(),
        initial_condition_fun=lambda x: x**2 * jnp.cos(jnp.pi * x),
        loss_weights=jinns.loss.LossWeightsPDENonStatio(dyn_loss=1.0, initial_condition=100.0),
        params=params,
    )
    return loss, strip(None), params


def main(case: str, seconds: float) -> None:
    recorder = Recorder(case, seconds)
    loss, data, params = {f.__name__: f for f in (burgers, helmholtz, allen_cahn)}[case]()
    optimizer = jinns.optimizers.vanilla_ngd(
        gram_reg=1e-5, linesearch=optax.scale_by_backtracking_linesearch(max_backtracking_steps=15)
    )
    points = recorder.points if case == "helmholtz" else recorder.points[:, ::-1]

    class Report(AbstractValidationModule):
        call_every: int = eqx.field(kw_only=True, static=True)

        def __call__(self, params: Params) -> tuple["Report", Array, Array, bool]:
            values = jax.vmap(loss.u, (0, None))(points, params)
            stop = jax.experimental.io_callback(
                lambda v: recorder.record(lambda _: v), jax.ShapeDtypeStruct((), bool), values
            )
            return self, stop, jnp.zeros(()), False

    options = {"optimizer": optimizer, "validation": Report(call_every=3), "verbose": False, "key": jax.random.key(2)}
    jinns.solve(n_iter=10**5, init_params=params, data=data, loss=loss, **options)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
