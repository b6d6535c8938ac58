"""Runs a command, and kills or stops one kind of Craton's processes below it at random. See docs/faults.md."""

import argparse
import os
import random
import select
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from .measure import adopt_orphans, descendants

MEAN_PAUSE_SECONDS = 0.5


def _strike(name: str, chosen: signal.Signals) -> int:
    """Signals the descendants called `name`, and counts them."""
    struck = 0
    for pid in list(descendants(os.getpid())):
        # The pidfd comes before the look, so that the signal cannot reach a process that has taken over the number.
        with suppress(OSError), open(os.pidfd_open(pid), "rb") as process:
            stat = Path(f"/proc/{pid}/stat").read_text()
            if f" ({name}) " in stat and f" ({name}) Z" not in stat:
                signal.pidfd_send_signal(process.fileno(), chosen)
                struck += 1
    return struck


def _reap_orphans(command: int) -> None:
    for child in map(int, Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()):
        if child != command:
            os.waitpid(child, os.WNOHANG)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("process", choices=["craton-jit", "craton-gc", "craton-super"])
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("no command follows the process")

    adopt_orphans()
    chance, struck = random.Random(options.seed), 0
    with subprocess.Popen(options.command) as command, open(os.pidfd_open(command.pid), "rb") as ended:
        while not select.select([ended], [], [], chance.uniform(0, 2 * MEAN_PAUSE_SECONDS))[0]:
            struck += _strike(options.process, chance.choice([signal.SIGKILL, signal.SIGSTOP]))
            _reap_orphans(command.pid)
    print(f"storm: {options.process} was killed or stopped {struck} times", file=sys.stderr)
    return command.returncode or int(struck == 0)
