"""An expression in the argument of a law, as a quantity of a problem that has that argument as its one coordinate."""

import numpy as np

from pinnc.model.laws import along_argument
from pinnc.networks.approximation import Approximation
from pinnc.results.quantity import Quantity


def of_a_law(quantity: Quantity) -> Quantity | None:
    """None if it holds no such argument."""
    if not (
        quantity.problem.laws and (found := along_argument(quantity.problem, list(quantity.components.flat), "eval"))
    ):
        return None
    components = np.array(found[1], object).reshape(quantity.components.shape)
    return Quantity(quantity.text, components, found[0], Approximation({}, quantity.trained.numbers), ())
