"""Dense products and factors in tiles, one for each task. Tiles follow the size alone, so threads change no digit."""

import math

import numpy as np

from pinnc.linear.cholesky import eliminate
from pinnc.linear.inplace import absorb, add_product, add_square, reflect
from pinnc.linear.threads import Wait, in_parallel, in_pipeline

REFLECTORS = 48  # that are applied at once
NARROWEST = 5 * REFLECTORS  # tile, below which products lose their rate
MOST_TILES = 32


def _tiles(size: int) -> list[slice]:
    width = NARROWEST * math.ceil(size / (NARROWEST * MOST_TILES))
    return [slice(start, min(start + width, size)) for start in range(0, size, width or 1)]


def square(matrix: np.ndarray, out: np.ndarray) -> None:
    """The upper triangle of `matrix.T @ matrix`."""
    tiles = _tiles(len(out))

    def multiply(index: int) -> None:
        own = tiles[index]
        out[: own.stop, own] = 0.0
        add_product(out[: own.start, own], matrix[:, : own.start].T, matrix[:, own])
        add_square(out[own, own], matrix[:, own])

    in_parallel(multiply, range(len(tiles))[::-1], matrix.size * len(out))


def take_root(triangle: np.ndarray) -> None:
    """Makes it its Cholesky factor, or raises `Indefinite`."""
    tiles = _tiles(len(triangle))

    def finish(index: int, wait: Wait) -> None:
        own, later = tiles[index], slice(tiles[index].stop, None)
        for earlier, rows in enumerate(tiles[:index]):
            wait(earlier)
            add_square(triangle[own, own], triangle[rows, own], -1.0)
            add_product(triangle[own, later], triangle[rows, own].T, triangle[rows, later], -1.0)
        eliminate(triangle[own, own.start :])

    in_pipeline(finish, range(len(tiles)), len(triangle) ** 3 / 3)


def take_rows(triangle: np.ndarray, right: np.ndarray, rows: np.ndarray, rest: np.ndarray, triangular: bool) -> None:
    """QR of a triangle above more rows, which may be a triangle too. Their right sides, as columns, turn with them."""
    tiles, factors = _tiles(len(triangle)), dict[int, np.ndarray]()

    def reach(tile: slice) -> tuple[slice, int]:
        """The rows that its reflectors touch, and how many of them slope."""
        return (slice(tile.stop), tile.stop - tile.start) if triangular else (slice(None), 0)

    def finish(index: int, wait: Wait) -> None:
        top, below = (triangle[:, tiles[index]], rows[:, tiles[index]]) if index < len(tiles) else (right, rest)
        for earlier, tile in enumerate(tiles[:index]):
            wait(earlier)
            touched, sloped = reach(tile)
            reflect(rows[touched, tile], factors[earlier], top[tile], below[touched], sloped)
        if index < len(tiles):
            touched, sloped = reach(tiles[index])
            factors[index] = absorb(top[tiles[index]], below[touched], REFLECTORS, sloped)

    in_pipeline(finish, range(len(tiles) + 1), rows.size * len(triangle) * (2 / 3 if triangular else 2))
