"""Python identifiers for what the user named: as near to the user's spelling as Python allows, and never shared."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Hashable, Iterable

LONGEST = 40


class Namespace:
    """One namespace for a whole module, so that no local hides a global."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = {*reserved, *keyword.kwlist, *dir(builtins)}
        self._given: dict[Hashable, str] = {}

    def of(self, owner: Hashable, wish: str) -> str:
        """The identifier of `owner`, which is chosen on the first call."""
        if owner not in self._given:
            stem = name = _identifier(wish)
            count = 1
            while name in self._taken:
                name = f"{stem}_{count if count > 1 else ''}"
                count += 1
            self._taken.add(name)
            self._given[owner] = name
        return self._given[owner]

    def is_free(self, name: str) -> bool:
        return name not in self._taken


def _identifier(wish: str) -> str:
    # Python reads identifiers in NFKC form, where `µ` is `μ` and `ﬁ` is `fi`: clashes must be found in that form.
    plain = unicodedata.normalize("NFKC", re.sub(r"\[(\d+)\]", r"\1", wish))
    words = "".join(letter if f"a{letter}".isidentifier() else " " for letter in plain).split()
    stem = unicodedata.normalize("NFKC", "_".join(words))[:LONGEST].strip("_")
    return stem if stem.isidentifier() else f"n{stem}"
