"""Compares Craton with HotSpot; also with HotSpot's AOT cache, and with native code where a case has a port."""

import sys
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from .load import quiet_machine
from .measure import RunFailed, Vm, run
from .rounds import Contender, Session
from .suite import Case
from .table import Table

AOT = "AOT cache"


def _trained(session: Session, case: Case, hotspot: Vm, file: Path) -> Vm | None:
    """HotSpot with an AOT cache of the case. It fails if it cannot use that, instead of quietly going without."""
    trainer = replace(hotspot, arguments=(*hotspot.arguments, f"-XX:AOTCacheOutput={file}"))
    trained = replace(hotspot, name=AOT, arguments=(*hotspot.arguments, f"-XX:AOTCache={file}", "-XX:AOTMode=on"))
    try:
        for vm in (trainer, trained):
            run(case, vm, session.suite.variables, session.limit, sample_memory=False)
    except RunFailed as failure:
        print(f"{case.name}: no {AOT}: {failure}", file=sys.stderr)
        return None
    return trained


def run_comparison(
    session: Session, cases: list[Case], hotspot: Vm, craton: Vm, needs_quiet: bool, with_aot: bool
) -> dict[str, float]:
    """Returns the speed of each case that matches."""
    table = Table("Wall s", "HotSpot", "Speed", "CPU s", "HotSpot", "Peak MiB", "HotSpot")
    speeds: dict[str, float] = {}
    # By the headings of Craton's time and of its rival's: for each case, those two times.
    further: dict[tuple[str, str], dict[str, tuple[float, float]]] = {}
    for case in cases:
        others: list[Contender] = []
        if case.native:
            others.append((replace(hotspot, name="Rust"), replace(case, run=case.native)))
        try:
            with tempfile.TemporaryDirectory() as scratch, quiet_machine() if needs_quiet else nullcontext():
                if with_aot and (trained := _trained(session, case, hotspot, Path(scratch, "hotspot.aot"))):
                    others.append((trained, case))
                theirs, ours, *rest = session.alternate([(hotspot, case), (craton, case), *others])
        except RunFailed as failure:
            table.failure(case.name, failure)
            continue
        speeds[case.name] = theirs.wall_seconds / ours.wall_seconds
        wall = [f"{figures.wall_seconds:.3f}" for figures in (ours, theirs)]
        cpu = [f"{figures.cpu_seconds:.3f}" for figures in (ours, theirs)]
        peak = [f"{figures.peak_bytes / (1 << 20):.0f}" for figures in (ours, theirs)]
        table.row(case.name, *wall, f"{speeds[case.name]:.2f}x", *cpu, *peak)
        if ours.warm_ms and theirs.warm_ms:
            further.setdefault(("Warm ms", "HotSpot"), {})[case.name] = (ours.warm_ms, theirs.warm_ms)
        for (vm, _), figures in zip(others, rest, strict=True):
            further.setdefault(("Wall s", vm.name), {})[case.name] = (ours.wall_seconds, figures.wall_seconds)
    mean = f"; the geometric mean of their speeds is {geometric_mean(speeds.values()):.2f}x" if speeds else ""
    print(f"\n{len(speeds)} of {len(cases)} cases match HotSpot{mean}.")
    for headings, times in further.items():
        _print_times(headings, times)
    return speeds


def _print_times(headings: tuple[str, str], times: dict[str, tuple[float, float]]) -> None:
    print()
    table = Table(*headings, "Speed")
    for name, (ours, theirs) in times.items():
        table.row(name, f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.2f}x")
    print(f"\nThe geometric mean is {geometric_mean(theirs / ours for ours, theirs in times.values()):.2f}x.")
