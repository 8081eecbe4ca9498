"""Solves generated problems with known answers, and exits with 1 if any is `converged` but wrong.

python benchmarks/verdicts.py
python benchmarks/verdicts.py --only families heat_flux 17 --time 30
python benchmarks/verdicts.py --show 17
"""

import argparse
import faulthandler
import functools
import itertools
import math
import multiprocessing
import os
import re
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from common import header, row
from manufactured import KINDS, Case, dealt, generate

import pinnc

MARGIN = 3  # an error may be this many times the tolerance, or the estimate
EXACT = 1e-8  # the answers are good to this, so a smaller error cannot show an estimate to be low
LIFE = 20  # solves by one process, whose compiled code piles up
PATIENCE = 180  # seconds beyond its limit, after which a solve counts as hung
ILL_POSED = re.compile(
    "no solution|can be added|not isolated|has no condition|is a solution too|do not determine|cannot separate"
    "|more than any one solution|may branch off|saddle of the cost|blows up"
)


@dataclass(frozen=True)
class Outcome:
    index: int
    tol: float
    status: str
    estimate: float = math.nan
    error: float = math.nan
    worst: str = ""  # the quantity with that error
    seconds: float = math.nan
    message: str = ""
    hint: str = ""
    bounded: bool = False  # some number was given as zero within a bound

    @property
    def flags(self) -> list[str]:
        converged, shocked = self.status == "converged", dealt(self.index)[1].__name__ == "shock"
        raised = {
            "WRONG": converged and self.error > MARGIN * self.tol,
            # An estimate is relative to what was found, so it need not follow an error beyond 1.
            "LOW": not converged and min(self.error, 1) > max(MARGIN * self.estimate, EXACT),
            "ILL-POSED": ILL_POSED.search(self.message) or ("a shock forms" in self.message and not shocked),
            "OFFERS-TOL": "--tol" in self.hint,
            "EXCEPTION": self.status == "exception",
        }
        return [flag for flag, holds in raised.items() if holds]

    def __str__(self) -> str:
        kind, recipe = dealt(self.index)
        return (
            f"{self.index:3} {kind + '/' + recipe.__name__:25} tol {self.tol:.0e} {self.status:13} "
            f"estimate {self.estimate:7.1e} error {self.error:7.1e} {self.worst:7} {self.seconds:5.1f} s "
            + " ".join([*self.flags, *["bound"] * self.bounded, "" if self.status == "converged" else self.message])
        ).rstrip()


def parsed(case: Case, folder: Path) -> pinnc.Problem:
    for name, content in case.files.items():
        (folder / name).write_text(content)
    return pinnc.parse(case.text, folder=folder)


def errors(case: Case, solution) -> dict[str, float]:
    summary, bounds = solution.summary, solution.verdict.zero_within
    if summary["reached"] is not None:  # it has no values for a part of the time
        return {"the rest": math.inf}
    values = {**summary["reports"], **summary["unknowns"], "cost": summary["cost"]}
    found = {name: case.field_error(name, functools.partial(solution.eval, name)) for name in case.fields}
    return found | {name: case.number_error(name, values.get(name), bounds.get(name)) for name in case.numbers}


def solve(seed: int, index: int, limit: float) -> Outcome:
    case, started = generate(seed, index), time.perf_counter()
    faulthandler.dump_traceback_later(limit + PATIENCE, exit=True)
    try:
        with tempfile.TemporaryDirectory() as folder:
            solution = parsed(case, Path(folder)).solve(tol=case.tol, time=limit)
        summary, found = solution.summary, errors(case, solution)
    except Exception as fault:
        traceback.print_exc()
        return Outcome(index, case.tol, "exception", seconds=time.perf_counter() - started, message=repr(fault))
    finally:
        faulthandler.cancel_dump_traceback_later()
    worst, estimate = max(found, key=found.__getitem__), summary["error_estimate"]
    return Outcome(
        *(index, case.tol, summary["status"], math.inf if estimate is None else estimate, found[worst], worst),
        *(summary["seconds"], summary["message"] or "", summary["hint"] or "", bool(solution.verdict.zero_within)),
    )


def work(core: int, waiting, seed: int, limit: float) -> list[Outcome]:
    """Takes problems from the shared iterator, and solves them in a process on one core."""
    outcomes, context = [], multiprocessing.get_context("spawn")
    os.sched_setaffinity(0, {core})  # of this thread, whose children inherit it
    for first in waiting:
        with ProcessPoolExecutor(1, context) as process:
            for index in itertools.chain([first], itertools.islice(waiting, LIFE - 1)):
                try:
                    outcomes.append(process.submit(solve, seed, index, limit).result())
                except BrokenExecutor:
                    outcomes.append(Outcome(index, math.nan, "exception", message="the process died or hung"))
                print(f"{outcomes[-1]}\n", end="", flush=True)
                if outcomes[-1].status == "exception":
                    break
    return outcomes


def summarize(outcomes: list[Outcome]) -> None:
    header("Kind", "Problems", "Converged", "Of those, with a bound", "Wrong", "Worst error/tol")
    for kind in (*KINDS, "all"):
        chosen = [one for one in outcomes if kind in (dealt(one.index)[0], "all")]
        converged = [one for one in chosen if one.status == "converged"]
        wrong, bounded = sum("WRONG" in one.flags for one in chosen), sum(one.bounded for one in converged)
        worst = max((one.error / one.tol for one in converged), default=math.nan)
        row(kind, len(chosen), len(converged), bounded, wrong, f"{worst:.2g}")
    print()
    for flag, count in Counter(flag for one in outcomes for flag in one.flags).items():
        print(f"{flag} ({count}):", *sorted(one.index for one in outcomes if flag in one.flags))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=320)
    parser.add_argument("--jobs", type=int, default=2, help="processes, each on one core")
    parser.add_argument("--time", type=float, default=10, help="seconds for each solve")
    parser.add_argument("--only", nargs="+", default=[], metavar="KIND|RECIPE|INDEX")
    parser.add_argument("--show", type=int, metavar="INDEX", help="print a problem, and solve none")
    options = parser.parse_args()
    if options.show is not None:
        case = generate(options.seed, options.show)
        print(f"# tol {case.tol}", *(f"{name} = {value}" for name, value in case.numbers.items()), sep="; ")
        print(case.text, *(f"# {name}\n{content}" for name, content in case.files.items()), sep="\n", end="")
        return 0

    names = {index: {str(index), dealt(index)[0], dealt(index)[1].__name__} for index in range(options.count)}
    if unknown := set(options.only).difference(*names.values()):
        parser.error(f"no problem goes by {', '.join(sorted(unknown))}; the kinds are {', '.join(KINDS)}")
    waiting = iter([index for index in names if not options.only or names[index].intersection(options.only)])
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    cores = itertools.islice(itertools.cycle(sorted(os.sched_getaffinity(0))), options.jobs)
    with ThreadPoolExecutor(options.jobs) as threads:
        try:
            done = list(threads.map(lambda core: work(core, waiting, options.seed, options.time), cores))
        finally:
            list(waiting)  # after Ctrl-C, the threads take no more
    summarize(outcomes := list(itertools.chain(*done)))
    return int(any("WRONG" in one.flags for one in outcomes))


if __name__ == "__main__":
    sys.exit(main())
