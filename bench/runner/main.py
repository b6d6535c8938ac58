"""Alternates Craton and HotSpot on each case, checks that their output agrees, and prints a Markdown table."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import geometric_mean, median
from textwrap import indent

from .measure import Run, RunFailed, Vm, adopt_orphans, run
from .suite import SUITES, Case, Suite

COLUMNS = ["Wall s", "HotSpot", "Speed", "CPU s", "HotSpot", "Peak MiB", "HotSpot"]
NAME_WIDTH, COLUMN_WIDTH = 26, 8


@dataclass(frozen=True)
class Figures:
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int

    @staticmethod
    def of(sampled: Run, *timed: Run) -> "Figures":
        wall, cpu = median(each.wall_seconds for each in timed), median(each.cpu_seconds for each in timed)
        return Figures(wall, cpu, sampled.peak_bytes)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("suite", choices=sorted(folder.name for folder in SUITES.iterdir()))
    parser.add_argument("cases", nargs="*", default=["*"], help="names or globs (default: all)")
    parser.add_argument("--craton", type=Path, default=SUITES.parent.parent / "target/release/craton")
    parser.add_argument("--flags", default="", help="options for Craton, as in --flags=-Xint")
    parser.add_argument("--hotspot-flags", default="", help="options for HotSpot")
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each VM (default: 3)")
    parser.add_argument("--limit", type=float, default=300, help="seconds for one run (default: 300)")
    parser.add_argument("--cold", action="store_true", help="give each run an empty CRATON_CACHE_DIR")
    parser.add_argument("--stderr", action="store_true", help="show the standard error of each timed run")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not (arguments.craton.is_file() and os.access(arguments.craton, os.X_OK)):
        parser.error(f"{arguments.craton} is no executable; run `cargo build --release`, or give --craton")
    return arguments


def compare(
    suite: Suite, case: Case, hotspot: Vm, craton: Vm, arguments: argparse.Namespace
) -> tuple[Figures, Figures]:
    """The first round samples memory and warms the page cache; the others are timed. Returns Craton's figures first."""
    runs: dict[Vm, list[Run]] = {hotspot: [], craton: []}
    for number in range(1 + arguments.rounds):
        for vm, so_far in runs.items():
            with tempfile.TemporaryDirectory() as empty:
                variables = suite.variables | ({"CRATON_CACHE_DIR": empty} if arguments.cold else {})
                so_far.append(run(case, vm, variables, arguments.limit, sample_memory=number == 0))
            if arguments.stderr and number > 0:
                sys.stderr.write(indent(so_far[-1].stderr, f"{vm.name}: "))
            if so_far[-1].stdout != runs[hotspot][0].stdout:
                raise RunFailed(f"{vm.name} prints something else than HotSpot's first run")
    return Figures.of(*runs[craton]), Figures.of(*runs[hotspot])


def print_row(name: str, cells: list[str]) -> None:
    print("|", " | ".join([name.ljust(NAME_WIDTH), *(cell.rjust(COLUMN_WIDTH) for cell in cells)]), "|", flush=True)


def main() -> int:
    arguments = parse_arguments()
    found = subprocess.run([arguments.craton.resolve(), "jdk"], stdout=subprocess.PIPE, text=True)
    if found.returncode != 0:
        return found.returncode
    jdk = Path(found.stdout.removesuffix("\n"))
    hotspot = Vm("HotSpot", jdk / "bin/java", tuple(shlex.split(arguments.hotspot_flags)))
    craton = Vm("Craton", arguments.craton.resolve(), ("run", *shlex.split(arguments.flags)))
    suite = Suite(arguments.suite, jdk)
    cases = [case for case in suite.cases if any(fnmatchcase(case.name, pattern) for pattern in arguments.cases)]
    if not cases:
        sys.exit(f"no such case; the suite has {', '.join(case.name for case in suite.cases)}")
    suite.build()
    adopt_orphans()

    print_row("Case", COLUMNS)
    print_row("-" * NAME_WIDTH, [":".rjust(COLUMN_WIDTH, "-")] * len(COLUMNS))
    speeds = []
    for case in cases:
        try:
            ours, theirs = compare(suite, case, hotspot, craton, arguments)
        except RunFailed as failure:
            print_row(case.name, ["failed"] + [""] * (len(COLUMNS) - 1))
            print(f"{case.name}: {failure}", file=sys.stderr)
            continue
        speeds.append(theirs.wall_seconds / ours.wall_seconds)
        wall = [f"{figures.wall_seconds:.3f}" for figures in (ours, theirs)]
        cpu = [f"{figures.cpu_seconds:.3f}" for figures in (ours, theirs)]
        peak = [f"{figures.peak_bytes / (1 << 20):.0f}" for figures in (ours, theirs)]
        print_row(case.name, [*wall, f"{speeds[-1]:.2f}x", *cpu, *peak])
    mean = f"; the geometric mean of their speeds is {geometric_mean(speeds):.2f}x" if speeds else ""
    print(f"\n{len(speeds)} of {len(cases)} cases match HotSpot{mean}.")
    return 0 if len(speeds) == len(cases) else 1
