"""The scorecard's verdicts and means, with shell scripts in the place of the VMs."""

import unittest
from pathlib import Path
from xml.etree import ElementTree

from . import ocaml, stalls
from .measure import Vm
from .scorecard import Contest, Score, mean_speeds, table
from .suite import Case


def vm(name: str, script: str) -> Vm:
    return Vm(name, Path("/bin/sh"), ("-c", script, "sh"))


class Verdicts(unittest.TestCase):
    def statuses(self, craton: str) -> list[str]:
        vms = [vm("G1", "echo 1"), vm("Parallel", "exit 3"), vm("ZGC", "echo 2"), vm("Craton", craton)]
        scores = Contest({}, Case("case", '"$JAVA"'), 60).score(vms, rounds=2, verifies=True)
        self.assertEqual(len(scores["G1"].wall_seconds), 2)
        return [score.status for score in scores.values()]

    def test_a_failure_is_blocked_and_another_output_invalid(self) -> None:
        self.assertEqual(self.statuses("echo 1"), ["valid", "blocked", "invalid", "valid"])

    def test_a_failure_of_the_verifier_is_invalid(self) -> None:
        self.assertEqual(self.statuses('echo 1; [ "$1" != --verify-heap ]')[-1], "invalid")

    def test_ocaml_agrees_in_63_bits(self) -> None:
        self.assertTrue(ocaml.agrees(b"checksum -1\n", b"checksum 9223372036854775807\n"))
        self.assertFalse(ocaml.agrees(b"checksum 1\n", b"checksum 2\n"))
        self.assertFalse(ocaml.agrees(b"", b""))


class Reports(unittest.TestCase):
    def test_only_valid_medians_count_in_a_mean(self) -> None:
        card = {
            "a": {"Craton": Score(wall_seconds=[1, 1, 9]), "G1": Score(wall_seconds=[2]), "ZGC": Score("blocked")},
            "b": {"Craton": Score(wall_seconds=[1]), "G1": Score(wall_seconds=[8])},
            "c": {"Craton": Score("invalid", wall_seconds=[1]), "G1": Score(wall_seconds=[100])},
        }
        self.assertEqual({name: round(mean, 6) for name, mean in mean_speeds(card).items()}, {"G1": 4})
        self.assertIn("| a | 1.00 s, 0 MiB | 2.00 s (2.00x), 0 MiB |  | blocked |  |", table(card))

    def test_stalls_by_time_are_plotted_on_a_logarithmic_scale(self) -> None:
        found = stalls.parse("stall_ms_by_step p99=7.0\nstall_ms_by_time p99=1.000 p99.9=10.000 max=100.000\n")
        self.assertEqual(found, {"p99": 1, "p99.9": 10, "max": 100})
        bars = ElementTree.fromstring(stalls.plot({"a<b": found})).findall("{*}rect")[1:]
        self.assertEqual([bar.attrib["width"] for bar in bars], ["130", "260", "390"])
