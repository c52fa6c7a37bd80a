"""The one interface to genotypes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from threading import Lock
from types import ModuleType

import numpy as np
import pandas as pd

from tltest.errors import InputError
from tltest.io.chromosomes import run_starts
from tltest.io.genotypes.columns import IdIndex
from tltest.io.records import Array, Variants

NO_CALL = -127  # in int8


def is_missing(calls: Array) -> Array:
    return calls == NO_CALL if calls.dtype == np.int8 else np.isnan(calls)


@dataclass(eq=False)
class Genotypes:
    """People, variants, and the dosages between them."""

    paths: list[Path]
    people: pd.DataFrame  # fid, iid, father, mother, sex (0, 1 or 2) and trait (text)
    variants: Variants  # in file order
    decode: Callable[[Array, Array], Array]

    def read(self, variants: Array, people: Array) -> Array:
        """A new C-contiguous float32 array (m, n) that counts a1, with NaN for missing. Haploid calls are 0 or 2."""
        calls = self.raw(variants, people)
        dosage = calls.astype(np.float32, copy=False)
        dosage[is_missing(calls)] = np.nan
        return dosage

    def raw(self, variants: Array, people: Array) -> Array:
        """The same, except that a format of hard calls gives int8, which is quicker to pass over. See `is_missing`."""
        if len(variants) == 0 or len(people) == 0:
            return np.empty((len(variants), len(people)), np.float32)
        return self.decode(np.asarray(variants, np.intp), np.asarray(people, np.intp))

    @property
    def chromosomes(self) -> list[str]:
        return list(self._places.runs)

    def within(self, chrom: str, start: int, end: int) -> Array:
        """The rows from `start` to `end` inclusive, by position. A position of 0 or below is nowhere."""
        return self._places.within(chrom, start, end)

    def with_ids(self, ids: Sequence[str]) -> Array:
        """Every row that bears one of these IDs, ascending."""
        return self._ids.rows(ids)

    @cached_property
    def _places(self) -> "PlaceIndex":
        return PlaceIndex(self.variants)

    @cached_property
    def _ids(self) -> IdIndex:
        return IdIndex(self.variants.id)


class PlaceIndex:
    """Finds rows by position. A chromosome is sorted when it is first asked for."""

    def __init__(self, variants: Variants) -> None:
        self.pos = variants.pos
        self.runs: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self.sorted: dict[str, tuple[Array, Array]] = {}
        firsts = run_starts(variants.chrom).tolist()
        for first, stop in zip(firsts, [*firsts[1:], len(variants)], strict=True):
            self.runs[variants.chrom[first]].append((first, stop))

    def within(self, chrom: str, start: int, end: int) -> Array:
        if chrom not in self.runs:
            return np.empty(0, np.intp)
        if chrom not in self.sorted:
            rows = np.concatenate([np.arange(*run) for run in self.runs[chrom]])
            pos = self.pos[rows[0] : rows[-1] + 1] if len(self.runs[chrom]) == 1 else self.pos[rows]
            order = pos.argsort(kind="stable") if (pos[1:] < pos[:-1]).any() else slice(None)
            self.sorted[chrom] = rows[order], pos[order]
        rows, pos = self.sorted[chrom]
        return rows[pos.searchsorted(max(start, 1)) : pos.searchsorted(end, "right")].copy()


def one_at_a_time(decode: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    """For a reader that keeps its place in a file, and so cannot serve two threads at once."""
    lock = Lock()

    def locked(variants: Array, people: Array) -> Array:
        with lock:
            return decode(variants, people)

    return locked


def import_extra(module: str, extra: str, path: Path) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"Reading {path} needs the package {module}. Run: pip install 'tltest[{extra}]'") from None
