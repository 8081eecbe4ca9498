"""Times `pinnc check` on Poisson's equation in shapes with many corners, holes and facets.

    python benchmarks/shapes.py [NAME ...] [--keep FOLDER]

Each shape is checked at one size, and at ten times that. It exits with 1 if the first takes more than `SECONDS`, or the
second more than `GROWTH` times as long. The verdict goes by processor time, which a busy machine changes less.
"""

import argparse
import math
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import PINNC, header, row

SECONDS = 3.0
GROWTH = 15.0
POISSON = "field u\n-lap(u) = 1\nu = 0 on boundary\n"


def _gear(count: int) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return (1 + 0.1 * np.cos(12 * angles))[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


def _centres(count: int) -> tuple[int, list[tuple[float, float]]]:
    side = math.ceil(math.sqrt(count))
    return side, [(index % side + 0.5, index // side + 0.5) for index in range(count)]


def outline(count: int, folder: Path) -> str:
    np.savetxt(folder / f"outline_{count}.csv", _gear(count), "%.9f", ",", header="x,y", comments="")
    return f'domain (x, y) in polygon("outline_{count}.csv")'


def polygon(count: int, folder: Path) -> str:
    corners = ",\n    ".join(f"({x:.9f}, {y:.9f})" for x, y in _gear(count))
    return f"domain (x, y) in polygon({corners})"


def plate(count: int, folder: Path) -> str:
    side, centres = _centres(count)
    holes = " -\n    ".join(f"disk({centre}, 0.25)" for centre in centres)
    return f"domain (x, y) in box((0, 0), ({side}, {side})) - {holes}"


def slab(count: int, folder: Path) -> str:
    side, centres = _centres(count)
    holes = " -\n    ".join(f"cylinder(({x}, {y}, 0), ({x}, {y}, 1), 0.25)" for x, y in centres)
    return f"domain (x, y, z) in box((0, 0, 0), ({side}, {side}, 1)) - {holes}"


def stl(count: int, folder: Path) -> str:
    """A torus, in a binary file."""
    across = round(math.sqrt(count / 10))
    along = math.ceil(count / 2 / across)
    around, through = np.meshgrid(*(np.arange(n) * 2 * np.pi / n for n in (along, across)), indexing="ij")
    radius = 1 + 0.4 * np.cos(through)
    first = np.stack([radius * np.cos(around), radius * np.sin(around), 0.4 * np.sin(through)], axis=-1)
    second, third, fourth = (np.roll(first, -1, axes) for axes in (0, (0, 1), 1))
    halves = [np.stack(corners, axis=2) for corners in ((first, second, third), (first, third, fourth))]
    facets = np.zeros(2 * along * across, [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
    facets["corners"] = np.reshape(halves, (-1, 3, 3))
    (folder / f"torus_{count}.stl").write_bytes(bytes(80) + len(facets).to_bytes(4, "little") + facets.tobytes())
    return f'domain (x, y, z) in geometry("torus_{count}.stl")'


CASES: dict[str, tuple[Callable[[int, Path], str], int, str]] = {
    "outline": (outline, 2_000, "corners"),
    "polygon": (polygon, 2_000, "corners"),
    "plate": (plate, 100, "holes"),
    "slab": (slab, 100, "holes"),
    "stl": (stl, 100_000, "facets"),
}


def timed(path: Path) -> tuple[float, float]:
    """The seconds that the command takes: of the processor, and by the clock."""
    before, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run([PINNC, "check", str(path)], check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, time.perf_counter() - started


def measure(name: str, folder: Path) -> bool:
    write, size, unit = CASES[name]
    spent = []
    for count in (size, 10 * size):
        (path := folder / f"{name}_{count}.pinn").write_text(f"{write(count, folder)}\n{POISSON}")
        processor, clock = timed(path)
        spent.append(processor)
        row(name, f"{count:,} {unit}", *(f"{figure:.1f}" for figure in (processor, clock, processor / spent[0])))
    return spent[0] < SECONDS and spent[1] <= GROWTH * spent[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="an existing folder for the problems")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CASES):
        parser.error(f"there is no shape named {min(unknown)}")
    header("Shape", "Size", "Processor, s", "Clock, s", "Growth")
    with tempfile.TemporaryDirectory() as scratch:
        met = [measure(name, arguments.keep or Path(scratch)) for name in arguments.names or CASES]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
