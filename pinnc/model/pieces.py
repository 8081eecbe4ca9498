"""A function as one piece for each material, and defined by those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import sympy

from pinnc.geometry import Shape, Where, Whole
from pinnc.geometry.transforms import within
from pinnc.model.materials import Materials
from pinnc.model.nodes import Inside
from pinnc.model.problem import Function, ScalarProblem


@dataclass(frozen=True)
class Piece:
    name: str
    shape: Shape


def pieces_of(materials: Materials) -> dict[str, tuple[Piece, ...]]:
    return {name: tuple(Piece(one.named(name), one.shape) for one in home) for name, home in materials.homes.items()}


def applied(piece: Piece, whole: sympy.Expr, prefix: str = "") -> sympy.Expr:
    return sympy.Function(prefix + piece.name, real=True)(*whole.args)


def joined(problem: ScalarProblem, pieces: Sequence[Piece], whole: sympy.Expr, prefix: str = "") -> sympy.Expr:
    """A point of a border gets the first piece that lives there."""
    tests = [*(Inside(piece.shape, *problem.space) for piece in pieces[:-1]), sympy.true]
    return sympy.Piecewise(*((applied(piece, whole, prefix), test) for piece, test in zip(pieces, tests, strict=True)))


def in_pieces(problem: ScalarProblem, pieces: Mapping[str, Sequence[Piece]]) -> ScalarProblem:
    """The problem in which the named functions are eliminated, and their pieces get the networks."""

    def trained(whole: Function) -> list[Function]:
        return [
            replace(
                whole,
                name=piece.name,
                applied=applied(piece, whole.applied),
                region=Where(Whole(), within(piece.shape)),
                whole=whole.name,
            )
            for piece in pieces.get(whole.name, ())
        ] or [whole]

    if not pieces:
        return problem
    wholes = ((one, joined(problem, pieces[one.name], one.applied)) for one in problem.functions if one.name in pieces)
    functions = tuple(function for whole in problem.functions for function in trained(whole))
    return replace(problem, functions=functions, eliminated=(*wholes, *problem.eliminated))
