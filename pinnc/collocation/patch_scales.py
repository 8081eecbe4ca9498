"""The size of each function on each patch, and of each equation on each piece, by which its rows are divided."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pinnc.collocation.bundles import Bundle, LocalEquation
from pinnc.collocation.csa import reweight
from pinnc.collocation.decades import noise_profile, resolved_sizes
from pinnc.collocation.patch_rows import Evaluated, PatchRows, Weighing
from pinnc.collocation.scales import mean_and_variation, sinkhorn
from pinnc.components import alike, modulus, whole_name
from pinnc.spec import VALUE

RATE = 3.0  # a derivative is typically so many times the function, over half the width of the patch
IN_SOLIDS = 5.0  # the weight of their interior, which would otherwise take up what an inner edge leaves at the joints
FLOOR = 0.5  # of the least size at which a function would count as much as the rest of an equation
OVERALL_FLOOR = 0.1  # the same over the whole domain
VANISHED = 1e-2  # of its size before a step


def _felt(
    rows: PatchRows, bundle: Bundle, equation: LocalEquation, computed: np.ndarray, half: np.ndarray
) -> np.ndarray:
    """The squared change in an equation under a change of 1 in each function, on each piece: (pieces, functions)."""
    squares = np.zeros((bundle.count, rows.shape[1]))
    for (side, function, derivative), slope in zip(equation.reads, computed[1:], strict=False):
        typical = np.sum([abs(factor) * (RATE / half[:, list(axes)]).prod(axis=1) for axes, factor in derivative], 0)
        squares[:, function] += (slope * typical[bundle.sides[side].owners]) ** 2
    return bundle.summed(np.nan_to_num(squares, posinf=0.0) * bundle.shares[:, None])


def _couplings(rows: PatchRows, evaluated: Evaluated, half: np.ndarray) -> np.ndarray:
    """`_felt` for the equations of the interior: (equations, patches, functions), NaN where one does not hold."""
    found = []
    for bundle, computed in zip(rows.bundles, evaluated.computed, strict=True):
        for pair in zip(bundle.equations, computed, strict=True) if bundle.kind == "interior" else ():
            found.append(np.full(rows.shape[:2], np.nan))
            found[-1][bundle.rule.hosts] = _felt(rows, bundle, *pair, half)
    return np.array(found)


def _overall(rows: PatchRows, evaluated: Evaluated) -> np.ndarray:
    """The same for changes as wide as the domain: (equations, functions)."""
    return np.nanmedian(_couplings(rows, evaluated, np.broadcast_to(rows.tiling.size, rows.tiling.half.shape)), axis=1)


def _matching_sizes(felt: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The least size at which each function would count as much as the rest of an equation."""
    rests = (felt * sizes**2) @ (1 - np.eye(sizes.shape[-1]))
    return np.nan_to_num(np.sqrt(np.min(np.where(felt > 0, rests / (felt + 1e-300), np.inf), axis=0)), posinf=0.0)


def first_sizes(rows: PatchRows, evaluated: Evaluated) -> np.ndarray:
    """Sizes under which each function counts as much in the equations as any other."""
    wholes = _wholes(rows)
    felt = np.sqrt(_overall(rows, evaluated) @ wholes)
    return wholes @ sinkhorn(felt[np.count_nonzero(felt, axis=1) > 1])


def _wholes(rows: PatchRows) -> np.ndarray:
    """(functions, wholes): 1 where a function is that whole, its piece in one material, or a part of it."""
    names = [whole_name(rows.system.outputs[name].whole or name) for name in rows.system.functions]
    return np.equal.outer(names, list(dict.fromkeys(names))).astype(float)


def rest_levels(rows: PatchRows, at_zero: Evaluated) -> np.ndarray:
    """For each function, the constant nearest to zero among those that its own conditions ask for somewhere."""
    asked: list[list[float]] = [[] for _ in range(rows.shape[1])]
    for bundle, computed in zip(rows.bundles, at_zero.computed, strict=True):
        for equation, own in zip(bundle.equations, computed, strict=True) if bundle.kind == "condition" else ():
            if len(functions := {function for _, function, _ in equation.reads}) == 1:
                slope = own[1:][: len(equation.reads)][[read[2] == VALUE for read in equation.reads]].sum(axis=0)
                asked[functions.pop()] += [level for level in (-own[0] / slope).tolist() if math.isfinite(level)]
    return np.array([np.clip(0.0, min(own), max(own)) if own else 0.0 for own in asked])


def variations(rows: PatchRows, evaluated: Evaluated, before: np.ndarray | float = 0.0) -> np.ndarray:
    """Each function's variation about its mean. A constant one needs a size too, from its level or its equations."""
    pairs = zip(rows.values(evaluated.state.weights), rows.interior.measures, strict=True)
    means, sizes = np.transpose([mean_and_variation(*pair) for pair in pairs])
    adjoint = np.array([rows.system.outputs[name].role == "adjoint" for name in rows.system.functions])
    sizes, felt = np.maximum(sizes, np.where(adjoint, FLOOR, 1e-6) * np.abs(means)), _overall(rows, evaluated)
    sizes = alike(rows.system.functions, sizes)
    # An adjoint is often constant or zero by an equation of its own, and matters only as far as it moves the others.
    coupled = _matching_sizes(felt * (np.count_nonzero(felt, axis=1, keepdims=True) > 1), sizes)
    if any(one.branches for one in rows.system.smoothings):
        # Between switches it may move nothing. If a step takes it toward 0, it keeps the size from `before`.
        sizes = np.where(adjoint & (coupled == 0) & (sizes < VANISHED * before), before, sizes)
    least = np.where(adjoint, coupled, _matching_sizes(felt, sizes))
    least = OVERALL_FLOOR * np.maximum(least, _tied_sizes(rows, evaluated, sizes))
    return alike(rows.system.functions, np.maximum(sizes, least))


