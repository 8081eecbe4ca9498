"""A derived problem as text, as LaTeX, and as the source of a forward problem."""

import sympy

from pinnc.derive.printing.forward import as_pinn
from pinnc.derive.printing.latex import as_latex
from pinnc.derive.printing.outline import as_text
from pinnc.derive.printing.spelling import Speller
from pinnc.model.problem import ScalarProblem
from pinnc.syntax import unparse

__all__ = ["as_latex", "as_pinn", "as_text", "spell"]


def spell(expression: sympy.Expr, problem: ScalarProblem) -> str:
    """One expression in the language. Among the problem's names it lowers to an equal expression."""
    return unparse(Speller(problem, strict=True).expression(expression))
