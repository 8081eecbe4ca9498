"""The materials of a problem: the parts of its domain within which no coefficient jumps."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sympy

from pinnc.geometry import Interface, Region, Shape, Where, Whole
from pinnc.geometry.transforms import within


@dataclass(frozen=True, eq=False)
class Material:
    """`truths` has the value there of each condition that marks materials out, and `point` lies inside it."""

    number: int
    shape: Shape
    truths: Mapping[sympy.Basic, bool]
    point: tuple[float, ...]

    @property
    def region(self) -> Region:
        return Where(Whole(), within(self.shape))

    def named(self, name: str) -> str:
        """For the piece of a function or of an equation. As an index, it leaves the name its stem."""
        return f"{name}[material {self.number}]"


@dataclass(frozen=True, eq=False)
class Contact:
    """The border of two materials, whose normal points `ahead`. `region` is the shortest way to say where it is.

    It lies where the `condition` changes.
    """

    behind: Material
    ahead: Material
    region: Region
    condition: sympy.Basic

    @staticmethod
    def between(behind: Material, ahead: Material) -> Region:
        return Where(Interface(behind.shape), within(ahead.shape))


@dataclass(frozen=True, eq=False)
class Materials:
    """`shapes` has the shape of each condition. `homes` has the materials of each function that is to be split."""

    all: Sequence[Material]
    contacts: Sequence[Contact]
    shapes: Mapping[sympy.Basic, Shape]
    homes: Mapping[str, Sequence[Material]]

    @functools.cached_property
    def by_region(self) -> dict[Region | None, Contact]:
        return {contact.region: contact for contact in self.contacts}
