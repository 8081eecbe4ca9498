"""A solved problem: its values anywhere, its summary, and its run folder."""

import functools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import sympy
from numpy.typing import ArrayLike

from pinnc.codegen import load
from pinnc.diagnostics import error, printable
from pinnc.geometry import Points, Whole
from pinnc.model.problem import ScalarProblem
from pinnc.networks.approximation import Approximation
from pinnc.results import snapshot, summaries
from pinnc.results.bodies import Body, bodies_of
from pinnc.results.definitions import Definitions
from pinnc.results.export import export
from pinnc.results.folder import Folder
from pinnc.results.laws import of_a_law
from pinnc.results.pictures import illustrate
from pinnc.results.placement import Placement
from pinnc.results.pointsfile import tabulated
from pinnc.results.quantity import Quantity
from pinnc.results.reach import HINT, Reach, reach_of
from pinnc.results.saving import Saver
from pinnc.results.snapshot import Probes, Snapshot
from pinnc.results.statement import Statement
from pinnc.results.terms import evaluated
from pinnc.results.traceable import traceable
from pinnc.results.uncertain import StandardError, covariance, deviations_of
from pinnc.results.zeros import with_zeros
from pinnc.spec import Plan, System
from pinnc.verdict import Deviations, Progress, Verdict

if TYPE_CHECKING:
    from pinnc.results.pictures.album import Pictures

