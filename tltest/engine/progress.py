"""Progress: a bar on a terminal, and a plain line now and then in a batch log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LINES = 30.0


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], object]]:
    """Yields the function to call with the number of genes that were just finished."""
    if sys.stderr.isatty():
        with tqdm(desc=label, total=total, initial=done, unit=" genes", leave=False) as bar:
            yield bar.update
    else:
        yield _Lines(label, total, done).update


class _Lines:
    def __init__(self, label: str, total: int, done: int) -> None:
        self.label, self.total, self.done, self.done_before = label, total, done, done
        self.started = self.printed = time.monotonic()

    def update(self, genes: int) -> None:
        self.done += genes
        now = time.monotonic()
        if now - self.printed >= SECONDS_BETWEEN_LINES:
            left = (now - self.started) * (self.total - self.done) / (self.done - self.done_before)
            log.info(
                "%s: %d of %d genes, about %s left.", self.label, self.done, self.total, tqdm.format_interval(left)
            )
            self.printed = now
