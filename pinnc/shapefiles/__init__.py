"""Reads the shapes in STEP, STL and Gmsh files, each as the `Mesh` of its boundary."""

import functools
import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pinnc.diagnostics import SourceSpan, error
from pinnc.geometry.mesh import Mesh
from pinnc.inputfile import InputFile
from pinnc.shapefiles import gmsh, step, stl
from pinnc.shapefiles.contents import Contents, Refusal
from pinnc.shapefiles.facets import compact

FORMATS = {".step": step, ".stp": step, ".stl": stl, ".msh": gmsh}
REMEMBERED = 16  # files


@dataclass(frozen=True)
class GeometryFile:
    """`whole` is the outer boundary of all bodies together."""

    whole: Mesh
    bodies: Mapping[str, Mesh]


_read: dict[tuple[bytes, str], tuple[Mesh, Mapping[str, Callable[[], Mesh]]]] = {}


def read_geometry(file: InputFile, name: str, span: SourceSpan) -> GeometryFile:
    """`name` is the path as the user wrote it, whose suffix tells the format. Faults are reported at `span`."""
    reader = FORMATS.get(Path(name).suffix.lower())
    if reader is None:
        hint = "a geometry file is STEP (`.step`, `.stp`), STL (`.stl`) or Gmsh (`.msh`)"
        raise error(f"`{name}` is in no known format of geometry", span, hint)
    data = file.content(reader.MAX_BYTES, span)
    try:
        if data is None:
            raise Refusal(f"is larger than the limit of {reader.MAX_BYTES // 10**6:,} MB", reader.SMALLER)
        if not data:
            raise Refusal("is empty", "export it again")
        key = hashlib.sha256(data).digest(), name
        _read[key] = _read.pop(key) if key in _read else _named(reader.read(data), name)
    except Refusal as fault:
        raise error(f"`{name}` {fault.message}", span, fault.hint) from None
    if len(_read) > REMEMBERED:
        del _read[next(iter(_read))]
    return GeometryFile(_read[key][0], _Bodies(_read[key][1], name, span))


def _named(contents: Contents, name: str) -> tuple[Mesh, Mapping[str, Callable[[], Mesh]]]:
    def built(body: str) -> Mesh:
        return replace(compact(contents.bodies[body]()), text=f'geometry("{name}", "{body}")')

    whole = replace(compact(contents.whole), text=f'geometry("{name}")')
    return whole, {body: functools.cache(functools.partial(built, body)) for body in contents.bodies}


class _Bodies(Mapping[str, Mesh]):
    """Each is built when it is first asked for."""

    def __init__(self, builders: Mapping[str, Callable[[], Mesh]], name: str, span: SourceSpan) -> None:
        self._builders, self._name, self._span = builders, name, span

    def __getitem__(self, body: str) -> Mesh:
        try:
            return self._builders[body]()
        except Refusal as fault:
            raise error(f"the body `{body}` of `{self._name}` {fault.message}", self._span, fault.hint) from None

    def __contains__(self, body: object) -> bool:
        return body in self._builders

    def __iter__(self) -> Iterator[str]:
        return iter(self._builders)

    def __len__(self) -> int:
        return len(self._builders)
