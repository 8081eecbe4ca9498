"""What a table of a million rows costs: to read it in several forms, and in a solve that reads it as a `table`.

    python benchmarks/million_rows.py [CASE ...]

Each case runs in a process of its own, with 100 synthetic rows and then with a million. It prints what the larger adds.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

FIT = 'time t in [0, 1e6]\nfield u\nunknown k = 1e-6\nu\' = -k*u\nu = 1 at t = 0\nobserve u from "data.csv"\n'
DRIVEN = 'time t in [0, 1e6]\nfield u\n1e6*u\' = table("data.csv", "u") - u\nu = 0 at t = 0\nsolver {\ntol = 1e-3\n}\n'
CASES = ("plain", "decimal_commas", "time_stamps", "arrays", "table_solve")


def columns(rows: int) -> dict[str, np.ndarray]:
    t = np.linspace(0, 1e6, rows)
    return {"t": t, "u": np.exp(-t / 1e6)}


def write(case: str, rows: int, folder: Path) -> None:
    t, u = columns(rows).values()
    if case == "time_stamps":
        t = (np.datetime64("2026-03-01") + (t * 1000).astype("m8[ms]")).astype(str)
    text = "t,u\n" + "".join(f"{one},{other}\n" for one, other in zip(t.tolist(), u.tolist(), strict=True))
    (folder / "data.csv").write_text(text.replace(",", ";").replace(".", ",") if case == "decimal_commas" else text)


def measure(case: str, rows: int, folder: Path) -> None:
    import pinnc

    data, started = {"data.csv": columns(rows)} if case == "arrays" else None, time.process_time()
    problem = pinnc.parse(DRIVEN if case == "table_solve" else FIT, data=data, folder=folder)
    if case == "table_solve":
        assert problem.solve(out=folder / "run", time=300).summary["status"] == "converged"
    print(time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)


def main(cases: list[str]) -> None:
    for case in cases:
        found = []
        for rows in (100, 1_000_000):
            with tempfile.TemporaryDirectory() as folder:
                for step in ("write", "measure"):  # apart, since a child starts with its parent's peak of memory
                    output = subprocess.check_output([sys.executable, __file__, step, case, str(rows), folder])
            found.append(np.array(output.split(), float))
        seconds, megabytes = found[1] - found[0]
        print(f"{case:16}{seconds:+6.1f} s of CPU {megabytes:+6.0f} MB")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write" | "measure" as step, case, rows, folder]:
            {"write": write, "measure": measure}[step](case, int(rows), Path(folder))
        case chosen:
            main(chosen or list(CASES))
