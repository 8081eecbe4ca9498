"""Recognizes a unit after a number, as in `100 mm`. The language has none, so the hint gives the number in SI."""

import math
import re
import unicodedata

from pinnc.diagnostics import PinncError, SourceSpan, error

ONE_SYSTEM = "keep all numbers in one system of units, and name the unit in a `#` comment"
_PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "μ": 1e-6, "m": 1e-3, "c": 1e-2, "k": 1e3, "M": 1e6, "G": 1e9}
_PREFIXED = {
    "m": "n u μ m c k", "s": "n u μ m", "g": "u μ m k", "Pa": "m k M G", "N": "m k M", "J": "m k M", "W": "m k M G",
    "Hz": "k M G", "V": "m k", "A": "u μ m k", "F": "p n u μ m", "H": "u μ m", "Ω": "m k M", "ohm": "k M", "Nm": "k",
    "mol": "u μ m k", "L": "m", "l": "m", "bar": "m", "K": "", "C": "", "S": "m", "T": "m", "rad": "m", "eV": "k M",
    "Wh": "k",
}  # fmt: skip
_SIZES = {
    "g": 1e-3, "L": 1e-3, "l": 1e-3, "bar": 1e5, "eV": 1.602176634e-19, "Wh": 3600, "sec": 1, "second": 1, "min": 60,
    "minute": 60, "h": 3600, "hr": 3600, "hour": 3600, "day": 86400, "year": 31557600, "metre": 1, "meter": 1,
    "inch": 0.0254, "ft": 0.3048, "lb": 0.45359237, "psi": 6894.757293168, "atm": 101325, "rpm": math.pi / 30,
    "kelvin": 1, "°K": 1, "ppm": 1e-6,
    **dict.fromkeys(["degC", "°C", "celsius", "Celsius"], 1), **dict.fromkeys(["degF", "°F"], 5 / 9),
    **dict.fromkeys(["deg", "degree", "°"], math.pi / 180), "%": 0.01, "percent": 0.01,
}  # fmt: skip
# The size of each unit in SI.
UNITS = {
    **{
        prefix + base: _PREFIXES.get(prefix, 1) * _SIZES.get(base, 1)
        for base, own in _PREFIXED.items()
        for prefix in ("", *own.split())
    },
    **_SIZES,
    **{f"{word}s": size for word, size in _SIZES.items() if len(word) > 2 and word.islower()},
}
_FACTOR = re.compile(r"\s*(?P<operator>[*·/]?)\s*(?P<open>\(?)(?P<unit>°?[^\W\d_²³]+|[°%])(?P<power>\^-?\d|[²³\d])?")


def unit_after(number: str, span: SourceSpan) -> PinncError | None:
    """The error for what follows the number at this `span`, if that is a unit and no name of the file."""
    line = span.source.text.split("\n")[span.line - 1]
    before, rest = line[: span.column - 1].rstrip(), line[span.end_column - 1 :]
    end, size, below, depth = 0, 1.0, False, 0
    while (found := _FACTOR.match(rest, end)) and _is_unit(unit := _plain(found["unit"]), span.source.text):
        below = found["operator"] == "/" or (below and (depth > 0 or not found["operator"]))
        size *= UNITS[unit] ** (int(_plain(found["power"] or "1").lstrip("^")) * (-1 if below else 1))
        end, depth = found.end(), depth + bool(found["open"])
        if depth and rest[end : end + 1] == ")":
            end, depth = end + 1, depth - 1
    if not end or rest[end : end + 1] in ("_", "(") or number.endswith("i") or len(number) > 40:
        return None
    written = rest[:end].strip()
    place = SourceSpan(span.source, span.line, span.column, span.line, span.end_column + end)
    hint = _hint("-" * bool(re.search(r"(^|[=(\[,])\s*[-−]$", before)) + number, _plain(written), size)
    if re.search(r"(/|\^|\*\*)\s*[-−]?$", before):  # the unit is that of the whole quotient or power
        hint = f"for one `{written[:40]}`, {_hint('1', _plain(written), size)}"
    return error(f"a number cannot have a unit such as `{written[:40]}`", place, hint)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _is_unit(word: str, text: str) -> bool:
    """`2 m` is a product in a file that declares `m`."""
    declared = (
        rf"\b(?:param|let|field|unknown|control|domain)\b(?:(?!\bin\b)[\w ,()]){{0,200}}\b{word}\b|\b{word} +in\b"
    )
    return word in UNITS and not (word.isalpha() and re.search(declared, text))


def _hint(number: str, unit: str, size: float) -> str:
    if unit in ("deg", "degree", "degrees", "°"):
        return f"angles are in radians: write `{number}*pi/180`"
    if unit in ("degC", "°C", "celsius", "Celsius", "degF", "°F"):
        kelvin = f"({number} - 32)/1.8 + 273.15" if unit.endswith("F") else f"{number} + 273.15"
        return f"write `{number}`, or `{kelvin}` for kelvin; {ONE_SYSTEM}"
    value = f"{float(number) * size:.12g}".replace("e+", "e")
    if unit in ("%", "percent", "ppm"):
        return f"write `{value}`"
    product = f"; a product is `{number}*{unit}`" * (len(unit) == 1)
    return f"write `{number if size == 1 else value}`{', which is that in SI' * (size != 1)}; {ONE_SYSTEM}{product}"
