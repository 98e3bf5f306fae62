"""How many CPUs a process may use, which on a cluster is fewer than its machine has."""

import os
from contextlib import suppress

# Between them, these govern torch, NumPy's BLAS, pyarrow and the tokenizers.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "RAYON_NUM_THREADS")


def usable_cpus() -> int:
    return min(_visible_cpus(), _allocated_cpus() or _visible_cpus())


def allowed_threads() -> int:
    """As many as torch takes."""
    with suppress(KeyError, ValueError):
        return max(min(int(os.environ["OMP_NUM_THREADS"]), usable_cpus()), 1)
    return usable_cpus()


def limit_threads() -> None:
    """Keep the libraries that have yet to load within Slurm's allocation, unless told otherwise."""
    if usable_cpus() < _visible_cpus():
        for name in _THREAD_VARIABLES:
            os.environ.setdefault(name, str(usable_cpus()))


def _visible_cpus() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _allocated_cpus() -> int | None:
    """Not every cluster binds a job to its CPUs. torchrun's workers divide theirs."""
    for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"):
        with suppress(KeyError, ValueError, ZeroDivisionError):
            return max(int(os.environ[name]) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
    return None
