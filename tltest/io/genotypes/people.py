"""The people of a fileset: .fam, .psam and .sample files."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from tltest.errors import InputError
from tltest.io.text import Row, error_at, find_column, read_lines

MAX_PEOPLE = 1_000_000
FAM = {"fid": 0, "iid": 1, "father": 2, "mother": 3, "sex": 4, "trait": 5}
ABSENT = {"fid": "0", "father": "0", "mother": "0", "sex": "0", "trait": "NA"}
SEXES = {"1": 1, "M": 1, "MALE": 1, "2": 2, "F": 2, "FEMALE": 2}
PSAM_NAMES = {"fid": ["fid"], "iid": ["iid"], "father": ["pat"], "mother": ["mat"], "sex": ["sex"]}
SAMPLE_NAMES = {"father": ["father"], "mother": ["mother"], "sex": ["sex"]}


def read_fam(path: Path) -> pd.DataFrame:
    """A .fam, or a .psam: the same columns, or those that a header names. The trait is the first of the others."""
    rows = (row for row in _rows(path) if not row[1][0].startswith("##"))
    first = list(islice(rows, 1))
    if not first or first[0][1][0] not in ("#FID", "#IID"):
        short = first and len(first[0][1]) == FAM["trait"]
        return _people(path, chain(first, rows), {key: at for key, at in FAM.items() if not (short and key == "trait")})
    header = first[0][1]
    fields = _named(header, PSAM_NAMES)
    others = [at for at, name in enumerate(header) if at not in fields.values() and name != "SID"]
    return _people(path, rows, fields | dict(zip(["trait"], others, strict=False)))


def read_sample(path: Path) -> pd.DataFrame:
    """An Oxford .sample file: a line of names, a line of types, then a line a person."""
    rows = _rows(path)
    head = [fields for _, fields in islice(rows, 2)]
    if len(head) < 2 or head[1][0] != "0" or len(head[0]) != len(head[1]):
        raise error_at(path, 2, "expected the columns' types, such as '0 0 0 D'. Give the BGEN's own .sample file.")
    header, types = head
    ids = {"fid": 0, "iid": 1} if find_column(header, ["id2"]) == 1 else {"iid": 0}
    traits = [at for at, kind in enumerate(types) if kind in ("P", "B")]
    return _people(path, rows, ids | _named(header, SAMPLE_NAMES) | dict(zip(["trait"], traits, strict=False)))


def people_frame(path: Path, columns: Mapping[str, Sequence[str]], first_line: int = 1) -> pd.DataFrame:
    """The checked table of people. Its `attrs` say where it came from, for messages."""
    if not 0 < len(columns["iid"]) <= MAX_PEOPLE:
        raise InputError(f"{path} must list from 1 to {MAX_PEOPLE:,} people. Split a larger cohort with plink2 --keep.")
    people = pd.DataFrame({key: columns[key] if key in columns else ABSENT[key] for key in FAM}, dtype=object)
    people["sex"] = [SEXES.get(sex.upper(), 0) for sex in people["sex"].tolist()]
    people.attrs = {"path": path, "first_line": first_line}
    for row in people.index[people.duplicated(["fid", "iid"])][:1]:
        person = " ".join(people.loc[row, ["fid", "iid"]])
        raise error_at(path, first_line + row, f"the ID '{person}' is repeated. Give each person an ID of their own.")
    return people


def _rows(path: Path) -> Iterable[Row]:
    return ((number, line.split()) for number, line in read_lines(path))


def _named(header: list[str], names: dict[str, list[str]]) -> dict[str, int]:
    return {key: at for key in names if (at := find_column(header, names[key])) is not None}


def _people(path: Path, rows: Iterable[Row], fields: dict[str, int]) -> pd.DataFrame:
    columns: dict[str, list[str]] = {key: [] for key in fields}
    width, first_line = max(fields.values()) + 1, 0
    for number, cells in islice(rows, MAX_PEOPLE + 1):
        if len(cells) < width:
            raise error_at(path, number, f"expected {width} fields but found {len(cells)}. Copy the fileset again.")
        first_line = first_line or number
        for key, at in fields.items():
            columns[key].append(cells[at])
    return people_frame(path, columns, first_line)
