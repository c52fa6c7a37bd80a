"""How much of the machine a command may take."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from threadpoolctl import threadpool_limits

MIB = 2**20
_THREADS_OUTSIDE_A_JOB = 4
_MEMORY_OUTSIDE_A_JOB = 2048 * MIB
# Slurm, Grid Engine, PBS Pro, Torque and LSF, then the user's own standing wish.
_ALLOCATIONS = (
    *("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NSLOTS", "NCPUS", "PBS_NUM_PPN", "LSB_DJOB_NUMPROC"),
    "OMP_NUM_THREADS",
)
_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "RAYON_NUM_THREADS")
_CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def thread_count(asked: int | None) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    allocated = next(filter(None, map(_number, _ALLOCATIONS)), _THREADS_OUTSIDE_A_JOB)
    return asked or min(cores, allocated)


def memory_budget(asked_mib: int | None) -> int:
    """Bytes for a batch of genes. By default half of the limit, since libraries and tables need the rest."""
    if asked_mib:
        return asked_mib * MIB
    job = MIB * (_number("SLURM_MEM_PER_NODE") or _number("SLURM_MEM_PER_CPU") * (_number("SLURM_CPUS_ON_NODE") or 1))
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    container = [int(text) for path in _CGROUP_LIMITS if path.exists() and (text := path.read_text().strip()).isdigit()]
    return min(job or 2 * _MEMORY_OUTSIDE_A_JOB, machine, *container) // 2


@contextmanager
def limit_threads(threads: int) -> Iterator[None]:
    """Hold the libraries that are loaded to this many threads, and through the environment those that load later."""
    with ExitStack() as undo:
        for name in _POOLS:
            if name in os.environ:
                undo.callback(os.environ.__setitem__, name, os.environ[name])
            else:
                undo.callback(os.environ.pop, name, None)
            os.environ[name] = str(threads)
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        undo.enter_context(threadpool_limits(threads))
        yield


def _number(variable: str) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdigit() else 0
