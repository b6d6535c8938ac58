"""Fails if a build is slower than a baseline build on any case, by more than the budget."""

from collections.abc import Callable
from dataclasses import replace

from .load import quiet_machine
from .measure import RunFailed, Vm
from .rounds import Session
from .suite import Case
from .table import Table

BUDGET = 0.05
# A case that seems over the budget is measured again with so many times the rounds, and that counts.
RETRY_FACTOR = 3


def judge(measure: Callable[[int], tuple[float, float]], rounds: int) -> tuple[float, float, bool]:
    """`measure` gives the baseline's seconds and the candidate's. Returns those, and whether the candidate passes."""
    for count in (rounds, RETRY_FACTOR * rounds):
        before, after = measure(count)
        if after <= before * (1 + BUDGET):
            return before, after, True
    return before, after, False


def run_gate(session: Session, cases: list[Case], baseline: Vm, craton: Vm) -> bool:
    table, passed = Table("Wall s", "Baseline", "Change", "Verdict"), 0
    for case in cases:

        def measure(rounds: int) -> tuple[float, float]:
            with quiet_machine():
                before, after = replace(session, rounds=rounds).alternate([(baseline, case), (craton, case)])
            return before.wall_seconds, after.wall_seconds

        try:
            before, after, passes = judge(measure, session.rounds)
        except RunFailed as failure:
            table.failure(case.name, failure)
            continue
        passed += passes
        table.row(case.name, f"{after:.3f}", f"{before:.3f}", f"{after / before - 1:+.1%}", "ok" if passes else "SLOWER")
    print(f"\n{passed} of {len(cases)} cases match the baseline's output, and take at most {BUDGET:.0%} longer.")
    return passed == len(cases)
