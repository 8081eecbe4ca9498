"""Seeded problems whose answers come from closed forms, Green's functions, series and conservation laws."""

import numpy as np

from . import families, loose, narrow, reports, sizes, smooth
from .case import Case

KINDS = {
    "narrow": narrow.RECIPES,
    "smooth": smooth.RECIPES,
    "sizes": sizes.RECIPES,
    "families": families.RECIPES,
    "reports": reports.RECIPES,
    "loose": loose.RECIPES,
}
DEAL = (*KINDS, "narrow", *KINDS, "narrow", "smooth")  # a fifth is smooth; narrow data come in the most forms


def dealt(index: int):
    """The kind of a problem, and the function that makes it. The recipes of a kind take turns."""
    rounds, place = divmod(index, len(DEAL))
    kind = DEAL[place]
    turn = rounds * DEAL.count(kind) + DEAL[:place].count(kind)
    return kind, KINDS[kind][turn % len(KINDS[kind])]


def generate(seed: int, index: int) -> Case:
    return dealt(index)[1](np.random.default_rng([seed, index]))
