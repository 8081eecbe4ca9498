"""A solution in other programs' formats, chosen by the file's suffix."""

import importlib
import logging
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pinnc.diagnostics import error, printable
from pinnc.results.bodies import Body
from pinnc.results.export import grids, module, paraview
from pinnc.results.outputs import writing
from pinnc.results.quantity import Quantity
from pinnc.results.sections import Section, fixed_axes, home

SAMPLED = {".csv": grids.write_csv, ".npz": grids.write_npz, ".nc": grids.write_netcdf, ".vtu": paraview.write_vtu}
EXTRAS = {".nc": ("xarray", "netcdf")}

log = logging.getLogger("pinnc")


def export(
    quantities: Sequence[Quantity],
    path: str | os.PathLike[str],
    count: int | None,
    at: Mapping[str, float] | None,
    force: bool,
    inputs: Collection[bytes],
    bodies: Callable[[], tuple[Body, ...]],
) -> None:
    place, suffix, reach = os.fspath(path), Path(path).suffix.lower(), quantities[0].reach
    if other := next((one for one in quantities if one.extent != quantities[0].extent), None):
        message = f"`{quantities[0].text}` and `{other.text}` do not have the same coordinates"
        raise error(message, place, "a law has its own argument, and needs a file of its own")
    if suffix == ".py":
        if count is not None or at:
            raise error("a `.py` file is a function, and has no grid", place, "leave out `--grid` and `--at`")
        with writing([path], force, inputs) as [partial]:
            partial.write_text(module.source([quantity.guarded for quantity in quantities]), encoding="utf-8")
        if reach:
            log.warning("%s, and the functions are NaN beyond that", reach)
        return
    if suffix not in SAMPLED:
        raise error("this suffix names no format", place, f"end the name with {', '.join(SAMPLED)} or .py")
    if suffix in EXTRAS:
        _require(*EXTRAS[suffix], place)
    problem = quantities[0].problem
    fixed = fixed_axes(quantities[0], at)
    axes = tuple(axis for axis in range(problem.domain.axes) if axis not in fixed)[: 3 if suffix == ".vtu" else None]
    if not axes:
        raise error("no coordinate is left to vary", "--at", "fix fewer, or use `eval` for one point")
    domain = quantities[0].covered
    section = Section(domain, axes, home(domain, fixed), tuple(quantities[0].foci), placement=quantities[0].placement)
    if suffix == ".vtu":
        section = replace(section, bodies=bodies())
        if len(section.bodies) > 1:
            names = (f"{number} is {body.name or 'the rest'}" for number, body in enumerate(section.bodies, 1))
            log.warning("in the array `body`, %s", printable(", ".join(names)))
    count = grids.points_along(count, len(axes))
    with writing([path], force, inputs) as [partial]:
        SAMPLED[suffix](partial, quantities, section, count)
    if reach:
        log.warning("%s, and the file covers no more", reach)


def _require(library: str, extra: str, place: str) -> None:
    try:
        importlib.import_module(library)
    except ImportError:
        hint = f"install it with `pip install {library}`; it is pinnc's extra `{extra}`"
        raise error(f"this format needs {library}", place, hint) from None
