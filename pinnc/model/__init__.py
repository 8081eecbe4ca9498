"""Names, shapes and checks: lowers a tree to scalar SymPy equations."""

from pinnc.model.lowering import lower
from pinnc.model.problem import ScalarProblem
from pinnc.model.queries import lower_expression
from pinnc.model.settings import read_settings, resolve_settings

__all__ = ["ScalarProblem", "lower", "lower_expression", "read_settings", "resolve_settings"]
