"""The names of components, as the user spells them: `v[1]`, `stress[1][2]`, and of a complex one `re(v[1])`."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

_PART = re.compile(r"(re|im)\(([^()]+)\)")


def part_names(name: str) -> tuple[str, str]:
    """Those of the real and the imaginary part."""
    return f"re({name})", f"im({name})"


def whole_name(name: str) -> str:
    """`v[1]` for `re(v[1])`. Any other name is its own."""
    return part[2] if (part := _PART.fullmatch(name)) else name


def same_part(name: str, of: str) -> str:
    """`re(p)` for the name `re(u)`, of `p`; and `p` itself for a name that is no part."""
    return f"{part[1]}({of})" if (part := _PART.fullmatch(name)) else of


def other_part(name: str) -> str | None:
    """`im(u)` for `re(u)` and the reverse. None for what is real."""
    return part_names(part[2])[part[1] == "re"] if (part := _PART.fullmatch(name)) else None


def stem(name: str) -> str:
    """The declared name or the label, without any index or part."""
    return whole_name(name).partition("[")[0]


def modulus(name: str, values: Mapping[str, float]) -> float:
    """The size of a number; of a part, that of the whole."""
    return math.hypot(values[name], values.get(other_part(name) or "", 0.0))


def alike(names: Sequence[str], sizes: np.ndarray) -> np.ndarray:
    """Sizes along the last axis, in which both parts of a complex quantity have the larger one."""
    index = {name: position for position, name in enumerate(names)}
    return np.maximum(sizes, sizes[..., [index.get(other_part(name) or name, index[name]) for name in names]])
