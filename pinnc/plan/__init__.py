"""From a `ScalarProblem` to a `Plan`: every `auto` setting, worked out from the equations and the shape."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pinnc import policy
from pinnc.diagnostics import error
from pinnc.formula import Formula
from pinnc.geometry import Boundary, Region, Slice
from pinnc.model.nodes import Inside
from pinnc.model.problem import Function, ScalarProblem
from pinnc.plan.details import Spot, survey
from pinnc.plan.enrichments import Enrichment, inputs, kinks, mul
from pinnc.plan.enrichments.corners import corners
from pinnc.plan.enrichments.layers import Thin, find_layers, small_parameter
from pinnc.plan.enrichments.starts import rough_starts
from pinnc.plan.enrichments.sums import sums
from pinnc.plan.enrichments.waves import waves
from pinnc.plan.operators import Operators
from pinnc.plan.stages import stages
from pinnc.plan.tiles import TIGHTEST, obstacle, tiles
from pinnc.plan.windows import windows
from pinnc.spec import Network, Plan, Settings, Stage, Tiles


@np.errstate(all="ignore")  # what is not finite is named once training meets it
def make_plan(problem: ScalarProblem, settings: Settings) -> Plan:
    operators = Operators(problem)
    small = _small(operators, settings)
    layers = find_layers(operators, small)
    ratio: Formula = 1.0 if small is None else mul(1 / operators.numbers[small], ("parameter", small))
    radians, fast_waves = waves(operators)
    needed = list(kinks.interfaces(operators))  # the conditions at an interface rely on these, whatever the features
    narrow = survey(operators, layers)
    needed += [*narrow.enrichments, *inputs.ranges(operators)]
    enrichments = [
        *(layer.enrichment(ratio) for layer in layers),
        *fast_waves,
        *kinks.switched_data(operators),
        *kinks.table_knots(operators),
        *rough_starts(operators),
        *corners(operators),
    ]
    networks = {
        function.name: _network(operators, function, settings, radians, needed, enrichments, small)
        for function in problem.functions
    }
    automatic = any(settings.function_features.get(name, settings.features).name == "auto" for name in networks)
    used = [*needed, *enrichments] if automatic else needed
    foci = list(dict.fromkeys(focus for enrichment in used for focus in enrichment.foci))
    schedule = stages(operators, settings.continuation, small, layers, foci)
    details, watches = tuple(narrow.details), tuple(narrow.watches)
    bounds = tuple(part.label for part in problem.objectives if part.kind == "slackness")
    schedule = tuple(replace(stage, details=details, watches=watches, bounds=bounds) for stage in schedule)
    notes = [enrichment.note for enrichment in used if enrichment.features or enrichment.pieces or enrichment.foci]
    notes += [*_describe_networks(networks), *_describe_stages(schedule)]
    grid = _tiles(operators, settings, radians, layers, small, narrow.spots)
    counts = " x ".join(str(len(own) - 1) for own in grid.edges) if grid else ""
    if grid and not grid.patience and settings.network.name != "patches" and _leaves_a_side_to_data(operators):
        notes.append("smoothing, if the conditions leave the solution free; or else patches")
    elif grid and not grid.patience:
        notes = [layer.enrichment(ratio).note for layer in layers]
        notes += ["windows of time"] * bool(grid.windows) + [f"patches, from a grid of {counts}"] * bool(counts)
    return Plan(networks, schedule, settings, tuple(dict.fromkeys(notes)), tuple(dict.fromkeys(narrow.unseen)), grid)


def suits_pieces(problem: ScalarProblem, settings: Settings) -> bool:
    """Whether patches would solve it in a plane. One network with a kink is quicker in a solid, and more exact."""
    if problem.materials and all(isinstance(condition, Inside) for condition in problem.materials.shapes):
        return True  # there is no other way
    if problem.spectrum:
        return True
    return problem.domain.space == 2 and settings.tol >= TIGHTEST and make_plan(problem, settings).tiles is not None


def _leaves_a_side_to_data(operators: Operators) -> bool:
    """Whether some wall, or the start of a PDE, has no condition. The trainer counts whether others make up for it."""
    domain = operators.domain
    if not (operators.problem.observations and domain.space and domain.axes > 1):
        return False
    sides: list[Region] = (
        [Boundary(), Slice(domain.space, float(domain.lower[domain.space]))] if domain.time else [Boundary()]
    )
    samples = (operators.sample(side, 32) for side in sides if not domain.is_empty(side))
    return any(operators.is_left_to_data(point) for points in samples for point in points)


def _tiles(
    operators: Operators,
    settings: Settings,
    radians: np.ndarray,
    layers: Sequence[Thin],
    small: str | None,
    spots: Sequence[Spot],
) -> Tiles | None:
    """Patches are an option unless a setting is about one network. Two-scale inputs grade them toward their centres."""
    chosen, source = settings.network.name == "patches", operators.problem.source.name
    free = replace(settings, tol=Settings.tol, time=Settings.time, seed=Settings.seed) == Settings()
    causal = windows(operators, spots) if free else None
    lack = obstacle(operators, len(spots), in_windows=bool(causal))
    if operators.problem.has_impulses and (lack or not causal):
        cause = f"with {lack}" if causal else "with solver settings" if not free else "unless only its past decides it"
        hint = "leave the settings out, or " * (not free) + "give the impulse a width"
        raise error(f"a function cannot jump in a problem {cause}", source, hint)
    if (spectrum := operators.problem.spectrum) and (lack or not (chosen or free)):
        hint = "state the eigenvalue as an `unknown`, with a `guess` and a condition such as `int(u^2) = 1`"
        cause, hint = (lack, hint) if lack else ("settings for one network", "keep only `tol`, `time` and `seed`")
        raise error(f"modes cannot be found in a problem with {cause}", spectrum.span, hint)
    if chosen and lack:
        raise error(f"patches cannot solve a problem with {lack}", source, "leave `network` out")
    if lack or not (chosen or free):
        return None
    choices = (
        (one, settings.function_features.get(one.name, settings.features)) for one in operators.problem.functions
    )
    foci = (inputs.two_scale_foci(operators, *pair, small) for pair in choices if pair[1].name == "two_scale")
    return tiles(operators, radians, layers, settings, [focus for own in foci for focus in own], causal)


def _small(operators: Operators, settings: Settings) -> str | None:
    if settings.small.name != "auto":
        return settings.small.arguments.get("name")
    choices = [settings.continuation, settings.features, *settings.function_features.values()]
    if any(choice.name in ("geometric", "two_scale") for choice in choices):
        return small_parameter(operators, thin=1.0)
    return small_parameter(operators)


def _network(
    operators: Operators,
    function: Function,
    settings: Settings,
    radians: np.ndarray,
    needed: Sequence[Enrichment],
    enrichments: Sequence[Enrichment],
    small: str | None,
) -> Network:
    choice = settings.function_features.get(function.name, settings.features)
    automatic = choice.name == "auto"
    features = inputs.coordinates(operators, function, radians if automatic else 0 * radians)
    if choice.name == "fourier":
        features += inputs.fourier(features, choice, np.random.default_rng(settings.seed))
    elif choice.name == "two_scale":
        features += inputs.two_scale(operators, function, choice, small)
    extra, pieces = inputs.enriched(operators, function, [*needed, *enrichments] if automatic else needed)
    shape = settings.networks.get(function.name, settings.network)
    dense = any(choice.name in ("adam", "lbfgs") for choice in settings.optimizer)  # these hold every input's whole jet
    if automatic and shape.name == "auto" and _is_vast(operators, function) and not dense:
        curved, summands = sums(operators, function, radians)
        extra, pieces = extra + curved, pieces + summands
    formulas, spread = zip(*features, *extra, strict=True)
    if shape.name not in ("auto", "patches"):
        return Network(formulas, spread, tuple(pieces), shape.name, **shape.arguments)
    width, depth = _first_size(operators, function, max(spread), settings)
    return Network(formulas, spread, tuple(pieces), width=width, depth=depth)


def _is_vast(operators: Operators, function: Function) -> bool:
    """Whether it has many dimensions of space and time."""
    axes, domain = inputs.axes_of_function(operators, function), operators.domain
    return sum(axis < domain.axes - len(domain.ranges) for axis in axes) > policy.FEW_AXES


def _first_size(operators: Operators, function: Function, spread: float, settings: Settings) -> tuple[int, int]:
    """Width and depth. Under Gauss-Newton a network starts small, and the trainer widens it if it must."""
    if settings.optimizer[-1].name in ("adam", "lbfgs"):
        return 48, 4
    axes = len(function.applied.args)
    if axes == 1:
        width, depth = 12 * spread**0.5, 2
    elif _is_vast(operators, function):
        width, depth = 30 * axes**-0.4, 2  # each unit of the first layer costs weights for every axis
    elif axes > policy.FEW_AXES:  # a family, whose many pilots need a small network
        width, depth = 6 * axes, 1
    elif spread > 1.4:
        width, depth = 16 * spread**0.3 + axes - 2, 2
    else:
        width, depth = 10 + 2 * axes, 3
    # A step costs the cube of the number of weights in all, so the functions of a system share them.
    return max(round(min(width, 60) * len(operators.problem.functions) ** -0.35), 6), depth


def _describe_networks(networks: dict[str, Network]) -> list[str]:
    shapes: dict[str, list[str]] = {}
    for name, network in networks.items():
        shape = f"{network.architecture} {network.depth} x {network.width} on {len(network.features)} inputs"
        shapes.setdefault(shape, []).append(name)
    return [f"{', '.join(names)}: {shape}" for shape, names in shapes.items()]


def _describe_stages(schedule: Sequence[Stage]) -> list[str]:
    first, last = schedule[0], schedule[-1]
    return [
        f"continuation in {name} from {value:.3g} to {last.parameters[name]:.3g} in {len(schedule)} stages"
        for name, value in first.parameters.items()
        if first is not last
    ]
