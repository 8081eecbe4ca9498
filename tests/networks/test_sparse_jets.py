"""The passes through a network of many coordinates, against differences of the plain network."""

import functools

import numpy as np
import pytest

from pinnc import formula
from pinnc.networks import sparse_jets as module
from pinnc.networks.architectures import Layout
from pinnc.networks.jets import Basis, formula_jets
from pinnc.networks.sparse_jets import sparse_jets
from pinnc.spec import VALUE, Network

X = [("coordinate", axis) for axis in range(5)]
POINTS = np.random.default_rng(0).uniform(0.1, 1, (3, 5))
NETWORK = Network(
    features=(*X, ("pow", X[1], 3.0), ("sin", ("mul", X[0], X[3]))),
    spread=(1.0, 2.0, 3.0, 1.0, 1.0, 0.5, 0.3),
    pieces=(1.0, ("exp", X[3]), ("mul", X[0], X[1])),
    width=3,
    depth=2,
    envelope=("cosh", X[0]),
)
DERIVATIVES = {
    "value": VALUE,
    "first": (((3,), 1.0),),
    "laplacian": tuple(((axis, axis), 1.0 + axis) for axis in range(5)),
    "mixed": (((0, 0, 3), 2.0), ((1, 1), -1.0)),
}


@pytest.fixture(autouse=True)
def _however_few(monkeypatch):
    monkeypatch.setattr(module, "FEW_PARTS", 0)


def plain(weights, points):
    values = np.array(np.broadcast_arrays(*(formula.evaluate(one, points.T, {}) for one in NETWORK.inputs)))
    *hidden, (last, bias) = Layout.of(NETWORK).layers(weights)
    h = functools.reduce(lambda h, layer: np.tanh(layer[0] @ h + layer[1][:, None]), hidden, values[:7])
    return values[-1] * (last[0] @ np.vstack([values[7:-1], h]) + bias)


def differenced(derivative, weights, step=5e-4):
    def along(inner, axis):
        return lambda at: (inner(at + step * np.eye(5)[axis]) - inner(at - step * np.eye(5)[axis])) / (2 * step)

    value = functools.partial(plain, weights)
    return sum(factor * functools.reduce(along, axes, value)(POINTS) for axes, factor in derivative)


@pytest.mark.parametrize("derivative", DERIVATIVES.values(), ids=DERIVATIVES)
def test_values_rows_and_tangents_equal_those_of_the_plain_network(derivative):
    layout, basis = Layout.of(NETWORK), Basis.spanning([derivative])
    weights, direction = np.random.default_rng(1).normal(size=(2, layout.size)) / 2
    # The weights' derivatives are by complex steps, and the coordinates' by central differences.
    stepped = weights[:, None] + 1e-30j * np.eye(layout.size)
    found = np.array([differenced(derivative, own) for own in stepped.T])
    values, jacobian = found[0].real, found.imag / 1e-30
    sparse, select = sparse_jets(NETWORK, basis), basis.select(derivative)
    inputs = sparse.inputs(POINTS, {})
    rows = sparse.rows(layout, weights, inputs, np.outer(select, np.ones(len(POINTS))))
    np.testing.assert_allclose(select @ sparse.output(layout, weights, inputs), values, atol=1e-4)
    np.testing.assert_allclose(np.concatenate(rows), jacobian, atol=1e-4)
    tangent = select @ sparse.tangent(layout, weights, direction, inputs)
    np.testing.assert_allclose(tangent, direction @ np.concatenate(rows), atol=1e-11)


def test_rates_are_those_of_the_whole_jets():
    basis, spread = Basis.spanning([DERIVATIVES["laplacian"]]), np.array(NETWORK.spread)
    sparse, whole = sparse_jets(NETWORK, basis), formula_jets(NETWORK.features, POINTS, {}, basis)
    rates = sparse.rates(spread, sparse.inputs(POINTS, {}))
    np.testing.assert_allclose(rates[1:6], np.linalg.norm(whole * spread[:, None], axis=1)[1:6])


def test_what_is_held_for_a_point_grows_only_with_the_number_of_axes():
    network = Network(tuple(("coordinate", axis) for axis in range(100)), (1.0,) * 100)
    basis = Basis.spanning([tuple(((axis, axis), 1.0) for axis in range(100))])
    assert sparse_jets(network, basis).inputs(np.zeros((1, 100)), {}).size == 3 * 100
