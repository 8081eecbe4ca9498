"""Chains the stages: text, tree, problem, derived system, plan and generated module, solution."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeAlias

from pinnc import codegen, model, syntax
from pinnc.derive import Verification, derive, printing, verify
from pinnc.derive.feasibility import require_feasible
from pinnc.diagnostics import PinncError, Source, error
from pinnc.experiments import Lowered, Planned
from pinnc.inputfile import InputFiles
from pinnc.model.problem import GeometryContents, ScalarProblem
from pinnc.plan import make_plan, suits_pieces
from pinnc.results.definitions import Definitions
from pinnc.results.folder import Folder
from pinnc.results.statement import Statement, packed_tables
from pinnc.runtime.timekeeper import TimedOut, Timekeeper
from pinnc.runtime.worker import relayed
from pinnc.spec import Plan, Settings, System
from pinnc.syntax.source import normalized
from pinnc.verdict import Progress, Verdict

if TYPE_CHECKING:
    from pinnc.networks.approximation import Approximation
    from pinnc.results.pictures.album import Pictures
    from pinnc.results.solution import Solution

FilePath: TypeAlias = str | os.PathLike[str]
Assignments: TypeAlias = Mapping[str, str | float] | None  # each as the language writes it, or as a number
Tables: TypeAlias = Mapping[str, Any] | None  # by the name of a file: a DataFrame, or a mapping of arrays


def load(path: FilePath, *, set: Assignments = None, data: Tables = None) -> Problem:
    """The problem in a `.pinn` file. `set` overrides its params, and `data` has tables in place of its data files."""
    return _read(perf_counter(), syntax.read_source(os.fspath(path)), Path(path).parent, set, data)


def parse(text: str, *, set: Assignments = None, data: Tables = None, folder: FilePath = ".") -> Problem:
    """The problem that a text states. Its data files are looked for in `data`, and then in `folder`."""
    return _read(perf_counter(), normalized(Source("<text>", text)), Path(folder), set, data)


def _read(started: float, source: Source, folder: Path, values: Assignments, data: Tables) -> Problem:
    overrides = {name: str(value) for name, value in (values or {}).items()}
    given = {} if data is None else packed_tables(data, syntax.parse(source))
    statement, lowered = Statement.read(source, overrides, InputFiles(folder, given))
    model.read_settings(statement.program, [], lowered)
    series = Lowered.of(statement, lowered) if statement.has_experiments else None
    return Problem(statement, folder.absolute(), lowered, perf_counter() - started, series, frozenset(given))


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """What `load` and `parse` return. Each method's `solver` overrides settings of the `solver` block."""

    statement: Statement
    folder: Path
    lowered: ScalarProblem
    reading_seconds: float
    series: Lowered | None = None  # every experiment, of which `lowered` is the first
    given: frozenset[str] = frozenset()  # the names of the tables from Python

    def __repr__(self) -> str:
        return f"<Problem {self.statement.source.name}>"

    @property
    def geometries(self) -> tuple[GeometryContents, ...]:
        """For each geometry file: its `file`, the corners `lower` and `upper`, its `bodies` and its `boundaries`."""
        return self.lowered.geometries

    def settings(self, *, solver: Assignments = None, **shortcuts: float | None) -> Settings:
        """The solver settings, with defaults. A shortcut such as `tol=1e-5` comes before `solver`."""
        return model.read_settings(self.statement.program, _lines(solver, **shortcuts), self.lowered)

    def derive(self, *, solver: Assignments = None) -> Derivation:
        """The system of equations that is trained."""
        return Derivation(self.lowered, self._derived(_lines(solver))[0], self.folder, self.given)

    def emit(self, *, solver: Assignments = None) -> str:
        """The source of the generated JAX module."""
        if self.series:
            return self.series.emit([system for system, _ in self._each_derived(self.series, _lines(solver))])
        return codegen.generate(self.derive(solver=solver).system)

    def check(self, *, solver: Assignments = None) -> None:
        """Raises a `PinncError` for any fault that can be found without training."""
        system, settings = self._derived(_lines(solver))
        require_feasible(self.lowered, settings.tol)
        codegen.generate(system)
        make_plan(system, settings)
        self._planned(_lines(solver))

    def plot(self) -> Pictures:
        """A Matplotlib figure of the shape, with its bodies, its named parts and the regions of its conditions."""
        from pinnc.results.pictures.overview import overview  # slow to import

        return overview(self.lowered, self.statement.parts, f"{Path(self.statement.source.name).stem} shape")

    def solve(
        self,
        *,
        tol: float | None = None,
        time: float | None = None,
        seed: int | None = None,
        solver: Assignments = None,
        start: Solution | FilePath | None = None,
        out: FilePath | None = None,
        resume: bool = False,
        force: bool = False,
        progress: Callable[[Progress], None] | None = None,
        keeper: Timekeeper | None = None,
    ) -> Solution:
        """The best solution that was found; its `summary` says whether it converged.

        `start` is an earlier solution, or its run folder. With `out`, checkpoints and the result go to that run folder,
        and `resume` continues from what is there. Only `force` replaces a file there that the user has changed.
        Ctrl-C raises `Interrupted`, which holds the best solution so far. `TimedOut` means that the time ran out before
        there was a plan. `keeper` is one that has timed the reading.
        """
        if resume and (out is None or start is not None):
            raise error("this continues the run in `--out`", "--resume", "name that folder, and no other start")
        keeper = keeper or Timekeeper(spent=self.reading_seconds)
        keeper.limit = self.settings(solver=solver, tol=tol, time=time, seed=seed).time
        lines = _lines(solver, tol=tol, time=time, seed=seed)

        def planned(pieces: bool | None = None) -> tuple[ScalarProblem, Plan, Definitions]:
            system, settings = self._derived(lines, pieces)
            require_feasible(self.lowered, settings.tol)
            return system, make_plan(system, settings), Definitions.of(system, printing.spell)

        (system, plan, definitions), series = keeper.run(lambda: (planned(), self._planned(lines)))

        # The numerical half takes seconds to import: bad input is refused sooner, and the clock does not run.
        from pinnc.networks.hardware import hardware
        from pinnc.results import recording
        from pinnc.runtime import processes
        from pinnc.train import blank_solution, train
        from pinnc.train.experiments.strategy import train_experiments
        from pinnc.train.modes.verdicts import train_modes

        asked = self.statement.source.text, system.parameters, self.statement.data, plan.settings, hardware().room
        keeper.run(lambda: processes.everywhere(True, asked))
        with ExitStack() as stack:
            with processes.together():
                source = None if start is None else keeper.run(lambda: recording.opened(start))
                if source and source.definitions.pieces and not definitions.pieces:  # pieces can only start pieces
                    system, plan, definitions = keeper.run(lambda: planned(pieces=True))
                guess = keeper.run(lambda: recording.starting_point(source, system)) if source else None
                run, earlier = None if out is None else Folder(out, force), None
                folder = stack.enter_context(run.claimed(existing=resume)) if run and processes.is_first() else None
                if run and resume:
                    earlier = keeper.run(lambda: recording.resumed(run, self.statement, system, plan.settings))
            if earlier and bool(earlier.definitions.pieces) != bool(definitions.pieces):  # a run keeps its functions
                system, plan, definitions = keeper.run(lambda: planned(pieces=bool(earlier.definitions.pieces)))
            for note in series.notes if series else plan.notes:
                logging.getLogger("pinnc").info("%s", note)
            record = recording.Recording(self.statement, definitions, system, plan, folder, earlier, progress, keeper)
            report, keep = relayed(record.report), relayed(record.keep)

            def interrupted() -> bool:
                return not processes.everywhere(not keeper.signalled, "interrupted")

            @processes.in_step()
            def trained() -> tuple[Approximation, Verdict]:
                started = perf_counter() - keeper.seconds
                if series:
                    jobs = series.jobs(earlier or source, bool(earlier))
                    return train_experiments(jobs, series.lowered.sheet, started, report, keep, interrupted)
                if system.spectrum:
                    first = recording.starting_point(earlier, system) if earlier else guess
                    return train_modes(codegen.load(system), plan, first, started, report, keep, interrupted)
                return train(
                    codegen.load(system),
                    plan,
                    started=started,
                    start=earlier.approximation if earlier else guess,
                    resumed=earlier.approximation if earlier else None,
                    report=report,
                    checkpoint=keep,
                    interrupted=interrupted,
                    by_default=lambda tol: self._by_default(Settings(tol=tol, seed=plan.settings.seed), system),
                )

            with keeper.catching_signals():
                try:
                    found, stopped = keeper.run(lambda: (trained(), interrupted()))
                except (TimedOut, processes.LostProcess) as fault:
                    if not (isinstance(fault, TimedOut) or keeper.is_over):  # else the other has only given up sooner
                        raise
                    members = (
                        len(system.spectrum.entries) * self.statement.has_modes if system.spectrum else bool(series)
                    )
                    found = record.cut_short(lambda: blank_solution(plan, members))
                    stopped = keeper.signalled
                return record.finish(*found, stopped)

    def _each_derived(self, series: Lowered, lines: list[str]) -> list[tuple[ScalarProblem, Settings]]:
        def derived(index: int) -> tuple[ScalarProblem, Settings]:
            system, settings = replace(self, lowered=series.problems[index])._derived(lines)
            require_feasible(series.problems[index], settings.tol)
            return system, settings

        return series.each(derived)

    def _planned(self, lines: list[str]) -> Planned | None:
        return Planned.of(self.series, self._each_derived(self.series, lines)) if self.series else None

    def _by_default(self, settings: Settings, like: ScalarProblem) -> tuple[System, Plan] | None:
        try:
            system = derive(self.lowered, settings.formulation, like.prefers_pieces)
            return codegen.load(system), make_plan(system, settings)
        except PinncError:  # penalties take some costs that have no optimality system
            return None

    def _derived(self, lines: list[str], pieces: bool | None = None) -> tuple[ScalarProblem, Settings]:
        """Where functions may be split into `pieces` or not, the plan decides."""
        program = self.statement.program
        formulation = model.read_settings(program, lines, self.lowered).formulation
        system = derive(self.lowered, formulation, pieces is not False)
        settings = model.resolve_settings(program, lines, system)
        if pieces is None and system.materials and not suits_pieces(system, settings):
            return self._derived(lines, pieces=False)
        return system, settings


@dataclass(frozen=True, eq=False, repr=False)
class Derivation:
    """A problem's derived system. It prints as text, and a notebook typesets it."""

    stated: ScalarProblem
    system: ScalarProblem
    folder: Path
    given: frozenset[str] = frozenset()

    @property
    def text(self) -> str:
        return printing.as_text(self.system)

    @property
    def latex(self) -> str:
        return printing.as_latex(self.system)

    @property
    def pinn(self) -> str:
        """The source of a forward problem with the same solution. It needs the same tables as `data`."""
        return printing.as_pinn(self.system, self.folder, self.given)

    def verify(self) -> Verification:
        """Tests the derivation numerically. The result has `passed`, and prints what was tested."""
        return verify(self.stated, self.system)

    def __repr__(self) -> str:
        return self.text

    def _repr_latex_(self) -> str:
        return self.latex


def _lines(solver: Assignments, **shortcuts: float | None) -> list[str]:
    given = {**(solver or {}), **{key: value for key, value in shortcuts.items() if value is not None}}
    return [f"{key}={value}" for key, value in given.items()]
