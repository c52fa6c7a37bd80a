"""Commands as users run them: a new process each, timed from its start to its exit, imports and outputs included."""

import shlex
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

TLTEST = (sys.executable, "-m", "tltest")
_STOPWATCH = (sys.executable, "-I", "-S", Path(__file__).with_name("stopwatch.py"))


class CommandError(Exception):
    """A command did not do its work, so its time means nothing."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak: int  # bytes resident


def median(runs: Iterable[Cost]) -> Cost:
    in_order = sorted(runs, key=lambda run: run.seconds)
    return in_order[len(in_order) // 2]


def timed(*words: object, status: int = 0) -> Cost:
    command = list(map(str, words))
    done = subprocess.run([*_STOPWATCH, *command], capture_output=True, text=True)
    if done.returncode != status:
        raise CommandError(f"{shlex.join(command)} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    seconds, peak = done.stdout.split()
    return Cost(float(seconds), int(peak))


def tltest(command: str, *flags: object, out: Path, threads: int = 1, device: str = "cpu") -> Cost:
    """`out` must be new, or the command finds its work done."""
    return timed(*TLTEST, command, *flags, "--out", out, "--threads", threads, "--device", device)
