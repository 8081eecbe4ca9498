"""Frozen records to strict JSON and back. Only the annotations decide what is built, never the file."""

import dataclasses
import functools
import hashlib
import math
import types
import typing
from collections.abc import Mapping
from typing import Any

import numpy as np

from pinnc.geometry import Shape

TAG = "@"  # holds a record's name; no user's name or label is spelt so

_annotations = functools.cache(typing.get_type_hints)


def encoded(value: Any, arrays: dict[str, np.ndarray] | None = None) -> Any:
    """Plain data for a record, mapping or tuple of them. A number that JSON lacks becomes `{"@": "inf"}`.

    An array, as of a shape from a file, is put in `arrays` under its digest, and so is kept once.
    """
    if type(value) is str or (type(value) is float and math.isfinite(value)):  # nearly all, in formulas
        return value
    if isinstance(value, tuple | list):
        return [encoded(item, arrays) for item in value]
    if dataclasses.is_dataclass(value):
        fields = {field.name: encoded(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
        return {TAG: type(value).__name__, **fields}
    if isinstance(value, Mapping):
        return {key: encoded(item, arrays) for key, item in value.items()}
    if isinstance(value, np.ndarray) and arrays is not None:
        name = f"array {hashlib.sha256(repr(value.shape).encode() + value.tobytes()).hexdigest()[:16]}"
        arrays[name] = value
        return {TAG: "ndarray", "name": name, "whole": value.dtype.kind in "iu"}
    value = value.item() if isinstance(value, np.generic) else value
    return {TAG: repr(value)} if isinstance(value, float) and not math.isfinite(value) else value


def decoded(data: Any, kind: Any, arrays: Mapping[str, np.ndarray] | None = None) -> Any:
    """The value of an annotated type that the data encodes. Raises `TypeError` if there is none."""
    if isinstance(data, dict) and data.get(TAG) in ("inf", "-inf", "nan"):
        data = float(data[TAG])
    if kind is Any and isinstance(data, dict) and TAG in data:  # the only record that a formula may hold
        kind = Shape
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return decoded(data, next((part for part in parts if _fits(data, part)), parts[0]), arrays)
    if not _fits(data, kind):
        raise TypeError(f"expected {getattr(origin or kind, '__name__', kind)}, found {data!r:.40}")
    if kind is np.ndarray:
        return (arrays or {})[data["name"]].astype(int if data["whole"] else float)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        kinds = _annotations(kind)
        return kind(**{name: decoded(item, kinds[name], arrays) for name, item in data.items() if name != TAG})
    if isinstance(data, dict):
        return {key: decoded(item, parts[1] if parts else Any, arrays) for key, item in data.items()}
    if isinstance(data, list):
        repeated = not parts or parts[-1] is ...
        each = [parts[0] if parts else Any] * len(data) if repeated else parts
        return tuple(decoded(item, own, arrays) for item, own in zip(data, each, strict=True))
    return data


def _fits(data: Any, kind: Any) -> bool:
    """Whether the data's outermost level is that of the type."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if dataclasses.is_dataclass(kind) or kind is np.ndarray:
        return isinstance(data, dict) and data.get(TAG) == getattr(kind, "__name__", None)
    if origin is typing.Literal:
        return data in parts
    if origin is tuple:
        return isinstance(data, list) and (parts[-1] is ... or len(data) == len(parts))
    return kind is Any or isinstance(data, int | float if kind is float else origin or kind)
