"""STEP files. Netgen meshes them in a process of its own, since it prints, and may crash or hang on a damaged file."""

import functools
import importlib.util
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from pinnc.geometry.mesh import Mesh
from pinnc.shapefiles.contents import Contents, Refusal, damaged
from pinnc.shapefiles.curving import curved
from pinnc.shapefiles.facets import groups, taken, turned

MAX_BYTES = 100_000_000
MAX_FACES = 10_000
SECONDS = 120
SMALLER = "export only the part in question, without small details such as threads and lettering"


def read(data: bytes) -> Contents:
    if importlib.util.find_spec("netgen") is None:
        hint = "install it with `pip install netgen-mesher`; it is pinnc's extra `cad`"
        raise Refusal("is a STEP file, and reading one needs netgen", hint)
    found = _meshed(data)
    mesh = curved(found)
    faces = groups(found["faces"])
    named: dict[str, list[np.ndarray]] = {}
    for face, rows in faces.items():
        if name := str(found["face_names"][face]):
            named.setdefault(name, []).append(rows)
    mesh = replace(mesh, boundaries={name: np.concatenate(rows) for name, rows in named.items()})
    sides, names = found["sides"][found["faces"]], found["solid_names"]
    built = functools.partial(_around, mesh, sides)
    bodies = {str(name): functools.partial(built, np.flatnonzero(names == name)) for name in names if name}
    return Contents(built(np.arange(len(names))), bodies)


def _around(mesh: Mesh, sides: np.ndarray, solids: np.ndarray) -> Mesh:
    """`sides` has the solids behind each facet and before it."""
    behind, before = np.isin(sides, solids).T
    return taken(turned(mesh, before), np.flatnonzero(behind != before))


def _meshed(data: bytes) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "part.step").write_bytes(data)
        command = [sys.executable, "-P", str(Path(__file__).with_name("mesher.py")), "part.step", "part.npz"]
        try:
            subprocess.run(
                command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS, check=True
            )
        except subprocess.TimeoutExpired:
            raise Refusal(f"could not be meshed in {SECONDS} s", SMALLER) from None
        except subprocess.CalledProcessError:
            raise damaged("its shapes cannot be read") from None
        with np.load(Path(folder, "part.npz")) as arrays:
            return dict(arrays)
