"""A compiler for physics-informed neural networks: state the mathematics, get a solution and an error estimate.

    problem = pinnc.load("burgers.pinn", set={"nu": 1e-3})
    solution = problem.solve(tol=1e-5)
    solution.eval("u_x", x=xs, t=0.5)

Bad input of any kind raises `PinncError`.
"""

import importlib
from typing import TYPE_CHECKING

# Names are imported on first use: SymPy and JAX take seconds, and `pinnc --help` needs neither.
_HOMES = {
    "Derivation": "pinnc.api",
    "Interrupted": "pinnc.results.interruptions",
    "LostProcess": "pinnc.runtime.processes",
    "PinncError": "pinnc.diagnostics",
    "Problem": "pinnc.api",
    "Solution": "pinnc.results.solution",
    "TimedOut": "pinnc.runtime.timekeeper",
    "Timekeeper": "pinnc.runtime.timekeeper",
    "example_data": "pinnc.sources",
    "examples": "pinnc.sources",
    "format_file": "pinnc.sources",
    "join": "pinnc.runtime.launchers",
    "load": "pinnc.api",
    "open_run": "pinnc.results.opening",
    "parse": "pinnc.api",
}
__all__ = [
    "Derivation",
    "Interrupted",
    "LostProcess",
    "PinncError",
    "Problem",
    "Solution",
    "TimedOut",
    "Timekeeper",
    "example_data",
    "examples",
    "format_file",
    "join",
    "load",
    "open_run",
    "parse",
]

if TYPE_CHECKING:
    from pinnc.api import Derivation, Problem, load, parse
    from pinnc.diagnostics import PinncError
    from pinnc.results.interruptions import Interrupted
    from pinnc.results.opening import open_run
    from pinnc.results.solution import Solution
    from pinnc.runtime.launchers import join
    from pinnc.runtime.processes import LostProcess
    from pinnc.runtime.timekeeper import TimedOut, Timekeeper
    from pinnc.sources import example_data, examples, format_file
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'pinnc' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
