"""What the noise leaves uncertain of a joint fit, in time that is in proportion to the number of experiments."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pinnc import policy
from pinnc.estimate.scatter import Scatter
from pinnc.spec import Experiments
from pinnc.train.experiments.descent import Iterate
from pinnc.train.experiments.experiment import Experiment
from pinnc.train.uncertainty import NO_SCATTER, misfit_remark, tested


@dataclass(frozen=True, eq=False)
class Spread:
    """`roots` are those of each experiment's covariance, laid out as `Bordered.root`. None if no scatter shows."""

    roots: np.ndarray | None
    degrees_of_freedom: np.ndarray
    model_fits: bool | None
    remarks: tuple[str, ...]


def spread(
    here: Iterate, experiments: Sequence[Experiment], doubts: Sequence[np.ndarray], sheet: Experiments
) -> Spread:
    """Each observed quantity has one scatter in all experiments. The model must fit each experiment too."""
    data = {(one.term.label, one.term.line): one for own in experiments for one in own.system.observations}
    keys, stated = list(data), np.array([one.noise is not None for one in data.values()])
    kinds = [
        np.repeat(
            [keys.index((one.term.label, one.term.line)) for one in own], [len(one.values) for one in own]
        ).astype(int)
        for own in (experiment.system.observations for experiment in experiments)
    ]
    roots = here.factor().root
    images = [one.jacobian @ root for one, root in zip(here.responses, roots, strict=True)]
    rows = zip(kinds, here.responses, images, doubts, strict=True)
    squares, degrees, numerical = np.transpose(
        [
            [np.bincount(kind, own, len(keys)) for own in (one.residual**2, 1 - np.square(image).sum(axis=1), doubt**2)]
            for kind, one, image, doubt in rows
        ],
        (1, 0, 2),
    )
    scatter, fits = tested(squares.sum(axis=0), degrees.sum(axis=0), stated, lambda: numerical.sum(axis=0))
    remarks = [misfit_remark([f"`{label}`" for label, _ in keys], scatter)] if fits is False else []
    each = Scatter(squares @ stated, degrees @ stated, degrees @ stated > 0, numerical @ stated)
    if (worst := each.unexplained) and len(worst) == 1:
        where = f"{sheet.name} = {sheet.labels[worst[0]]}"
        remark = f"the misfit is {each.of(worst):.3g} times the stated noise for {where}"
        remarks.append(remark if fits is False else f"the model does not fit all of the data: {remark}")
        fits = False
    if not math.isfinite(scatter.pooled):
        return Spread(None, degrees.sum(axis=1), fits, (NO_SCATTER, *remarks))
    factors = scatter.factors
    scaled = [image * factors[kind, None] for image, kind in zip(images, kinds, strict=True)]
    scaled[0] = np.vstack([scaled[0], scatter.pooled * here.unknowns.prior[:, None] * roots[0]])
    return Spread(
        roots @ _whitened(scaled, here.unknowns.own, scatter.pooled), degrees.sum(axis=1), fits, tuple(remarks)
    )


def _whitened(images: Sequence[np.ndarray], own: int, pooled: float) -> np.ndarray:
    """Upper triangular roots of the covariance along each experiment's images.

    Where scatters differ, each experiment's covariance is exact, and that between two is only nearly so.
    """
    products = np.array([image.T @ image for image in images])
    products[:, own:, own:] = products[:, own:, own:].sum(axis=0)
    products += (policy.NOISY_DEFECT * pooled**2 + 1e-300) * np.eye(products.shape[1])
    return np.linalg.cholesky(products[:, ::-1, ::-1])[:, ::-1, ::-1]
