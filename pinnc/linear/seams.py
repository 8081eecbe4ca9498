"""Seams: a few rows that alone tie two wide blocks get unknowns of their own, and those stand between the blocks.

`|A a + B b|^2` is the least over t of `2|A a|^2 + 2|B b|^2 + 2 t.(A a - B b) + |t|^2`. So the normal equations keep
their solution, but the blocks no longer touch each other. A factor's separators then hold the seams, not the blocks,
and its work falls by the cube of the ratio of their sizes.
"""

from collections.abc import Iterable, Sequence

NARROW = 0.6  # of the columns of either block: the most rows that a seam has
LEAST_COLUMNS = 60  # under which the further fronts would cost more than their operations


def seams(sizes: Sequence[int], ties: Iterable[tuple[int, Sequence[int]]]) -> dict[int, int]:
    """From the count of rows and the blocks of each strip, the strips that become seams, with their new blocks.

    Blocks in a chain or a tree cause no fill, so they need none.
    """
    found = [
        strip
        for strip, (rows, blocks) in enumerate(ties)
        if len(blocks) == 2 and min(sizes[block] for block in blocks) >= max(rows / NARROW, LEAST_COLUMNS)
    ]
    return {strip: block for block, strip in enumerate(found, len(sizes))} if len(found) > len(sizes) else {}
