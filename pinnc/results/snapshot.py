"""Everything that a solve has produced, as one file of a run folder and the data and weights that it names."""

import io
import json
import math
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pinnc import datafile
from pinnc.diagnostics import Source
from pinnc.networks.approximation import Approximation, Fitted, Tangent
from pinnc.results import patchworks
from pinnc.results.definitions import Definitions
from pinnc.results.folder import COVARIANCE, FORMAT, SHAPES, Folder
from pinnc.results.reach import Reach
from pinnc.results.records import TAG, decoded, encoded
from pinnc.results.statement import Statement
from pinnc.results.tables import history_csv
from pinnc.results.uncertain import covariance_csv, require_whole
from pinnc.spec import Network, Plan
from pinnc.verdict import Progress, Verdict

RESULT = "run.json"  # of the last solve that ended by itself
CHECKPOINT = "checkpoint.json"  # of a later one that is still going, or was stopped


@dataclass(frozen=True)
class Probes:
    """Values of each unknown function at a few points, as they were when the run was saved."""

    points: tuple[tuple[float, ...], ...]
    values: Mapping[str, tuple[float, ...]]


@dataclass(frozen=True, eq=False)
class Snapshot:
    statement: Statement
    definitions: Definitions
    plan: Plan
    approximation: Approximation
    verdict: Verdict
    history: tuple[Progress, ...]
    probes: Probes | None = None  # training does not pause to compute them for a checkpoint
    reach: Reach | None = None
    format: int = FORMAT  # of the record that it was read from


@dataclass(frozen=True)
class SavedFunction:
    """A `Fitted` without its arrays. Its network may have grown since the plan was made."""

    network: Network
    offset: float
    scale: float
    tangents: int
    patched: bool = False


@dataclass(frozen=True)
class Manifest:
    """The content of `run.json` and of `checkpoint.json`."""

    name: str
    source: str
    overrides: Mapping[str, str]
    data: Mapping[str, str]  # from the name in the source to the stored file
    definitions: Definitions
    plan: Plan
    functions: Mapping[str, SavedFunction]
    numbers: Mapping[str, float]
    weights: str
    probes: Probes | None
    verdict: Verdict
    history: tuple[Progress, ...]
    format: int = 1  # a result may be older than the checkpoint beside it, and so than its folder
    reach: Reach | None = None
    window_tolerance: float = 0.0


