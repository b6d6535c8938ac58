"""Tabulates what each of Craton's compilers does for a case with no cache, from `--stats`."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

from .measure import RunFailed, Vm, run
from .rounds import Session
from .suite import Case
from .table import Table


def _counters(session: Session, case: Case, craton: Vm) -> dict[str, int]:
    with tempfile.TemporaryDirectory(prefix="craton-bench-") as folder:
        file = Path(folder, "stats.json")
        counting = replace(craton, arguments=(*craton.arguments, "--no-cache", f"--stats={file}"))
        run(case, counting, session.suite.variables, session.limit, sample_memory=False)
        if not file.exists():
            raise RunFailed("Craton writes no counters")
        counters: dict[str, int] = json.loads(file.read_text())["jit"]
        return counters


def run_compile_time(session: Session, cases: list[Case], craton: Vm) -> bool:
    table = Table("Baseline", "ms", "µs each", "Optimized", "ms", "µs each", "Checker", "Refusals")
    failures = 0
    for case in cases:
        try:
            runs = [_counters(session, case, craton) for _ in range(session.rounds)]
        except RunFailed as failure:
            table.failure(case.name, failure)
            failures += 1
            continue

        def typical(key: str) -> float:
            return median(counters[key] for counters in runs)

        def tier(methods: float, micros: float) -> list[str]:
            return [f"{methods:.0f}", f"{micros / 1000:.0f}", f"{micros / max(methods, 1):.0f}"]

        optimizing = typical("optimizing_compile_us")
        table.row(
            case.name,
            *tier(typical("baseline_methods"), typical("baseline_compile_us")),
            *tier(typical("optimized_methods"), optimizing),
            f"{typical('checking_us') / max(optimizing, 1):.0%}",
            f"{typical('checker_refusals'):.0f}",
        )
    return failures == 0