def _tied_sizes(rows: PatchRows, evaluated: Evaluated, sizes: np.ndarray) -> np.ndarray:
    """`_matching_sizes` in the conditions between bodies, which alone give a size to a function constant on its own."""
    half, lives = np.broadcast_to(rows.tiling.size, rows.tiling.half.shape), rows.interior.lives
    interfaces, found = [], np.zeros(len(sizes))
    for bundle, computed in zip(rows.bundles, evaluated.computed, strict=True):
        pairs = zip(bundle.equations, computed, strict=True) if bundle.kind == "condition" else ()
        ties = (pair for pair in pairs if len({lives[function].tobytes() for _, function, _ in pair[0].reads}) > 1)
        if felt := [np.median(_felt(rows, bundle, *pair, half), axis=0) for pair in ties]:
            interfaces.append(np.array(felt))
    for _ in interfaces:  # a size is handed on from body to body
        found = np.max([_matching_sizes(felt, np.maximum(sizes, OVERALL_FLOOR * found)) for felt in interfaces], axis=0)
    return found


def least_sizes(rows: PatchRows, evaluated: Evaluated, sizes: np.ndarray) -> np.ndarray:
    own = _matching_sizes(_overall(rows, evaluated), sizes)
    return OVERALL_FLOOR * np.maximum(own, _tied_sizes(rows, evaluated, sizes))


def local_sizes(rows: PatchRows, evaluated: Evaluated, sizes: np.ndarray) -> np.ndarray:
    """A function such as a pressure, which only balances the others' derivatives, is larger on a smaller patch."""
    sizes = resolved_sizes(rows, evaluated, sizes)
    return np.maximum(sizes, FLOOR * _matching_sizes(np.nan_to_num(_couplings(rows, evaluated, rows.half)), sizes))


def weigh(
    rows: PatchRows, evaluated: Evaluated, scales: np.ndarray, objective_weight: float, least: Mapping[str, float]
) -> Weighing:
    """`scales` are the local sizes of the functions, and `least` those of the unknowns."""
    finest = noise_profile(rows).min()  # a number may well belong where the functions are small
    # Steps and weak modes are measured in these sizes, and a change in any weight changes its law alike.
    floors = [1.0 if one.role == "weight" else finest * least.get(one.name, 0.0) for one in rows.unknowns]
    pairs = zip(rows.unknowns, floors, strict=True)
    number_sizes = [max(modulus(one.name, evaluated.state.numbers), floor) or 1.0 for one, floor in pairs]
    factors = []
    for bundle, computed in zip(rows.bundles, evaluated.computed, strict=True):
        owners = np.reshape(
            [side.owners[bundle.rule.starts[:-1]] for side in bundle.sides], (-1, len(bundle.pieces))
        ).astype(int)
        local, columns = scales[owners].max(axis=0, initial=0.0), []
        for equation, own in zip(bundle.equations, computed, strict=True):
            squares = (_felt(rows, bundle, equation, own, rows.half) * local**2).sum(axis=1)
            if not bundle.dimension:
                slopes = own[1 + len(equation.reads) :][rows.varied[: len(number_sizes)]]
                squares += bundle.summed(bundle.shares * (np.square(number_sizes) @ slopes**2))
            usual = np.median(squares[squares > 0]) if (squares > 0).any() else 1.0
            columns.append(np.sqrt(np.where(squares > 0, squares, usual)))
        typical = bundle.spread(np.column_stack(columns))
        if bundle.kind == "total":
            number_sizes.append(float(bundle.rule.points.weight @ typical[:, 0]))
            factors.append(bundle.rule.weights[:, None] / number_sizes[-1])
        elif bundle.kind == "data":
            factors.append(typical * bundle.roots)
        else:
            weights = bundle.spread(rows.patch_weights[owners].min(axis=0, initial=1.0)) if bundle.dimension else 1.0
            weights *= IN_SOLIDS if bundle.kind == "interior" and rows.is_solid else 1.0
            factors.append((weights * np.sqrt(bundle.shares))[:, None] / typical)
    # Measurements keep their relative weights.
    data = [index for index, bundle in enumerate(rows.bundles) if bundle.kind == "data"]
    measured = (index for index, one in zip(data, rows.system.observations, strict=True) if not one.is_prior)
    common = objective_weight / (np.sqrt(sum(np.square(factors[index]).sum() for index in measured)) or 1.0)
    for index in data:
        factors[index] = np.broadcast_to(common * rows.bundles[index].roots, factors[index].shape)
    # What a ramp leaves unresolved would be traded for jumps, unless joints hold as firmly as the balances do.
    firm = (rows.has_ramps and bundle.kind in ("joint", "condition") for bundle in rows.bundles)
    emphasis = [np.full(own.shape, rows.balance) if heavy else None for own, heavy in zip(factors, firm, strict=True)]
    return Weighing(scales, np.array(number_sizes), factors, emphasis, float(common))


def emphasized(
    rows: PatchRows, weighing: Weighing, misses: Sequence[np.ndarray], rate: float, blend: float
) -> Weighing:
    """After one cSA step within each patch, so that the weights do not undo the patches' own."""
    emphasis = list(weighing.emphasis)
    for index, bundle in enumerate(rows.bundles):
        if bundle.kind == "interior" and rate * blend and np.isfinite(misses[index]).all():
            weights = [
                np.concatenate([reweight(1.0, own[piece], rate, blend) for piece in bundle.pieces])
                for own in misses[index].T
            ]
            emphasis[index] = np.sqrt(np.column_stack(weights))
    return replace(weighing, emphasis=emphasis)
