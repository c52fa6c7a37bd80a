"""Result tables: tab-separated, NA for missing, six significant digits, and gzipped where the name ends in .gz.

Text that a spreadsheet would take for a formula, or a reader for a missing value, gets an apostrophe in front.
"""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from tltest.errors import InputError
from tltest.io.records import Array

NAMES = ("gene", "FID", "IID", "FID1", "IID1", "FID2", "IID2")  # never missing, so NA is a name
TEXT = (*NAMES, "pheno", "chrom", "status", "id", "variant", "a1", "a2")  # text, even where it looks like numbers
_CELLS_AT_ONCE = 500_000
_FORMULA = re.compile(r"'|\s*[=+\-@].", re.DOTALL)  # a lone "-" is an allele, and harmless
_NEEDS_QUOTES = re.compile(r'[\t\r\n"]')


def write_table(path: Path, frame: pd.DataFrame) -> None:
    with path.open("wb") as file:
        stream = gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) if path.suffix == ".gz" else file
        with stream:
            for lines in _lines(frame):
                stream.write(lines.encode())


def read_results(path: Path | str) -> pd.DataFrame:
    """A table that `write_table` wrote."""
    try:
        header = pd.read_csv(path, sep="\t", header=None, nrows=1, dtype=str, na_filter=False).iloc[0]
        columns = [name.removeprefix("'") for name in header]
        frame = pd.read_csv(
            path,
            sep="\t",
            header=0,
            names=range(len(columns)),
            dtype={i: str for i, name in enumerate(columns) if name in TEXT},
            na_values={i: ["NA"] for i, name in enumerate(columns) if name not in NAMES},
            keep_default_na=False,
            low_memory=False,
        )
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as a table of results ({error}). Run its command again.") from error
    for i in frame.columns[[dtype.kind == "O" for dtype in frame.dtypes]]:
        marked = [text for text in frame[i].unique().tolist() if isinstance(text, str) and text.startswith("'")]
        if marked:
            frame[i] = frame[i].replace({text: text[1:] for text in marked})
    return frame.set_axis(columns, axis=1)


def _lines(frame: pd.DataFrame) -> Iterator[str]:
    yield "\t".join(_protect(str(name), is_name=True) for name in frame.columns) + "\n"
    columns = [_column(str(name), column) for name, column in frame.items()]
    row = "\t".join(form for form, _ in columns) + "\n"
    step = max(1, _CELLS_AT_ONCE // max(1, len(columns)))
    for start in range(0, len(frame), step):
        cells = np.empty((min(step, len(frame) - start), len(columns)), dtype=object)
        for i, (_, values) in enumerate(columns):
            cells[:, i] = values[start : start + step]
        # A missing number prints as "nan". In text, a NUL inside those letters keeps them from being replaced.
        text = "\n" + (row * len(cells)) % tuple(cells.ravel().tolist())
        yield text.replace("\tnan", "\tNA").replace("\nnan", "\nNA").replace("\0", "")[1:]


def _column(name: str, column: pd.Series) -> tuple[str, Array]:
    """A column's % format and its values."""
    column = column.infer_objects() if column.dtype == object else column
    if column.dtype.kind in "iu" and not column.hasnans:
        return "%d", column.to_numpy()
    if column.dtype.kind in "iuf":
        values = column.to_numpy(na_value=np.nan, dtype=np.float32 if column.dtype == np.float32 else float)
        known = values[~np.isnan(values)]
        whole = np.all((known == np.round(known)) & (np.abs(known) < 1e15))  # positions, with some missing
        return "%.0f" if whole else "%.6g", values
    codes, distinct = pd.factorize(column)
    texts = list(map(str, distinct.tolist()))
    together = "".join(texts)
    if any(mark in together for mark in ("nan", "NA", *"'=+-@\t\r\n\"")):  # most columns of IDs have none
        texts = [_protect(text, name in NAMES).replace("nan", "n\0an") for text in texts]
    return "%s", np.array([*texts, "NA"], dtype=object)[codes]


def _protect(text: str, is_name: bool) -> str:
    if _FORMULA.match(text) or (text == "NA" and not is_name):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
