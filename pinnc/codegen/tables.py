"""The text of tables and other arrays in a generated module."""

import base64
import textwrap

import numpy as np

from pinnc.model.opaque import Grid
from pinnc.model.scattered import Scatter

WIDTH = 120
MOST_SPELLED = 5000  # numbers of one array; Python compiles a list of a million in many seconds and a gigabyte


def table_text(name: str, grid: Grid) -> str:
    remark = f"# column {grid.column!r} of {grid.path!r}"
    if isinstance(grid, Scatter):
        arrays = (*grid.mesh, grid.everywhere)
        return "\n".join([f"{name} = triangulated(  {remark}", *(f"{array_text(one)}," for one in arrays), ")"])
    knots = (f"{array_text(one, 8)}," for one in grid.knots)
    values = f'    "values": {array_text(grid.values).lstrip()},'
    return "\n".join([f"{name} = {{  {remark}", '    "knots": [', *knots, "    ],", values, "}"])


def array_text(values: np.ndarray, indent: int = 4) -> str:
    margin = " " * indent
    if values.size > MOST_SPELLED:
        kind = "<f8" if values.dtype.kind == "f" else "<i4"
        return (
            f'{margin}decoded("{kind}", {values.shape}, "{base64.b64encode(values.astype(kind).tobytes()).decode()}")'
        )
    text = f"np.array({values.tolist()})"
    return textwrap.fill(text, WIDTH, initial_indent=margin, subsequent_indent=margin + " " * 4, break_on_hyphens=False)
