"""Finds out whether other processes, or the host of a virtual machine, take CPU time from a measurement."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# In cores. Kernel threads that clear and compact pages for a large heap stay below this.
MAX_FOREIGN_LOAD = 0.3
PROBE_SECONDS = 0.5


class Loaded(Exception):
    pass


def busy_ticks(stat: str, cpus: set[int]) -> int:
    """From the text of /proc/stat: the time that these processors have been neither idle nor waiting for I/O."""
    names = {f"cpu{cpu}" for cpu in cpus}
    rows = [[int(word) for word in words[1:9]] for words in map(str.split, stat.splitlines()) if words[0] in names]
    return sum(sum(row) - row[3] - row[4] for row in rows)


def _foreign_seconds() -> float:
    busy = busy_ticks(Path("/proc/stat").read_text(), os.sched_getaffinity(0)) / os.sysconf("SC_CLK_TCK")
    return busy - sum(os.times()[:4])


@contextmanager
def _watched() -> Iterator[None]:
    before, start = _foreign_seconds(), time.monotonic()
    yield
    # The kernel counts in ticks, which are too coarse for a shorter time.
    load = (_foreign_seconds() - before) / max(time.monotonic() - start, PROBE_SECONDS)
    if load > MAX_FOREIGN_LOAD:
        raise Loaded(f"the machine is loaded: other work keeps {load:.1f} cores busy; measure when it is quiet")


@contextmanager
def quiet_machine() -> Iterator[None]:
    """Raises `Loaded` if the machine is busy beforehand, or if it was so meanwhile."""
    with _watched():
        time.sleep(PROBE_SECONDS)
    with _watched():
        yield
