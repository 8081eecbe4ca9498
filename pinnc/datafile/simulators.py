"""What simulators write around their tables: Tecplot's zones, Fluent's brackets, OpenFOAM's vectors, COMSOL's steps."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from pinnc.datafile.numbers import NUMBER
from pinnc.datafile.sheet import Origin, Sheet
from pinnc.datafile.titles import name_and_unit

_VARIABLES = re.compile(r"\s*variables\s*=", re.IGNORECASE)
_LISTED = re.compile(r'\((?:labels )?("[^"]*"(?: "[^"]*")*)\)\s*')
_GROUP = re.compile(r"\(([^()]*)\)|[^\s()]+")
_STEP = re.compile(r"(.+?) @ (\w+=[^,]+(?:, \w+=[^,]+)*)")


def plain_lines(top: list[str], rest: Iterable[str], origin: Origin) -> Iterator[str]:
    """As many lines as the file has, but with a plain header, and nothing but a table under it."""
    data = next((i for i, line in enumerate(top) if _starts_with_number(line)), 0)
    above = top[:data]
    if any(map(_VARIABLES.match, above)):
        return _tecplot(chain(top, rest), origin)
    if any(map(_LISTED.fullmatch, above)):
        return map(_fluent, chain(top, rest))
    if above and above[-1].split()[:2] == ["#", "Time"]:
        return chain(_openfoam(above, top[data]), map(_unbracketed, chain(top[data:], rest)))
    return chain(top, rest)


def _starts_with_number(line: str) -> bool:
    return bool(NUMBER.fullmatch(re.split(r"[\s,]", line.lstrip(), maxsplit=1)[0]))


def _header(titles: Iterable[str]) -> str:
    return " ".join(f'"{title}"' for title in titles) + "\n"


def _tecplot(lines: Iterator[str], origin: Origin) -> Iterator[str]:
    """A zone of finite elements has its nodes first, and then their connections."""
    record, waiting, left, named = "", 0, np.inf, False
    for number, line in enumerate(lines, 1):
        if not _starts_with_number(line):
            record += "" if line.lstrip().startswith("#") else line
            waiting += 1
            continue
        if waiting:
            yield from ["\n"] * (waiting - (not named))
            if not named:
                listed = re.split(r"(?im)^\s*(?:zone|\w*auxdata)\b", _VARIABLES.split(record, maxsplit=1)[1])[0]
                yield _header(inner or bare for inner, bare in re.findall(r'"([^"]*)"|([^\s,"]+)', listed))
            zone = re.sub('"[^"]*"', "", record).upper()
            if re.search(r"=\s*(FE)?BLOCK", zone):
                hint = "export it with `DATAPACKING=POINT`"
                raise origin.fault("this zone has its values in blocks, not in rows", hint, number)
            if "ZONE" in zone:
                left = int(nodes[1]) if (nodes := re.search(r"\b(?:N|NODES)\s*=\s*([0-9]{1,12})", zone)) else np.inf
            record, waiting, named = "", 0, True
        left -= 1
        yield line.replace(",", " ") if left >= 0 else "\n"


def _fluent(line: str) -> str:
    if listed := _LISTED.fullmatch(line):
        return listed[1] + "\n"
    return line if _starts_with_number(line) else "\n"


def _openfoam(above: list[str], row: str) -> list[str]:
    """The probes' numbers may have a line of their own above `Time`. A vector in brackets gets a column a component."""
    titles = above[-1].split()[1:]
    if titles == ["Time"] and above[1:] and above[-2].split()[:2] == ["#", "Probe"]:
        titles += above[-2].split()[2:]
    sizes = [len(inner.split()) for inner in _GROUP.findall(row)]
    if len(sizes) != len(titles):
        return above
    parts = ([f"{one}[{i + 1}]" for i in range(size)] or [one] for one, size in zip(titles, sizes, strict=True))
    return ["\n"] * (len(above) - 1) + [_header(chain.from_iterable(parts))]


def _unbracketed(line: str) -> str:
    return line.replace("(", " ").replace(")", " ")


def stacked(sheet: Sheet, wanted: frozenset[str]) -> Sheet:
    """Columns such as `T (K) @ t=0` and `T (K) @ t=60`, one under another beside a column `t`, if `t` is wanted."""
    steps: dict[str, dict[str, int]] = defaultdict(dict)
    shared = []
    for j, title in enumerate(sheet.header):
        if match := _STEP.fullmatch(title):
            steps[match[2]][match[1]] = j
        else:
            shared.append(j)
    settings = [dict(pair.split("=", 1) for pair in step.split(", ")) for step in steps]
    if not steps or len({(*one, "", *other) for one, other in zip(settings, steps.values(), strict=True)}) > 1:
        return sheet
    keys, titles = list(settings[0]), list(next(iter(steps.values())))
    asked = {name_and_unit(title)[0] for title in titles} | {*keys, *titles}
    blocks = [column for column in sheet.columns if isinstance(column, tuple)]
    if len(blocks) < len(sheet.columns) or not wanted & asked or any(_STEP.fullmatch(name) for name in wanted):
        return sheet
    columns = [blocks[j] * len(steps) for j in shared]
    columns += [tuple(f"\n{one[key]}" * len(sheet.lines) for one in settings) for key in keys]
    columns += [tuple(text for own in steps.values() for text in blocks[own[title]]) for title in titles]
    header = (*(sheet.header[j] for j in shared), *keys, *titles)
    return Sheet(header, ("",) * len(header), sheet.header_line, tuple(columns), np.tile(sheet.lines, len(steps)))
