"""Where a table of people keeps its header, its IDs and its values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import mode

from tltest.io.ids import Id, Roster
from tltest.io.text import (
    DELIMITERS,
    HEAD,
    Line,
    Row,
    error_at,
    find_column,
    is_comment,
    plain_name,
    read_lines,
    split,
    usual_delimiter,
)

FID_NAMES = ("fid", "familyid", "famid", "family", "id1")
IID_NAMES = ("iid", "id2", "eid", "feid", "individualid", "sampleid", "participantid", "personid", "subjectid", "id")
NOT_VALUES = ("SID", "PAT", "MAT", "")  # the rest of PLINK 2's ID columns, and row names
NUMBER = re.compile(r"[-+]?[\d.,]*\d\.?([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Layout:
    """`header` has a name for each field of a row; it is all empty where the file has none."""

    path: Path
    delimiter: str
    header: list[str]
    first_line: int  # of the rows
    fid: int | None
    iid: int

    def columns(self, stem: str) -> list[tuple[str, int]]:
        """The name and the field of each column of values. Without a header, they are numbered after `stem`."""
        fields = [field for field in range(len(self.header)) if field not in (self.fid, self.iid)]
        if not any(self.header):
            return [(f"{stem}{number}", field) for number, field in enumerate(fields, 1)]
        return [(self.header[field], field) for field in fields if self.header[field] not in NOT_VALUES]

    def rows(self) -> Iterator[Row]:
        for number, line in read_lines(self.path):
            if number >= self.first_line and not is_comment(line):
                fields = split(line, self.delimiter)
                if fields != self.header:  # files that were joined end to end repeat it
                    yield number, fields

    def person(self, number: int, fields: list[str]) -> Id:
        if len(fields) <= max(self.iid, self.fid or 0) or not fields[self.iid]:
            raise error_at(self.path, number, "this row has no IID. Add it, or remove the row.")
        return None if self.fid is None else fields[self.fid], fields[self.iid]


def find_layout(path: Path, roster: Roster) -> Layout:
    """By the header's names for the IDs if it has known ones, and otherwise by the IDs themselves."""
    head = list(islice(read_lines(path), 10 * HEAD))
    return _by_names(path, head) or _by_ids(path, [line for line in head if not is_comment(line[1])], roster)


def _by_names(path: Path, head: list[Line]) -> Layout | None:
    """Titles may hold the word ID too, so the best header is the one that the most rows fit."""
    found = []
    for index, (number, line) in enumerate(head[:HEAD]):
        for delimiter in DELIMITERS:
            header = _trimmed(split(line.lstrip("# "), delimiter))
            iid = find_column(header, IID_NAMES[:1])
            if iid is None and (iid := find_column(header[:2], IID_NAMES)) is None:
                continue
            rows = [split(text, delimiter) for _, text in head[index + 1 : index + HEAD] if not is_comment(text)]
            if rows and all(len(row) == len(header) + 1 and row[-1] for row in rows) and delimiter != ",":
                header, iid = ["", *header], iid + 1  # R's row names
            fitting = sum(_fits(row, len(header)) and not _is_joined(row, delimiter) for row in rows)
            layout = Layout(path, delimiter, header, number + 1, find_column(header, FID_NAMES), iid)
            named = plain_name(header[iid]) == "iid"
            if named or not rows or 2 * fitting > len(rows):
                found.append(((fitting / len(rows) if rows else 1, named, len(header) > 1), layout))
        if found and found[-1][0][0] == 1:
            break
    return max(found, key=lambda each: each[0])[1] if found else None


def _by_ids(path: Path, head: list[Line], roster: Roster) -> Layout:
    delimiter = usual_delimiter(head)
    rows = [(number, split(line, delimiter)) for number, line in head]
    if not rows:
        return Layout(path, delimiter, [""], 1, None, 0)
    if delimiter == "\t" and any(_is_joined(fields, delimiter) for _, fields in rows):
        delimiter, rows = " ", [(number, split(line, " ")) for number, line in head]
    width = mode(len(fields) for _, fields in reversed(rows))
    while len(rows[0][1]) != width and not _has_person(rows[0][1], roster) and not _is_header_of_row_names(rows, width):
        rows.pop(0)  # a title
    if _is_header_of_row_names(rows, width):
        rows[0] = rows[0][0], ["", *rows[0][1]]
    number, first = rows[0]
    body = [fields for _, fields in rows if len(fields) >= min(width, 2)]
    fid = 0 if width > 1 and _has_fid(body, roster) else None
    width = max(len(_trimmed(fields)) for fields in body if len(fields) <= width)
    layout = Layout(path, delimiter, [""] * width, number, fid, 0 if fid is None else 1)
    if len(rows) == 1 or _has_person(first[layout.iid :][:1], roster) or any(map(NUMBER.fullmatch, first)):
        return layout
    return replace(layout, header=_trimmed(first), first_line=number + 1) if width > layout.iid + 1 else layout


def _has_fid(rows: list[list[str]], roster: Roster) -> bool:
    """Whether rows start with FID and IID, as PLINK assumes, rather than with the IID alone."""
    first, second = ({row[field] for row in rows} & roster.by_iid.keys() for field in (0, 1))
    pairs = {(row[0], row[1]) for row in rows} & roster.by_pair.keys()
    return max(len(second), len(pairs)) >= len(first)


def _has_person(fields: list[str], roster: Roster) -> bool:
    return any(field in roster.by_iid for field in fields[:1]) or tuple(fields[:2]) in roster.by_pair


def _is_header_of_row_names(rows: list[Row], width: int) -> bool:
    """R writes no name above the row names, and quotes or not, the line below is a full row with numbers."""
    short = len(rows) > 1 and len(rows[0][1]) == width - 1 and len(rows[1][1]) == width
    return short and not any(map(NUMBER.fullmatch, rows[0][1])) and rows[1][1][0] != rows[1][1][1] and width > 1


def _fits(row: list[str], width: int) -> bool:
    return len(row) >= width and not any(row[width:])


def _is_joined(row: list[str], delimiter: str) -> bool:
    """Whether a field holds several numbers, as after `paste` of a file with spaces."""
    return delimiter == "\t" and any(" " in field and all(map(NUMBER.fullmatch, field.split())) for field in row)


def _trimmed(fields: list[str]) -> list[str]:
    while fields and not fields[-1]:
        fields = fields[:-1]
    return fields
