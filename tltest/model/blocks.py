"""Sums over people, taken a block at a time: float32 within a block, which stays in the cache, and float64 between."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from tltest.io.records import Array

CPU_ELEMENTS, GPU_ELEMENTS = 2**17, 2**26
MIN_PEOPLE = 1024


def inner(first: Tensor, second: Tensor) -> Tensor:
    """Of each pair of rows. numpy does half of torch's work where both are one matrix.

    On several threads it is not used: the two libraries' threads would take the cores from each other at every block.
    """
    if first.is_cpu and torch.get_num_threads() == 1:
        return torch.from_numpy(first.numpy() @ second.numpy().T)
    return first @ second.T


def summed(terms: Callable[[slice], Sequence[Tensor]], people: range, rows: int, device: torch.device) -> list[Array]:
    """The totals of `terms`, which builds about this many `rows` for a block of the `people`."""
    step = max(MIN_PEOPLE, (CPU_ELEMENTS if device.type == "cpu" else GPU_ELEMENTS) // rows)
    first, *others = (slice(start, min(start + step, people.stop)) for start in people[::step] or [people.stop])
    totals = [term.double() for term in terms(first)]
    for block in others:
        for total, term in zip(totals, terms(block), strict=True):
            total += term
    return [total.cpu().numpy() for total in totals]
