"""DeepXDE on PyTorch, Adam then L-BFGS. Usage: python run_deepxde.py CASE SECONDS"""

import os
import sys

os.environ["DDE_BACKEND"] = "pytorch"

import deepxde as dde
import numpy as np
import torch
from deepxde.gradients import hessian, jacobian
from references import EPS, NU, Recorder, control_data
from torch import Tensor

Problem = tuple[dde.data.PDE, dde.nn.NN]
ADAM_STEPS = 1000


def burgers() -> Problem:
    def pde(x: Tensor, u: Tensor) -> Tensor:
        return jacobian(u, x, j=1) + u * jacobian(u, x, j=0) - NU * hessian(u, x)

    domain = dde.geometry.GeometryXTime(dde.geometry.Interval(-1, 1), dde.geometry.TimeDomain(0, 1))
    walls = dde.icbc.DirichletBC(domain, lambda x: 0, lambda _, on: on)
    start = dde.icbc.IC(domain, lambda x: -np.sin(np.pi * x[:, :1]), lambda _, on: on)
    data = dde.data.TimePDE(domain, pde, [walls, start], 2540, 80, 160)
    return data, dde.nn.FNN([2, 20, 20, 20, 1], "tanh", "Glorot normal")


def helmholtz() -> Problem:
    def pde(x: Tensor, u: Tensor) -> Tensor:
        q = (1 - 17 * np.pi**2) * torch.sin(np.pi * x[:, :1]) * torch.sin(4 * np.pi * x[:, 1:])
        return hessian(u, x, i=0, j=0) + hessian(u, x, i=1, j=1) + u - q

    data = dde.data.PDE(dde.geometry.Rectangle([-1, -1], [1, 1]), pde, [], 1600)
    net = dde.nn.FNN([2, 32, 32, 32, 1], "sin", "Glorot uniform")
    net.apply_output_transform(lambda x, u: (1 - x[:, :1] ** 2) * (1 - x[:, 1:] ** 2) * u)
    return data, net


def allen_cahn() -> Problem:
    def pde(x: Tensor, u: Tensor) -> Tensor:
        return jacobian(u, x, j=1) - 1e-4 * hessian(u, x) + 5 * u**3 - 5 * u

    def embed(x: Tensor) -> Tensor:
        return torch.hstack([torch.cos(np.pi * x[:, :1]), torch.sin(np.pi * x[:, :1]), x[:, 1:]])

    domain = dde.geometry.GeometryXTime(dde.geometry.Interval(-1, 1), dde.geometry.TimeDomain(0, 1))
    net = dde.nn.FNN([3, 20, 20, 20, 1], "tanh", "Glorot normal")
    net.apply_feature_transform(embed)
    net.apply_output_transform(lambda x, u: x[:, :1] ** 2 * torch.cos(np.pi * x[:, :1]) + x[:, 1:] * u)
    return dde.data.TimePDE(domain, pde, [], 4000), net


def control_layers() -> Problem:
    def pde(x: Tensor, u: Tensor) -> list[Tensor]:
        _, _, f, g = control_data(torch, x[:, :1], x[:, 1:])
        lap = [hessian(u, x, k, 0, 0) + hessian(u, x, k, 1, 1) for k in (0, 1)]
        drift = [jacobian(u, x, k, 0) + jacobian(u, x, k, 1) for k in (0, 1)]
        return [-EPS * lap[0] + drift[0] + u[:, 1:] - f, -EPS * lap[1] - drift[1] - u[:, :1] - g]

    def exact(k: int) -> dde.icbc.DirichletBC:
        return dde.icbc.DirichletBC(square, lambda x: control_data(np, x[:, :1], x[:, 1:])[k], lambda _, on: on, k)

    square = dde.geometry.Rectangle([0, 0], [1, 1])
    data = dde.data.PDE(square, pde, [exact(0), exact(1)], 2000, 400)
    return data, dde.nn.FNN([2, 20, 20, 20, 2], "tanh", "Glorot normal")


class Report(dde.callbacks.Callback):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder, self.due = recorder, 0.0

    def on_epoch_end(self) -> None:
        if self.recorder.seconds >= self.due:
            self.model.stop_training = self.recorder.record(self.model.predict)
            self.due = self.recorder.seconds + 0.5


def main(case: str, seconds: float) -> None:
    dde.config.set_default_float("float64")
    dde.config.set_random_seed(0)
    dde.optimizers.set_LBFGS_options(gtol=0, maxiter=10**6)
    dde.optimizers.LBFGS_options.update(iter_per_step=50, fun_per_step=100)
    recorder = Recorder(case, seconds)
    problems = {f.__name__: f for f in (burgers, helmholtz, allen_cahn, control_layers)}
    model, report = dde.Model(*problems[case]()), Report(recorder)
    model.compile("adam", lr=1e-3, verbose=0)
    model.train(iterations=ADAM_STEPS, callbacks=[report], verbose=0)
    model.compile("L-BFGS", verbose=0)
    model.train(callbacks=[report], verbose=0)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
