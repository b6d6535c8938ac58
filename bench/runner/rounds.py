"""Alternates the contenders on one case, and checks on every run that their output agrees."""

import re
import sys
import tempfile
from dataclasses import dataclass
from statistics import median
from textwrap import indent

from .measure import Run, RunFailed, Vm, run
from .suite import Case, Suite

# A program that repeats its work may print how long that takes once it is compiled.
WARM_TIME = re.compile(r"^(?:best_)?warm_ms ([0-9.]+)$", re.MULTILINE)

# The runs that fill Craton's cache before any is measured.
EARLIER_RUNS = 2

Contender = tuple[Vm, Case]


@dataclass(frozen=True)
class Figures:
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int
    warm_ms: float | None

    @staticmethod
    def of(sampled: Run, *timed: Run) -> "Figures":
        wall, cpu = median(each.wall_seconds for each in timed), median(each.cpu_seconds for each in timed)
        warm = [float(found[1]) for each in timed if (found := WARM_TIME.search(each.stderr))]
        return Figures(wall, cpu, sampled.peak_bytes, median(warm) if warm else None)


@dataclass(frozen=True)
class Session:
    suite: Suite
    rounds: int
    limit: float
    cold: bool
    shows_stderr: bool

    def alternate(self, contenders: list[Contender]) -> list[Figures]:
        """The first round samples memory and warms the page cache; the others are timed."""
        runs: list[list[Run]] = [[] for _ in contenders]
        with tempfile.TemporaryDirectory(prefix="craton-bench-") as caches:
            for number in range(0 if self.cold else -EARLIER_RUNS, 1 + self.rounds):
                for index, (vm, case) in enumerate(contenders):
                    if number < 0 and not vm.keeps_cache:
                        continue
                    cache = f"{caches}/{index}-{number if self.cold else 'warm'}"
                    variables = self.suite.variables | {"CRATON_CACHE_DIR": cache}
                    outcome = run(case, vm, variables, self.limit, sample_memory=number == 0)
                    if number < 0:
                        continue
                    runs[index].append(outcome)
                    if self.shows_stderr and number > 0:
                        sys.stderr.write(indent(outcome.stderr, f"{vm.name}: "))
                    if outcome.stdout != runs[0][0].stdout:
                        raise RunFailed(f"{vm.name} prints something else than {contenders[0][0].name}'s first run")
        return [Figures.of(*each) for each in runs]
