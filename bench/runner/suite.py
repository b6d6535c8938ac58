"""Reads a suite of workloads, and builds what they need once for each version of the suite and the JDK."""

import hashlib
import os
import shlex
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

SUITES = Path(__file__).resolve().parent.parent / "suites"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "craton-bench"


@dataclass(frozen=True)
class Case:
    """A Bash script that starts the VM as $JAVA, and the status with which it ends."""

    name: str
    run: str
    status: int = 0
    # A script that runs a port of the program to Rust.
    native: str = ""


class Suite:
    def __init__(self, name: str, jdk: Path) -> None:
        self._folder = SUITES / name
        self._jdk = jdk
        self._description = tomllib.loads((self._folder / "suite.toml").read_text())
        self._sources = [(self._folder / name).resolve() for name in self._description.get("sources", ["src"])]
        self._build = CACHE / f"{name}-{self._fingerprint()}"
        self.cases = [Case(**case) for case in self._description["case"]]
        self.variables = {
            "SUITE": str(self._folder),
            "BUILD": str(self._build),
            "TOOLS": str(CACHE / "tools"),
            "JDK": str(jdk),
            "CRATON_JDK": str(jdk),
            "LC_ALL": "C.UTF-8",
            "TZ": "UTC",
        }

    def _fingerprint(self) -> str:
        found = {file for folder in (self._folder, *self._sources) for file in folder.rglob("*")}
        files = [self._jdk / "release", *sorted(filter(Path.is_file, found))]
        return hashlib.sha256(b"\0".join(bytes(file) + file.read_bytes() for file in files)).hexdigest()[:16]

    def build(self) -> None:
        finished = self._build / "finished"
        if finished.exists():
            return
        (self._build / "classes").mkdir(parents=True, exist_ok=True)
        (CACHE / "tools").mkdir(exist_ok=True)
        steps = [["bash", "-euc", self._description.get("setup", "")]]
        if sources := sorted(str(file) for folder in self._sources for file in folder.rglob("*.java")):
            options = shlex.split(self._description.get("javac", ""))
            steps.append([str(self._jdk / "bin/javac"), "-d", "classes", *options, *sources])
        for step in steps:
            if subprocess.run(step, cwd=self._build, env=os.environ | self.variables, stdout=sys.stderr).returncode:
                sys.exit(f"cannot build the suite {self._folder.name}")
        finished.touch()
