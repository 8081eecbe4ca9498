"""What the text of a STEP file tells before OpenCASCADE sees it: whether it is whole, how large, and in which unit."""

import re
from typing import NamedTuple

from pinnc.shapefiles.contents import Refusal, check_count, damaged

MAX_FACES = 10_000
SMALLER = "export only the part in question, without small details such as threads and lettering"
MILLIMETRES = {b"$": 1e3, b".KILO.": 1e6, b".HECTO.": 1e5, b".DECA.": 1e4, b".DECI.": 1e2, b".CENTI.": 10.0}
MILLIMETRES |= {b".MILLI.": 1.0, b".MICRO.": 1e-3, b".NANO.": 1e-6, b".PICO.": 1e-9}
# The entities by which OpenCASCADE is led to other files, each with its short name.
OTHER_FILES = re.compile(rb"DOCUMENT_FILE|DCMFL|PRODUCT_DEFINITION_WITH_ASSOCIATED_DOCUMENTS|PDWAD")
CITATIONS = re.compile(rb"(?i)APPLIED_DOCUMENT_REFERENCE|APDCRF|APPLIED_EXTERNAL_IDENTIFICATION_ASSIGNMENT|\bAEIA\b")
# OpenCASCADE calls a part by the label of its place in the assembly, such as `NAUO7`, unless that has none.
LABELS = re.compile(rb"(NEXT_ASSEMBLY_USAGE_OCCURRENCE\s*\()(?:\s*(?:(?:'[^']*')+|\$)\s*,){3}")


class Survey(NamedTuple):
    text: bytes  # which cites no other file
    unit: float  # in millimetres
    solids: int


def survey(data: bytes) -> Survey:
    upper = data.upper()
    if b"ISO-10303-21" not in upper[:4096]:
        raise Refusal("is not a STEP file", "export it as STEP, or give it the suffix of its format")
    if b"END-ISO-10303-21" not in upper:
        raise damaged("it does not end with `END-ISO-10303-21`")
    if OTHER_FILES.search(upper.translate(None, b"\r\n")):
        raise Refusal("refers to other files", "export the assembly as one file, without external references")
    bare = re.sub(rb"(?s)'[^']*'?|/\*.*?(?:\*/|\Z)", b"", upper).translate(None, b" \t\r\n")
    check_count(bare.count(b"ADVANCED_FACE(") + bare.count(b"FACE_SURFACE("), MAX_FACES, "faces", SMALLER)
    entities = {name: body for name, _, body in (one.partition(b"=") for one in bare.split(b";"))}
    if missing := set(re.findall(rb"#\d+", bare)) - entities.keys():
        raise damaged(f"it refers to the entity {min(missing)[:20].decode()}, which is not there")
    solids = sum(b"MANIFOLD_SOLID_BREP(" in body or b"BREP_WITH_VOIDS(" in body for body in entities.values())
    return Survey(LABELS.sub(rb"\1'','','',", CITATIONS.sub(b"IGNORED", data)), _unit(entities), solids)


def _unit(entities: dict[bytes, bytes]) -> float:
    """That of its shapes. Where these differ in their units, all are read in millimetres."""
    shapes = (body for body in entities.values() if b"SHAPE_REPRESENTATION(" in body)
    contexts = {body.rpartition(b",")[2].rstrip(b")") for body in shapes}
    cited = {one for context in contexts for one in re.findall(rb"#\d+", entities.get(context, b""))}
    lengths = [_length(entities, one) for one in cited if b"LENGTH_UNIT(" in entities[one]]
    return lengths[0] if lengths and max(lengths) <= min(lengths) * (1 + 1e-9) else 1.0


def _length(entities: dict[bytes, bytes], name: bytes) -> float:
    factor = 1.0
    for _ in range(8):  # an inch is so many of another unit
        if found := re.search(rb"SI_UNIT\((?:\*,)?([$.A-Z]{1,8}),\.METRE\.", entities[name]):
            if 0 < (factor := factor * MILLIMETRES.get(found[1], 0.0)) < 1e12:
                return factor
            break
        based = re.search(rb"CONVERSION_BASED_UNIT\([^#]{0,20}(#\d+)", entities[name])
        found = based and re.search(rb"\((\d{1,20}\.?\d{0,30}(?:E[-+]?\d{1,3})?)\)?,(#\d+)", entities[based[1]])
        if not found:
            break
        factor, name = factor * float(found[1]), found[2]
    raise Refusal("has a unit of length that is not known", "export it in millimetres, metres or inches")
