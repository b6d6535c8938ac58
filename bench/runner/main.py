"""Measures Craton on a suite of workloads, against HotSpot or an earlier build, and prints Markdown tables."""

import argparse
import os
import shlex
import subprocess
import sys
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from .compare import run_comparison
from .compile_time import run_compile_time
from .gate import run_gate
from .load import Loaded
from .measure import Vm, adopt_orphans
from .plot import record
from .rounds import Session
from .suite import SUITES, Suite

# Neither a pass nor a failure.
LOADED_STATUS = 3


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
    parser.add_argument("--aot", action="store_true", help="also time HotSpot with a trained -XX:AOTCache")
    parser.add_argument("--stderr", action="store_true", help="show the standard error of each timed run")
    task = parser.add_mutually_exclusive_group()
    task.add_argument("--baseline", type=Path, metavar="CRATON", help="fail if a case is 5%% slower than in this build")
    task.add_argument("--compile-time", action="store_true", help="show the work of each compiler instead")
    task.add_argument("--record", action="store_true", help="put the speeds into docs/performance.svg")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    for build in filter(None, (arguments.craton, arguments.baseline)):
        if not (build.is_file() and os.access(build, os.X_OK)):
            parser.error(f"{build} is no executable; `cargo build --release` makes one")
    if arguments.record and (arguments.cases != ["*"] or arguments.flags or arguments.hotspot_flags):
        parser.error("--record takes a whole suite, with no flags")
    return arguments


def measure(arguments: argparse.Namespace, jdk: Path) -> bool:
    hotspot = Vm("HotSpot", jdk / "bin/java", tuple(shlex.split(arguments.hotspot_flags)))
    craton = Vm("Craton", arguments.craton.resolve(), ("run", *shlex.split(arguments.flags)), keeps_cache=True)
    suite = Suite(arguments.suite, jdk)
    cases = [case for case in suite.cases if any(fnmatchcase(case.name, pattern) for pattern in arguments.cases)]
    if not cases:
        sys.exit(f"no such case; the suite has {', '.join(case.name for case in suite.cases)}")
    suite.build()
    adopt_orphans()

    session = Session(suite, arguments.rounds, arguments.limit, arguments.cold, arguments.stderr)
    if arguments.baseline:
        baseline = replace(craton, name="the baseline", executable=arguments.baseline.resolve())
        return run_gate(session, cases, baseline, craton)
    if arguments.compile_time:
        return run_compile_time(session, cases, craton)
    speeds = run_comparison(session, cases, hotspot, craton, needs_quiet=arguments.record, with_aot=arguments.aot)
    if arguments.record and len(speeds) == len(cases):
        record(f"{arguments.suite}, {'cold' if arguments.cold else 'warm'}", speeds)
    return len(speeds) == len(cases)


def main() -> int:
    arguments = parse_arguments()
    found = subprocess.run([arguments.craton.resolve(), "jdk"], stdout=subprocess.PIPE, text=True)
    if found.returncode != 0:
        return found.returncode
    try:
        return 0 if measure(arguments, Path(found.stdout.removesuffix("\n"))) else 1
    except Loaded as refusal:
        print(refusal, file=sys.stderr)
        return LOADED_STATUS
