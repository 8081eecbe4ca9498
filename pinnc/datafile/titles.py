"""The title of a column, as a name and a unit: `T (K)`, `T [°C]`, `t/s`, `p in bar`."""

import re
import unicodedata

BRACKETED = r"[(\[（［].*[)\]）］]"
# Without brackets only these are units, since `x/L` and `dT/dt` are other quantities than `x` and `dT`.
_KNOWN = r"(?:[kMGcmµμun]?(?:s|m|g|Pa|bar|mol|Hz|[JW])|[kmµμ][VAN]|sec|min|h|K|[°º][CF]|deg[CF]?|%)[23²³]?(?:[/ *·].*)?"
_TITLE = re.compile(
    rf"(?P<name>[^(\[（［]+?(?:\[[0-9]+\])*+)(?: ?(?P<unit>{BRACKETED})|(?: ?/ ?| in |, )(?P<known>{_KNOWN}))"
)
LONGEST = 200  # characters of a title that has a unit


def normalized(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_and_unit(title: str) -> tuple[str, str]:
    """A title with no unit is all name, as is a component such as `v[1]`."""
    if len(title) > LONGEST or not (match := _TITLE.fullmatch(title)):
        return title, ""
    return match["name"], match["known"] or bare_unit(match["unit"])


def bare_unit(text: str) -> str:
    """Without the brackets around it."""
    return text[1:-1].strip() if re.fullmatch(BRACKETED, text) and not re.match(r".[^(]*\).*\(", text) else text
