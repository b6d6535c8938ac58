"""Runs one case in fresh processes, and measures all of them.

Craton's supervisor detaches from the VM. The runner is a subreaper, so every process of a run stays its descendant:
that is how their memory is found, and how their CPU time reaches `RUSAGE_CHILDREN`.
"""

import ctypes
import os
import resource
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .suite import Case

PR_SET_CHILD_SUBREAPER = 36
SHORTEST_SAMPLING_SECONDS = 0.001
LONGEST_SAMPLING_SECONDS = 0.02
# How long the services may take to end after the VM.
GRACE_SECONDS = 5


class RunFailed(Exception):
    pass


@dataclass(frozen=True)
class Vm:
    name: str
    executable: Path
    arguments: tuple[str, ...]
    keeps_cache: bool = False


@dataclass(frozen=True)
class Run:
    stdout: bytes
    stderr: str
    wall_seconds: float
    cpu_seconds: float
    # 0 unless memory was sampled.
    peak_bytes: int


def adopt_orphans() -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot become a subreaper")


def run(case: Case, vm: Vm, variables: dict[str, str], limit: float, sample_memory: bool) -> Run:
    """Sampling walks the page tables of the VM and slows it, so the times of such a run are not to be used."""
    with tempfile.TemporaryDirectory(prefix="craton-bench-") as temporary:
        java, work, out, err = (Path(temporary, name) for name in ("java", "work", "out", "err"))
        java.write_text(f'#!/bin/sh\nexec {shlex.join([str(vm.executable), *vm.arguments])} "$@"\n')
        java.chmod(0o700)
        work.mkdir()
        environment = os.environ | variables | {"JAVA": str(java)}
        with out.open("wb") as stdout, err.open("wb") as stderr:
            cpu_before, start = _children_cpu(), time.monotonic()
            script = ["bash", "-euo", "pipefail", "-c", case.run]
            shell = subprocess.Popen(
                script, cwd=work, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
            )
            try:
                peak = _watch(shell.pid, start, limit, vm.executable if sample_memory else None)
                wall = time.monotonic() - start
            finally:
                shell.kill()
                status = shell.wait()
                stragglers = _collect_descendants()
        errors = err.read_text(errors="replace")
        if status != case.status:
            # HotSpot reports a failure to start on its standard output.
            said = errors or out.read_text(errors="replace")
            raise RunFailed(f"{vm.name} exits with {status}: {said.strip()[-400:]}")
        if stragglers:
            raise RunFailed(f"{vm.name} leaves processes running")
        return Run(out.read_bytes(), errors, wall, _children_cpu() - cpu_before, peak)


def _watch(pid: int, start: float, limit: float, sampled: Path | None) -> int:
    """Waits for `pid` to end, and returns the peak memory of the descendants that run the executable `sampled`."""
    peak = 0
    with open(os.pidfd_open(pid), "rb") as ended:
        while (elapsed := time.monotonic() - start) < limit:
            pause = limit - elapsed
            if sampled:
                peak = max(peak, sum(_proportional_bytes(each, sampled) for each in descendants(os.getpid())))
                pause = min(max(elapsed / 100, SHORTEST_SAMPLING_SECONDS), LONGEST_SAMPLING_SECONDS)
            if select.select([ended], [], [], pause)[0]:
                return peak
    raise RunFailed(f"no end after {limit:g} s")


def descendants(pid: int) -> Iterator[int]:
    children: list[str] = []
    # A process or thread may end at any point of the walk.
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                children += Path(f"/proc/{pid}/task/{thread}/children").read_text().split()
    for child in map(int, children):
        yield child
        yield from descendants(child)


def _proportional_bytes(pid: int, executable: Path) -> int:
    with suppress(OSError):
        if executable.samefile(f"/proc/{pid}/exe"):
            lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
            return sum(int(line.split()[1]) << 10 for line in lines if line.startswith("Pss:"))
    return 0


def _collect_descendants() -> bool:
    """Reaps every process that the run left, and tells whether any had to be killed."""
    deadline, killed = time.monotonic() + GRACE_SECONDS, False
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] != 0:
                continue
            if time.monotonic() > deadline:
                killed = True
                for pid in list(descendants(os.getpid())):
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
            time.sleep(0.002)
    return killed


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
