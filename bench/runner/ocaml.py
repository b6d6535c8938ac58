"""Builds the OCaml versions of the gc suite's synthetic scenarios, and installs the compiler if there is none."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from .measure import RunFailed, Vm
from .suite import CACHE, SUITES, Case

SOURCES = [SUITES.parent / "ocaml" / name for name in ("java_random.ml", "scenarios.ml")]
SCENARIOS = ("young-burst", "promotion-chain", "barrier-churn", "old-reuse-churn", "large-object-burst")
INTEGER_BITS = 63


def build() -> Vm:
    if not shutil.which("ocamlopt"):
        apt = [*([] if os.geteuid() == 0 else ["sudo", "--non-interactive"]), "apt-get", "-qq"]
        _run([*apt, "update"], Path.cwd())
        _run([*apt, "install", "--yes", "--no-install-recommends", "ocaml"], Path.cwd())
    folder = CACHE / "ocaml"
    folder.mkdir(parents=True, exist_ok=True)
    # The compiler writes beside its sources.
    for source in SOURCES:
        shutil.copy(source, folder)
    _run(["ocamlopt", "-inline", "100", "-o", "scenarios", *(source.name for source in SOURCES)], folder)
    return Vm("OCaml", folder / "scenarios", ())


def _run(command: list[str], folder: Path) -> None:
    try:
        subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise RunFailed(f"cannot build the OCaml programs: {error}") from error


def port(case: Case) -> Case:
    """The case with Java's options left out, which leaves the class name and its arguments."""
    return Case(case.name, '"$JAVA"' + case.run.rpartition('"')[2])


def agrees(output: bytes, java_output: bytes) -> bool:
    def checksums(text: bytes) -> list[int]:
        return [int(number) % (1 << INTEGER_BITS) for number in re.findall(rb"checksum (-?\d+)", text)]

    return checksums(output) == checksums(java_output) != []