def summary(verdict: Verdict, reach: Reach | None) -> dict[str, Any]:
    """The content of `summary.json`, with None for a number that is not finite."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: plain(item) for name, item in value.items()}
        return float(value) if value is not None and math.isfinite(value) else None

    numbers = (
        "seconds",
        "cost",
        "unknowns",
        "reports",
        "errors",
        "misfit",
        "degrees_of_freedom",
        "standard_errors",
        "estimates",
        "zero_within",
    )
    return {
        "status": "converged" if verdict.converged else "not_converged",
        "error_estimate": plain(verdict.estimate),
        **{name: plain(getattr(verdict, name)) for name in numbers},
        "model_fits": verdict.model_fits,
        "smoothed": {name: plain(vars(own)) for name, own in verdict.smoothed.items()},
        "remarks": list(verdict.remarks),
        "visited": {name: list(map(plain, ends)) for name, ends in verdict.visited.items()},
        "switches": {name: list(times) for name, times in verdict.switches.items()},
        "reached": reach and reach.time,
        "steps": int(verdict.steps),
        "message": verdict.message,
        "hint": verdict.hint,
    }


def as_json(data: Any) -> str:
    return json.dumps(data, indent=1, allow_nan=False) + "\n"


def texts(snapshot: Snapshot) -> dict[str, bytes]:
    """The files for people to read, by name. Opening never reads them."""
    verdict, found = snapshot.verdict, {}
    if verdict.deviations and verdict.unknowns:
        found[COVARIANCE] = covariance_csv(verdict, verdict.deviations).encode()
    return found | {
        "problem.pinn": snapshot.statement.source.text.encode(errors="replace"),
        "summary.json": as_json(summary(snapshot.verdict, snapshot.reach)).encode(),
        "history.csv": history_csv(snapshot.history).encode(),
    }


def store_data(folder: Folder, statement: Statement) -> dict[str, str]:
    """Each copy has a suffix by which other programs open it."""

    def suffix(name: str, content: bytes) -> str:
        return own if (own := Path(name).suffix.lower()) in SHAPES else datafile.suffix(name, content)

    return {name: folder.store("data", suffix(name, content), content) for name, content in statement.data.items()}


def write(folder: Folder, file: str, snapshot: Snapshot, data: Mapping[str, str]) -> None:
    """Saves a result or a checkpoint. Until `file` is replaced, in one step, the folder opens as it did before."""
    statement, approximation, verdict = snapshot.statement, snapshot.approximation, snapshot.verdict
    arrays: dict[str, Any] = dict(zip(("collocation points", "csa weights"), verdict.collocation or (), strict=False))
    for name, fitted in approximation.functions.items():
        arrays[f"{name} weights"] = fitted.weights
        for index, tangent in enumerate(fitted.tangents):
            arrays |= {f"{name} anchor {index}": tangent.anchor, f"{name} direction {index}": tangent.direction}
    arrays |= patchworks.arrays(approximation)
    manifest = Manifest(
        Path(statement.source.name).name,
        statement.source.text,
        statement.overrides,
        data,
        snapshot.definitions,
        snapshot.plan,
        {
            name: SavedFunction(one.network, float(one.offset), float(one.scale), len(one.tangents), bool(one.patches))
            for name, one in approximation.functions.items()
        },
        approximation.numbers,
        "",  # the name of the weights, which the arrays of the other records are to join
        snapshot.probes,
        replace(verdict, collocation=None),
        snapshot.history,
        FORMAT,
        snapshot.reach,
        approximation.window_tolerance,
    )
    record = encoded(manifest, arrays)
    np.savez(archive := io.BytesIO(), **arrays)
    record["weights"] = folder.store("weights", ".npz", archive.getvalue())
    if folder.check_format() < FORMAT:  # first, so that an earlier pinnc never meets a record that it would misread
        folder.mark(FORMAT)
    folder.write(file, json.dumps(record, allow_nan=False).encode())
    if file == RESULT:
        folder.remove(CHECKPOINT)
    if file == RESULT or not folder.has(RESULT):
        for name, text in (shown := texts(snapshot)).items():
            folder.write(name, text)
        if COVARIANCE not in shown and folder.wrote(COVARIANCE):
            folder.remove(COVARIANCE)
    earlier = folder.read(RESULT).decode(errors="replace") if file != RESULT and folder.has(RESULT) else ""
    folder.keep_only(lambda name: name in (record["weights"], *data.values()) or name in earlier)


def read(folder: Folder, *files: str) -> Snapshot:
    """The first of the files that the folder has. Raises `LookupError`, `TypeError` or `ValueError` for damage."""
    folder.check_format()
    if not (file := next(filter(folder.has, files), None)):
        raise folder.fault("the run folder holds no solution", "its solve has saved no checkpoint; solve it again")
    record = json.loads(folder.read(file), object_hook=_migrated)
    arrays = _arrays(folder.stored(decoded(record["weights"], str)))
    manifest: Manifest = decoded(record, Manifest, arrays)
    try:
        patches = patchworks.restored(arrays, [name for name, saved in manifest.functions.items() if saved.patched])
    except ValueError as fault:
        raise folder.damaged(str(fault)) from None

    def fitted(name: str, saved: SavedFunction) -> Fitted:
        pairs = ((arrays[f"{name} anchor {i}"], arrays[f"{name} direction {i}"]) for i in range(saved.tangents))
        tangents = tuple(Tangent(*pair) for pair in pairs)
        function = Fitted(
            saved.network, arrays[f"{name} weights"], saved.offset, saved.scale, tangents, patches.get(name)
        )
        vectors = [function.weights, *(vector for one in tangents for vector in (one.anchor, one.direction))]
        if saved.network.depth > len(function.weights) or {one.shape for one in vectors} != {(function.layout.size,)}:
            raise ValueError(f"the weights of `{name}` do not fit its network")
        return function

    data = {name: folder.stored(stored) for name, stored in manifest.data.items()}
    collocation = (arrays["collocation points"], arrays["csa weights"]) if "collocation points" in arrays else None
    require_whole(manifest.verdict)
    return Snapshot(
        Statement(Source(manifest.name, manifest.source), manifest.overrides, data),
        manifest.definitions,
        manifest.plan,
        Approximation(
            {name: fitted(name, saved) for name, saved in manifest.functions.items()},
            manifest.numbers,
            manifest.window_tolerance,
        ),
        replace(manifest.verdict, collocation=collocation),
        manifest.history,
        manifest.probes,
        manifest.reach,
        manifest.format,
    )


def _migrated(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 gave each stage the share of the time that it trained."""
    return {key: item for key, item in record.items() if (record.get(TAG), key) != ("Stage", "horizon")}


def _arrays(content: bytes) -> dict[str, np.ndarray]:
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            if sum(entry.file_size for entry in archive.zip.infolist()) > len(content):
                raise ValueError("the weights are compressed")  # they could fill the memory
            return {name: np.asarray(archive[name], float, order="C") for name in archive.files}
    except (zipfile.BadZipFile, EOFError, MemoryError) as fault:
        raise ValueError("the weights cannot be read") from fault