PROBES = 8
PROBE_TOLERANCE = 1e-5  # relative; machines round differently, and a tangent correction magnifies that


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """What `ScalarProblem.solve` and `open_run` return. `problem` knows the adjoints and the eliminated controls."""

    statement: Statement
    definitions: Definitions
    problem: ScalarProblem
    plan: Plan
    approximation: Approximation
    verdict: Verdict
    history: tuple[Progress, ...]
    _quantities: dict[str, Quantity] = field(default_factory=dict, init=False)
    _errors: dict[str, Quantity] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        name, verdict = self.statement.source.name, self.verdict
        misfit = "; the model does not fit the data" * (verdict.model_fits is False)
        return f"<Solution of {name}: {summaries.status(verdict)}, {summaries.estimate(verdict)}{misfit}>"

    def __reduce__(self) -> tuple[Callable[..., "Solution"], tuple[Any, ...]]:
        """Only what a run folder holds is pickled. The copy lowers and compiles for itself."""
        given = self.statement, self.definitions, self.plan, self.approximation, self.verdict, self.history
        return _unpickled, (type(self), *given)

    @property
    def text(self) -> str:
        """The verdict and the numbers, as `pinnc solve` prints them."""
        lines = (*summaries.described(self.verdict, self.reach), *summaries.ranged(self.problem))
        return "".join(f"{printable(line)}\n" for line in lines)

    @property
    def summary(self) -> dict[str, Any]:
        """The content of the run's `summary.json`."""
        return snapshot.summary(self.verdict, self.reach)

    @functools.cached_property
    def reach(self) -> Reach | None:
        """How far the solve got, if it covers only a part of the time."""
        return reach_of(self.problem, self.approximation)

    @functools.cached_property
    def placement(self) -> Placement | None:
        """Where the domain lies, if its size varies."""
        return Placement.of(self.problem, self.approximation)

    @functools.cached_property
    def bodies(self) -> tuple[Body, ...]:
        """The parts into which the shapes of fields and materials divide the domain, unless its size varies."""
        return () if self.placement else bodies_of(self.problem.domain, self.statement.parts.shapes)

    @property
    def json(self) -> str:
        """The text of the run's `summary.json`."""
        return snapshot.as_json(self.summary)

    @property
    def functions(self) -> tuple[str, ...]:
        """The declared names of the fields, then of the controls, of the adjoints and of the ranged reports."""
        everything = (*self.problem.functions, *(control for control, _ in self.problem.eliminated))
        ordered = sorted(everything, key=lambda one: ["field", "control", "adjoint", "report"].index(one.role))
        return tuple(dict.fromkeys(one.group for one in ordered))

    @property
    def experiments(self) -> tuple[str, ...]:
        """The label of each, if the problem has an `experiment`."""
        return ()

    def experiment(self, label: str | float) -> "Solution":
        """That of one experiment alone."""
        raise error("this solution has no experiments", "eval", 'state them with `experiment run from "data.csv"`')

    def mode(self, number: int) -> "Solution":
        """That of one mode alone, counted from 1."""
        raise error("this solution has no modes to choose from", "eval", "state them with `eigenvalue lambda[5]`")

    @functools.cached_property
    def system(self) -> System:
        """The outputs, the observations and the exact solutions. It has no equations, since opening derives none."""
        nothing: dict[str, Any] = {"equations": (), "objectives": (), "curvature": (), "reports": {}, "guesses": {}}
        return load(replace(self.problem, cost=None, **nothing))

    def quantity(self, expression: str) -> Quantity:
        """An expression in the language of the source, compiled once."""
        if not isinstance(expression, str):
            raise error("an expression must be text", "eval", f'write it in quotes, as in "{self.functions[0]}"')
        if expression not in self._quantities:
            exact = self.problem.spectrum  # an eigenvalue that cannot be told from zero is 0 already
            components = self.statement.expression(
                self.problem, expression if exact else with_zeros(expression, self.verdict)
            )
            foci = self.plan.stages[-1].foci
            quantity = Quantity(expression, components, self.problem, self.approximation, foci, self.placement)
            quantity = of_a_law(quantity) or quantity
            if quantity.known == sympy.false:
                raise error(f"`{expression}` reads a time that is out of reach: {self.reach}", "eval", HINT)
            self._quantities[expression] = quantity
        return self._quantities[expression]

    def eval(self, expression: str, /, **coordinates: ArrayLike) -> np.ndarray:
        """The expression at the coordinates, which broadcast together. A vector's components come last.

        The array is complex if the expression is.
        """
        return self._at(self.quantity(expression), coordinates)

    def error(self, expression: str, /, **coordinates: ArrayLike) -> np.ndarray:
        """In a fit, the standard error of what `eval` gives: the effect of the noise, and not the numerical error."""
        return self._at(self.standard_error(expression), coordinates)

    def standard_error(self, expression: str) -> Quantity:
        """That of a `quantity`, compiled once."""
        quantity = self.quantity(expression)
        if expression not in self._errors:
            if (
                self.verdict.zero_within and quantity.problem is self.problem
            ):  # a number that cannot be told from zero has an error all the same
                quantity = replace(quantity, components=self.statement.expression(self.problem, expression))
            self._errors[expression] = StandardError.of(quantity, self._deviations)
        return self._errors[expression]

    @property
    def covariance(self) -> np.ndarray:
        """In a fit, that of the unknowns, in the order of `summary["unknowns"]`."""
        return covariance(self.verdict, self._deviations)

    @property
    def _deviations(self) -> Deviations:
        return deviations_of(self.verdict, bool(self.problem.observations))

    def _at(self, quantity: Quantity, coordinates: Mapping[str, ArrayLike]) -> np.ndarray:
        columns = quantity.by_axis({name: real_array(name, value) for name, value in coordinates.items()})
        shape = common_shape(coordinates, columns.values())
        flat = {axis: np.broadcast_to(column, shape).ravel() for axis, column in columns.items()}
        return quantity.values(flat, math.prod(shape)).reshape(shape + quantity.components.shape)[()]

    def function(self, expression: str) -> Callable[..., jax.Array]:
        """The expression as a JAX function of the coordinates that it depends on, in order or by name.

        It works under `jit`, `vmap` and `grad`, and does not check that points are in the domain.
        """
        real, *imaginary = (traceable(part.guarded) for part in self.quantity(expression).parts)
        return (
            (lambda *ordered, **named: jax.lax.complex(*(f(*ordered, **named) for f in (real, *imaginary))))
            if imaginary
            else real
        )

    def tabulate(
        self, points: str | os.PathLike[str], expressions: Sequence[str] = (), errors: bool = False
    ) -> Iterator[str]:
        """The CSV text of `pinnc eval`, in blocks. By default it has every function, each empty outside its region.

        With `errors`, each expression is followed by its standard error.
        """
        kinds = (self.quantity, self.standard_error)[: 1 + errors]
        quantities = [part for text in expressions or self.functions for kind in kinds for part in kind(text).parts]
        return tabulated(os.fspath(points), quantities, bool(expressions), alone=self.statement.chosen)

    def plot(
        self,
        *expressions: str,
        kind: str | Sequence[str] = (),
        at: Mapping[str, float] | None = None,
        along: str | Sequence[str] = (),
        cut: Mapping[str, float] | None = None,
        view: Sequence[float] | None = None,
    ) -> "Pictures":
        """Matplotlib figures by name, of the expressions or of every function. A notebook shows them.

        By default there is every `kind` that applies, but no animation. `at` fixes coordinates, and `along` names the
        one or two that span a picture. For a solid, `cut` places the corner that is taken out of it, and `view` has the
        azimuth and the elevation from which it is seen, in degrees.
        """
        from pinnc.results.pictures.gallery import plot

        return plot(self, expressions, kind, at, along, cut, view)

    def illustrate(self, folder: Folder) -> None:
        """Leaves the first pictures in its run folder."""
        illustrate(folder, self)

    def export(
        self,
        path: str | os.PathLike[str],
        *expressions: str,
        grid: int | None = None,
        at: Mapping[str, float] | None = None,
        force: bool = False,
    ) -> None:
        """Writes a `.csv`, `.npz`, `.nc`, `.vtu` or `.py` file with the expressions, or with every function.

        `grid` is the number of points along each axis, and `at` fixes coordinates. Only `force` replaces a file that
        pinnc did not write.
        """
        quantities = [
            part for text in dict.fromkeys(expressions or self.functions) for part in self.quantity(text).parts
        ]
        export(
            quantities,
            path,
            grid,
            at,
            force,
            list(self.statement.data.values()),
            lambda: self.bodies if quantities[0].problem is self.problem else (),
        )

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes a run folder, as a solve does. A folder that holds files and is not a run is refused."""
        with Folder(path, force).claimed() as folder:
            Saver(folder, self.statement).result(self.snapshot())

    def snapshot(self, probed: bool = True) -> Snapshot:
        return Snapshot(
            self.statement,
            self.definitions,
            self.plan,
            self.approximation,
            self.verdict,
            self.history,
            self._probes() if probed else None,
            self.reach,
        )

    def _probes(self) -> Probes:
        domain = self.reach.narrowed(self.problem.domain) if self.reach else self.problem.domain
        points = domain.sample(Whole(), PROBES, np.random.default_rng(0)).at
        return Probes(tuple(map(tuple, points.tolist())), self._probed(points))

    def _probed(self, at: np.ndarray) -> dict[str, tuple[float, ...]]:
        """Each output's formula at the points, whatever its region, and with a normal that has every component."""
        points = Points(at, np.ones((len(at), self.problem.domain.space)), np.ones(len(at)))
        approximation = self.approximation.ordered(self.system.numbers)
        values = evaluated([output.term for output in self.system.outputs.values()], points, approximation)
        return dict(zip(self.system.outputs, map(tuple, values.T.tolist()), strict=True))

    def _lacks_weights(self) -> bool:
        return bool({function.name for function in self.problem.functions} - self.approximation.functions.keys())

    def _differences(self, probes: Probes) -> list[str]:
        found = self._probed(np.array(probes.points))
        return [
            name
            for name, values in found.items()
            if not np.allclose(
                values, probes.values[name], 0, PROBE_TOLERANCE * max(abs(np.nan_to_num(values))), equal_nan=True
            )
        ]


def _unpickled(kind: type[Solution], statement: Statement, definitions: Definitions, *others: Any) -> Solution:
    return kind(statement, definitions, definitions.added_to(statement.lowered(), statement), *others)


def common_shape(given: Mapping[str, ArrayLike], arrays: Iterable[np.ndarray]) -> tuple[int, ...]:
    """That to which the arrays broadcast. They were made of the `given` coordinates."""
    try:
        return np.broadcast_shapes(*(array.shape for array in arrays))
    except ValueError:
        shapes = ", ".join(f"`{name}` has {np.shape(value)}" for name, value in given.items())
        raise error(f"the shapes do not broadcast: {shapes}", "eval", "for a grid, use `x[:, None]`") from None


def real_array(name: str, value: ArrayLike) -> np.ndarray:
    try:
        return np.asarray(value).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise error(f"`{name}` is not an array of real numbers", "eval", "give a number or an array") from None
