"""Genes cut into shards and batches, and finished batches kept on disk without pickle."""

import heapq
import json
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from safetensors import SafetensorError

from tltest.io.records import Array

Tables = dict[str, pd.DataFrame]
MOST_GENES = 256
FORMAT = 2  # raise it when a command's tables change, so that a run that is resumed after an upgrade does them again
_LAYOUT = f"layout{FORMAT}"


def assign_shards(costs: Array, count: int) -> Array:
    """Each gene's shard, from 1. The costliest genes go first, each to the shard that has the least work so far."""
    shards = np.empty(len(costs), dtype=int)
    loads = [(0.0, 0, shard) for shard in range(1, count + 1)]
    for row in np.argsort(-np.asarray(costs, dtype=float), kind="stable"):
        load, genes, shards[row] = loads[0]
        heapq.heapreplace(loads, (load + float(costs[row]), genes + 1, loads[0][2]))
    return shards


def cut(sizes: Array, budget: int, start: int = 0, workers: int = 1) -> Iterator[slice]:
    """Consecutive batches that fit the budget, enough for all workers. A gene larger than the budget goes alone."""
    most = min(MOST_GENES, -(-len(sizes) // workers))  # whatever the start, since batches decide the rounding
    while start < len(sizes):
        fitting = int(np.searchsorted(np.cumsum(sizes[start : start + most], dtype=float), budget, side="right"))
        yield slice(start, start + max(1, fitting))
        start += max(1, fitting)


def in_order(do: Callable[[Array], Tables], batches: list[Array], workers: int) -> Generator[Tables, None, None]:
    """`do` of each batch, on this many threads. Once it is closed, no further batch starts."""
    if workers == 1:
        yield from map(do, batches)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(do, batches)
    finally:
        pool.shutdown(cancel_futures=True)


def save_batch(path: Path, rows: Array, tables: Tables) -> None:
    arrays = {"rows": np.ascontiguousarray(rows)}
    layout = {
        name: [[label, _store(column, f"{name}/{i}", arrays)] for i, (label, column) in enumerate(table.items())]
        for name, table in tables.items()
    }
    arrays[_LAYOUT] = np.frombuffer(json.dumps(layout, default=_jsonable).encode(), np.uint8)
    partial = path.with_suffix(".partial")
    partial.write_bytes(safetensors.numpy.save(arrays))
    partial.replace(path)


def load_batch(path: Path, only: str | None = None) -> tuple[Array, Tables] | None:
    """The batch's rows and tables, or None where it is unfinished, damaged by a crash, or of another FORMAT."""
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
        layout = json.loads(arrays[_LAYOUT].tobytes())
    except (FileNotFoundError, SafetensorError, ValueError, KeyError):
        return None
    return arrays["rows"], {
        name: pd.DataFrame({label: _restore(how, f"{name}/{i}", arrays) for i, (label, how) in enumerate(columns)})
        for name, columns in layout.items()
        if only in (None, name)
    }


def concatenate(batches: list[Tables]) -> Tables:
    joined = {}
    for name in dict.fromkeys(name for tables in batches for name in tables):
        parts = [tables[name] for tables in batches if name in tables]
        joined[name] = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
    return joined


def _store(column: pd.Series, name: str, arrays: dict[str, Array]) -> dict[str, Any]:
    """Numbers and bytes go into `arrays`, and anything else into the description that is returned."""
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        arrays[name] = np.ascontiguousarray(column)
        return {}
    values = np.asarray(column, dtype=object).tolist()
    if values and all(isinstance(value, bytes) for value in values):
        arrays[name] = np.frombuffer(b"".join(values), np.uint8)
        return {"lengths": list(map(len, values))}
    return {"values": values, "dtype": str(column.dtype)}


def _restore(how: dict[str, Any], name: str, arrays: dict[str, Array]) -> pd.Series:
    if "lengths" in how:
        return pd.Series([part.tobytes() for part in np.split(arrays[name], np.cumsum(how["lengths"])[:-1])])
    return pd.Series(how["values"], dtype=how["dtype"]) if how else pd.Series(arrays[name])


def _jsonable(value: Any) -> object:
    return None if value is pd.NA else value.item()
