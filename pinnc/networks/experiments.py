"""The solutions of many experiments as one approximation, which is what checkpoints and run folders hold."""

from collections.abc import Sequence
from typing import Any

from pinnc.networks.approximation import Approximation, Fitted

MARK = " in experiment "  # no user's name holds a space
WINDOWS = "window tolerance"


def joined(solutions: Sequence[Approximation | None]) -> Approximation:
    """An experiment that has no solution yet is left out."""
    functions, numbers = dict[str, Fitted](), dict[str, float]()
    for index, one in enumerate(solutions):
        if one:
            functions |= {f"{name}{MARK}{index}": fitted for name, fitted in one.functions.items()}
            own = {**one.numbers, WINDOWS: one.window_tolerance}
            numbers |= {f"{name}{MARK}{index}": value for name, value in own.items()}
    return Approximation(functions, numbers)


def parted(whole: Approximation, count: int) -> list[Approximation | None]:
    """The reverse. Raises `LookupError` or `ValueError` for a name that belongs to no experiment."""
    parts: list[tuple[dict[str, Any], dict[str, Any]]] = [({}, {}) for _ in range(count)]
    for kind, named in enumerate((whole.functions, whole.numbers)):
        for key, value in named.items():
            name, _, index = key.rpartition(MARK)
            parts[int(index)][kind][name] = value
    return [
        Approximation(functions, numbers, numbers.pop(WINDOWS)) if functions else None for functions, numbers in parts
    ]
