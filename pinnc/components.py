"""The names of components, as the user spells them: `v[1]`, `stress[1][2]`."""


def stem(name: str) -> str:
    """The declared name or the label, without any index."""
    return name.partition("[")[0]
