"""What pictures need of a `Solution`, whose `plot` is built on them."""

from typing import Protocol

from pinnc.model.problem import ScalarProblem
from pinnc.networks.approximation import Approximation
from pinnc.results.bodies import Body
from pinnc.results.quantity import Quantity
from pinnc.results.reach import Reach
from pinnc.results.statement import Statement
from pinnc.spec import Plan
from pinnc.verdict import Progress, Verdict


class Solved(Protocol):
    @property
    def problem(self) -> ScalarProblem: ...

    @property
    def statement(self) -> Statement: ...

    @property
    def bodies(self) -> tuple[Body, ...]: ...

    @property
    def plan(self) -> Plan: ...

    @property
    def approximation(self) -> Approximation: ...

    @property
    def verdict(self) -> Verdict: ...

    @property
    def history(self) -> tuple[Progress, ...]: ...

    @property
    def functions(self) -> tuple[str, ...]: ...

    @property
    def reach(self) -> Reach | None: ...

    def quantity(self, expression: str) -> Quantity: ...
