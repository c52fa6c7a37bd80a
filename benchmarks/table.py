"""The Markdown table of results."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_info

import tltest
from benchmarks.commands import Cost

COLUMNS = ("Job", "Size", "Seconds", "Peak GB", "Baseline", "Its seconds", "Result", "Goal", "Met", "Times the floor")


@dataclass(frozen=True)
class Row:
    job: str
    size: str = ""
    cost: Cost | None = None
    baseline: str = ""
    baseline_seconds: float | None = None
    result: str = ""
    goal: str = ""
    met: bool | None = None
    floor: float | None = None  # seconds

    def line(self, judged: bool) -> str:
        """Goals are `judged` only at the sizes that they were set for."""
        seconds, peak = (figure(self.cost.seconds), f"{self.cost.peak / 1e9:.2f}") if self.cost else ("", "")
        theirs = "" if self.baseline_seconds is None else figure(self.baseline_seconds)
        met = "" if self.met is None or not judged else "yes" if self.met else "**no**"
        above = figure(self.cost.seconds / self.floor) if self.cost and self.floor else ""
        return _line(self.job, self.size, seconds, peak, self.baseline, theirs, self.result, self.goal, met, above)


def faster(job: str, size: str, cost: Cost, baseline: str, seconds: float, goal: int, floor: float) -> Row:
    """A command that should be `goal` times as fast as a baseline that takes `seconds`."""
    ratio = seconds / cost.seconds
    return Row(
        job, size, cost, baseline, seconds, f"{figure(ratio)} times as fast", f"{goal} times", ratio >= goal, floor
    )


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def heading(scale: float) -> str:
    about = f"tltest {tltest.__version__}, Python {platform.python_version()}, {_cpu()}."
    kernels = sorted({pool["architecture"] for pool in threadpool_info() if "architecture" in pool})
    about += f" OpenBLAS kernel: {', '.join(kernels) or 'none'}. One thread unless stated."
    if scale != 1:
        about += f" People and genes are scaled by {scale:g}, so no goal is judged."
    return "\n".join([about, "", _line(*COLUMNS), _line(*["---"] * len(COLUMNS))])


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.machine()
