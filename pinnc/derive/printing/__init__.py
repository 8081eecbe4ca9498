"""A derived problem as text, as LaTeX, and as the source of a forward problem; always in the user's coordinates."""

from collections.abc import Collection
from pathlib import Path

import sympy

from pinnc.derive.printing import forward, latex, outline
from pinnc.derive.printing.restored import restored
from pinnc.derive.printing.spelling import Speller
from pinnc.model.problem import ScalarProblem
from pinnc.syntax import unparse

__all__ = ["as_latex", "as_pinn", "as_text", "spell"]


def as_text(problem: ScalarProblem) -> str:
    return outline.as_text(restored(problem))


def as_latex(problem: ScalarProblem) -> str:
    return latex.as_latex(restored(problem))


def as_pinn(problem: ScalarProblem, folder: Path | None = None, given: Collection[str] = ()) -> str:
    return forward.as_pinn(restored(problem), folder, given)


def spell(expression: sympy.Expr, problem: ScalarProblem) -> str:
    """One expression in the language. Among the problem's names it lowers to an equal expression."""
    speller = Speller(problem, strict=True)
    return unparse(speller.expression(speller.in_users_terms(expression)))
