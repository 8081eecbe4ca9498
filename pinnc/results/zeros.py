"""Names of numbers that cannot be told from zero. What the solution gives for them is only its own error."""

import logging
import re

import numpy as np

from pinnc.components import stem, whole_name
from pinnc.diagnostics import Source
from pinnc.results.summaries import stated
from pinnc.syntax.tokens import scan
from pinnc.verdict import Verdict


def with_zeros(expression: str, verdict: Verdict) -> str:
    """The expression with 0 for each such report or unknown, or component of one. The log gets their bounds."""
    if not verdict.zero_within:
        return expression
    numbers, tokens = (*verdict.unknowns, *verdict.reports), list(scan(Source("expression", expression)))
    spelled = {}
    for name in dict.fromkeys(token.text for token in tokens):
        parts = [part for part in numbers if stem(part) == name]
        if vanishing := [part for part in parts if part in verdict.zero_within]:
            shape = tuple(map(int, re.findall(r"\[([0-9]+)\]", parts[-1])))
            entries = ["0" if part in vanishing else part for part in parts]
            is_complex = whole_name(parts[0]) != parts[0]  # its parts vanish together
            spelled[name] = "0i" if is_complex else _vector(np.reshape(entries, shape))
            bounds = ", ".join(stated(verdict, part, 0.0) for part in vanishing)
            logging.getLogger("pinnc").warning("%s is all that is known; 0 stands for it", bounds)
    return "".join(spelled.get(token.text, token.written) for token in tokens)


def _vector(items: np.ndarray) -> str:
    return f"({', '.join(map(_vector, items)) if items.shape else items})"
